"""The composition of linear operators in float64, with a bound on what its rounding lost.

The bound is exactly zero for a row that is shown to be exact.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Vector, rounding_error
from starverify.graph.limits import checked_size
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.deviation import (
    Bound,
    Deviation,
    is_present,
    scaled,
    total,
    two_sum,
)
from starverify.graph.operators.linear import Linear, Summation, zeros
from starverify.graph.operators.maps import Dense, LinearMap, Selection, Sparse, identity

_SIGNIFICAND_BITS = 53


class Expression(NamedTuple):
    """A linear operator on these nodes."""

    operator: Linear
    sources: tuple[int, ...]

    @classmethod
    def of_node(cls, source: int, size: int) -> "Expression":
        return cls(Linear((identity(size),), zeros(size)), (source,))


def compose(outer: Linear, parts: Sequence[Expression], *, unroll: bool = True) -> Expression:
    """`outer` of the parts. Without `unroll`, a convolution is not added to another map."""
    terms: list[tuple[int, LinearMap]] = []
    bias, weights_lost, bias_lost = outer.bias, [], []
    for factor, (inner, sources) in zip(outer.maps, parts, strict=True):
        for source, linear in zip(sources, inner.maps, strict=True):
            product, lost = _multiply(factor, linear)
            weights_lost += [lost, _add_term(terms, source, product, unroll)]
        if inner.bias.any():
            column, lost = _multiply(factor, Dense(inner.bias[:, None]))
            bias, rest = _add_vectors(bias, column.entries.ravel())
            bias_lost += [lost, rest]
    maps = tuple(linear for _, linear in terms)
    error = Deviation(0.0, total(*weights_lost), total(*bias_lost))
    if outer.error or any(part.operator.error for part in parts):
        error += _carried_error(outer, [part.operator for part in parts], maps, error.per_largest)
    operator = Linear(maps, bias, error, summation=_kept_summation(outer, parts))
    return Expression(operator, tuple(source for source, _ in terms))


def product_size(outer: LinearMap, inner: LinearMap) -> int | None:
    """How many numbers the product stores, or None if a convolution would have to be unrolled."""
    if outer.is_identity or inner.is_identity or _scaled_convolution(outer, inner):
        return max(outer.entries.size, inner.entries.size)
    if isinstance(outer, Convolution) or isinstance(inner, Convolution):
        return None
    return outer.shape[0] * _row_length_of_product(outer, inner)


def _kept_summation(outer: Linear, parts: Sequence[Expression]) -> Summation | None:
    """It survives a scaling of the sums, and an exact reordering of their inputs."""
    if len(parts) != 1 or len((inner := parts[0].operator).maps) != 1:
        return None
    if outer.is_elementwise:
        return inner.summation
    if not (outer.summation and isinstance(layout := inner.maps[0], Selection)):
        return None
    is_exact = layout.only_copies and not (inner.error or inner.bias.any())
    return outer.summation if is_exact and np.bincount(layout.columns).max() == 1 else None


def _carried_error(
    outer: Linear, inners: Sequence[Linear], maps: Sequence[LinearMap], lost: Bound
) -> Deviation:
    """The operators' own errors, restated for the inputs of the composition."""
    own, pairs = outer.error, list(zip(outer.maps, inners, strict=True))
    inherited = max(inner.error.relative for inner in inners)
    relative = float(total(own.relative, inherited, scaled(own.relative, inherited)))
    per_largest = total(*(factor.carry(inner.error.per_largest) for factor, inner in pairs))
    constant = total(*(factor.carry(inner.error.constant) for factor, inner in pairs))
    error = Deviation(relative, per_largest, constant) + Deviation(constant=own.constant)
    if own.relative:
        biases = (factor.carry(np.abs(inner.bias)) for factor, inner in pairs)
        of_constants = scaled(own.relative, total(constant, *biases))
        error += Deviation(0.0, scaled(own.relative, per_largest), of_constants)
    if relative:
        # The relative errors are shares of terms that the merged weights may have cancelled.
        whole = total(*(factor.carry(inner.row_norms) for factor, inner in pairs))
        kept = sum(
            each.row_norms - 2 * rounding_error(each.row_norms, each.row_length + len(maps))
            for each in maps
        )
        error += Deviation(0.0, scaled(relative, total(np.maximum(whole - kept, 0), lost)))
    if is_present(own.per_largest):
        # The largest of the outer operator's inputs is at most `gain * largest + offset`.
        gain, offset = map(max, zip(*(each.growth for each in inners), strict=True))
        error += Deviation(0.0, scaled(gain, own.per_largest), scaled(offset, own.per_largest))
    return error


def _add_vectors(left: Vector, right: Vector) -> tuple[Vector, Bound]:
    if not left.any():
        return right, 0.0
    rounded, lost = two_sum(left, right)
    return rounded, total(np.abs(lost))


