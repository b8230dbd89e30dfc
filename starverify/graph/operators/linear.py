"""The linear operator. Dense layers, convolutions, sums and changes of layout are all this one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from starverify.arithmetic import Matrix, Vector, rounding_error
from starverify.graph.operators.deviation import EXACT, Bound, Deviation, total
from starverify.graph.operators.maps import LinearMap, Selection
from starverify.graph.operators.operator import Interval, Primitive


@dataclass(frozen=True, eq=False)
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

    @property
    def size(self) -> int:
        return len(self.bias)

    @property
    def is_elementwise(self) -> bool:
        """Whether it only moves, scales and adds elements, and has no matrix product."""
        return all(isinstance(each, Selection) for each in self.maps)

    @property
    def row_norms(self) -> Bound:
        return total(*(each.row_norms for each in self.maps))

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

    def deviation(self, *magnitudes: Vector) -> Bound:
        """`error`, where the inputs have at most these absolute values."""
        pairs = zip(self.maps, magnitudes, strict=True) if self.error.relative else ()
        return self.error.at(total(*(each.carry(m) for each, m in pairs)), _largest(magnitudes))


def zeros(size: int) -> Vector:
    """A bias that takes no memory."""
    return np.broadcast_to(0.0, size)


def _largest(magnitudes: Sequence[Vector]) -> float:
    return max((float(each.max(initial=0)) for each in magnitudes), default=0.0)
