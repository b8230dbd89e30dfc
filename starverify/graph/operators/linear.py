"""The linear operator. Dense layers, convolutions, sums and changes of layout are all this one."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.operators.deviation import (
    EXACT,
    Bound,
    Deviation,
    FloatType,
    is_present,
    largest_of,
    scaled,
    total,
)
from starverify.graph.operators.maps import LinearMap, Selection
from starverify.graph.operators.operator import Interval, Mask, Primitive


class Summation(NamedTuple):
    """A run adds up a row's products as they are: up to `terms`, with this roundoff."""

    terms: int
    unit_roundoff: float


@frozen
class Linear(Primitive):
    """`sum(maps[k] @ inputs[k]) + bias`, within `error`. With no maps it is a constant.

    `error` holds what float64 lost when constants were folded or operators merged and, after the
    pass that adds it, the rounding of a run. That pass reads the last two fields: the most
    `roundings` that a term goes through here, and the error of `folding` this operator's constants
    in the file's float type.
    """

    name = "linear"

    maps: tuple[LinearMap, ...]
    bias: Vector
    error: Deviation = EXACT
    roundings: int = 0
    folding: Deviation = EXACT
    # If this is given, there is one map, and `error.relative` pays for all of those additions.
    summation: Summation | None = None

    @property
    def size(self) -> int:
        return len(self.bias)

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether it only moves, scales and adds elements, and has no matrix product."""
        return all(isinstance(each, Selection) for each in self.maps)

    @cached_property
    def row_norms(self) -> Bound:
        return total(*(each.row_norms for each in self.maps))

    @cached_property
    def growth(self) -> tuple[float, float]:
        """No output is larger than the first of these times the largest input, plus the second."""
        with np.errstate(all="ignore"):
            norm, error = largest_of(self.row_norms), self.error
        gain = total(norm, scaled(error.relative, norm), largest_of(error.per_largest))
        return float(gain), float(total(largest_of(np.abs(self.bias)), largest_of(error.constant)))

    def evaluate(self, *inputs: Matrix) -> Matrix:
        products = (each.apply(value) for each, value in zip(self.maps, inputs, strict=True))
        return sum(products, self.bias)

    def gradients(self, upstream: Matrix, *inputs: Matrix) -> tuple[Matrix, ...]:
        return tuple(each.transpose_apply(upstream) for each in self.maps)

    def interval(self, *inputs: Interval) -> Interval:
        centers = [lower / 2 + upper / 2 for lower, upper in inputs]
        sums = np.zeros((2, self.size))
        for each, bounds in zip(self.maps, inputs, strict=True):
            spans = np.array([bounds.upper / 2 - bounds.lower / 2, bounds.magnitude])
            sums += each.abs_apply(spans)
        radius, size = sums
        radius += self.error.at(size, _largest([bounds.magnitude for bounds in inputs]))
        terms = sum(each.row_length + 1 for each in self.maps)
        radius += rounding_error(size + radius + np.abs(self.bias), terms + 2)
        center = self.evaluate(*centers)
        return Interval(center - radius, center + radius)

    def never_negative(self, *inputs: Mask) -> Mask:
        found = (self.bias >= self.folding.constant) & (not is_present(self.folding.per_largest))
        for each, mask in zip(self.maps, inputs, strict=True):
            negative = each.entrywise(lambda entries: np.minimum(entries, 0)).row_norms
            unknown = each.abs_apply(np.where(mask, 0.0, np.ones(each.shape[1])))
            found &= (negative == 0) & (unknown == 0)
        return found

    def run_error(self, float_type: FloatType, on_terms: int, on_bias: int) -> Deviation:
        """What a run adds to `error`, if a term and the bias each meet this many roundings."""
        relative, tiny = float_type.after(on_terms), float_type.smallest_normal
        terms = sum(each.row_length for each in self.maps)
        # Any weight, input, product or sum may be flushed to zero.
        flushed = Deviation(
            0.0, 2.0 * terms * tiny, scaled(2 * tiny, total(2.0 * terms + 2, self.row_norms))
        )
        rounded = Deviation(relative, 0.0, scaled(float_type.after(on_bias), np.abs(self.bias)))
        folded = self.folding.scaled(1 + float_type.after(on_bias))
        return rounded + folded + flushed.scaled(1 + relative)

    def deviation(self, *magnitudes: Vector) -> Bound:
        """`error`, where the inputs have at most these absolute values."""
        pairs = zip(self.maps, magnitudes, strict=True) if self.error.relative else ()
        return self.error.at(total(*(each.carry(m) for each, m in pairs)), _largest(magnitudes))

    def deviation_on(self, *inputs: Interval) -> Bound:
        """`error` on these inputs, which is less where some are zero or their signs are known.

        Adding a zero is exact, and any other addition errs by a share of its result. That is at
        most the sum of the positive products or that of the negative ones, and not of them all.
        """
        magnitudes = [each.magnitude for each in inputs]
        whole = self.deviation(*magnitudes)
        if not self.summation:
            return whole
        (linear,), (bounds,), (magnitude,) = self.maps, inputs, magnitudes
        terms, roundoff = self.summation
        signed = np.where(bounds.lower >= 0, magnitude, 0)
        size, unsigned = linear.abs_apply(np.array([magnitude, magnitude - signed]))
        partial_sums = (size + unsigned + np.abs(linear.apply(signed))) / 2
        additions = linear.entrywise(np.ones_like).apply(np.sign(magnitude))
        # The partial sums are themselves rounded, and later roundings enlarge their errors.
        needed = additions * partial_sums * (1 + self.error.relative) ** 2
        spare = (terms - 1) * size - needed - rounding_error(terms * size + needed, 3 * terms + 8)
        return np.asarray(
            whole - roundoff * np.fmax(spare, 0) + rounding_error(np.asarray(whole), 1)
        )


@lru_cache(8)
def zeros(size: int) -> Vector:
    """A bias that takes no memory."""
    return np.broadcast_to(0.0, size)


def _largest(magnitudes: Sequence[Vector]) -> float:
    return max((float(each.max(initial=0)) for each in magnitudes), default=0.0)