def _add_term(
    terms: list[tuple[int, LinearMap]], source: int, new: LinearMap, unroll: bool
) -> Bound:
    """Add the map to the one that reads the same source, if there is one."""
    for place, (other, old) in enumerate(terms):
        has_convolution = isinstance(old, Convolution) or isinstance(new, Convolution)
        if other == source and (unroll or not has_convolution):
            both, lost = _add(old, new)
            terms[place] = source, both
            return lost
    terms.append((source, new))
    return 0.0


def _add(left: LinearMap, right: LinearMap) -> tuple[LinearMap, Bound]:
    if isinstance(left, Selection) and isinstance(right, Selection):
        columns = np.where(left.entries != 0, left.columns, right.columns)
        if ((columns == right.columns) | (right.entries == 0)).all():
            factors, lost = two_sum(left.entries, right.entries)
            return Selection(factors, columns, left.width), np.abs(lost)
    rounded, lost = map(_as_map, two_sum(*_matrices(left, right)))
    return rounded, lost.row_norms


def _multiply(outer: LinearMap, inner: LinearMap) -> tuple[LinearMap, Bound]:
    """The product, and for each row a bound on the sum of its entries' errors."""
    if outer.is_identity or inner.is_identity:
        return inner if outer.is_identity else outer, 0.0
    product = _product(outer, inner)
    if outer.only_copies or not inner.entries.any():
        return product, 0.0
    magnitude, fineness = (
        _product(outer.entrywise(function), inner.entrywise(function))
        for function in (np.abs, _fineness)
    )
    error = rounding_error(magnitude.row_norms, outer.row_length)
    return product, np.where(_exact_rows(magnitude, fineness), 0.0, error)


def _product(outer: LinearMap, inner: LinearMap) -> LinearMap:
    if isinstance(outer, Selection) and isinstance(inner, Selection):
        return Selection(outer.apply(inner.entries), inner.columns[outer.columns], inner.width)
    if convolution := _scaled_convolution(outer, inner):
        return convolution
    # Two small factors can have a huge product.
    checked_size((outer.shape[0], _row_length_of_product(outer, inner)))
    if isinstance(inner, Dense):
        return Dense(np.ascontiguousarray(outer.apply(inner.entries.T).T))
    if isinstance(outer, Dense):
        return Dense(np.ascontiguousarray(inner.transpose_apply(outer.entries)))
    left, right = _matrices(outer, inner)
    return _as_map(left @ right)


def _scaled_convolution(outer: LinearMap, inner: LinearMap) -> Convolution | None:
    if isinstance(inner, Convolution):
        return inner.scaled(outer, on_output=True)
    return outer.scaled(inner, on_output=False) if isinstance(outer, Convolution) else None


def _row_length_of_product(outer: LinearMap, inner: LinearMap) -> int:
    is_dense = isinstance(outer, Dense) or isinstance(inner, Dense)
    return inner.shape[1] if is_dense else min(inner.shape[1], outer.row_length * inner.row_length)


def _matrices(*maps: LinearMap) -> list[Any]:
    """Beside a sparse map a selection is sparse however small, so that the result is too."""
    if any(isinstance(each, Sparse | Convolution) for each in maps):
        maps = tuple(each.sparse() if isinstance(each, Selection) else each for each in maps)
    return [each.matrix() for each in maps]


def _as_map(matrix: Any) -> LinearMap:
    return Dense(matrix) if isinstance(matrix, np.ndarray) else Sparse.of(matrix)


def _fineness(values: Vector) -> Vector:
    """The least power of two that turns each value into an integer when multiplied by it."""
    fraction, exponent = np.frexp(values)
    significand = np.ldexp(fraction, _SIGNIFICAND_BITS).astype(np.int64)
    lowest_bit = significand & -significand
    with np.errstate(divide="ignore", over="ignore"):
        return np.where(values == 0, 0.0, np.ldexp(1 / lowest_bit, _SIGNIFICAND_BITS - exponent))


def _exact_rows(magnitude: LinearMap, fineness: LinearMap) -> NDArray[np.bool_]:
    """The rows of a product in which nothing rounds, whatever the order of summation.

    Take one entry, and let 1/q be the largest fineness of its terms. Each term and each partial sum
    is a multiple of q and at most `magnitude`, so it is a float64 if `magnitude / q < 2**53`.
    `fineness` sums over the terms, so it is at least 1/q. Rounding is monotonic and cannot take
    either side back across a power of two. A q small enough to underflow makes `fineness` infinite.
    """
    if isinstance(magnitude, Sparse):
        multiples = _as_map(magnitude.matrix() * fineness.matrix())
    else:
        multiples = magnitude.with_entries(magnitude.entries * fineness.entries)
    limit = 2.0**_SIGNIFICAND_BITS
    too_long = multiples.entrywise(lambda count: np.where(count < limit, 0.0, 1.0))
    return np.asarray((too_long.row_norms == 0) & np.isfinite(fineness.row_norms))
