"""Sums and products of maps, each with a bound on what its rounding lost.

A bound has one number for each row: at least the sum of the absolute errors along that row.
It is exactly zero for a row that is shown to be exact.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Vector, rounding_error
from starverify.formats.lowering import maps
from starverify.formats.lowering.maps import Map, Selection

_SIGNIFICAND_BITS = 53


def total(*bounds: Vector) -> Vector:
    """An upper bound on the sum of bounds."""
    present = [bound for bound in bounds if np.count_nonzero(bound)]
    if len(present) <= 1:
        return present[0] if present else bounds[0]
    return _rounded_up(np.sum(present, axis=0), len(present))


def row_norms(linear: Map) -> Vector:
    """An upper bound on the sum of the absolute values along each row."""
    return _rounded_up(maps.row_sums(maps.entrywise(np.abs, linear)), maps.row_length(linear))


def carried(linear: Map, bound: Vector) -> Vector:
    """An upper bound on `abs(linear) @ bound`."""
    if not np.count_nonzero(bound):
        return np.zeros(linear.shape[0])
    size = maps.entrywise(np.abs, linear)
    estimate = maps.apply(size, bound)
    # The estimate can underflow to zero, so it does not tell which rows the bound reaches.
    reached = maps.apply(size, np.sign(bound)) != 0
    return np.where(reached, estimate + rounding_error(estimate, maps.row_length(linear)), 0.0)


def two_sum(left: Any, right: Any) -> tuple[Any, Any]:
    """The rounded sum of two dense or sparse arrays, and exactly what it lost (Knuth's TwoSum)."""
    rounded = left + right
    right_part = rounded - left
    return rounded, (left - (rounded - right_part)) + (right - right_part)


def add(left: Map, right: Map) -> tuple[Map, Vector]:
    if isinstance(left, Selection) and isinstance(right, Selection):
        columns = np.where(left.factors != 0, left.columns, right.columns)
        if ((columns == right.columns) | (right.factors == 0)).all():
            factors, lost = two_sum(left.factors, right.factors)
            return Selection(columns, factors, left.width), np.abs(lost)
    rounded, lost = two_sum(*maps.explicit_pair(left, right))
    return rounded, row_norms(lost)


def multiply(outer: Map, inner: Map) -> tuple[Map, Vector]:
    no_error = np.zeros(outer.shape[0])
    if maps.is_identity(inner):
        return outer, no_error
    if maps.is_identity(outer):
        return inner, no_error
    product = maps.compose(outer, inner)
    if _only_copies(outer) or not np.count_nonzero(maps.entries(inner)):
        return product, no_error
    magnitude = maps.compose(maps.entrywise(np.abs, outer), maps.entrywise(np.abs, inner))
    fineness = maps.compose(maps.entrywise(_fineness, outer), maps.entrywise(_fineness, inner))
    error = rounding_error(maps.row_sums(magnitude), maps.row_length(outer))
    return product, np.where(_exact_rows(magnitude, fineness), 0.0, error)


def reciprocal(values: Vector, error: Vector) -> tuple[Vector, Vector]:
    """The reciprocals of numbers that are within `error <= abs(values) / 2` of `values`."""
    rounded = 1 / values
    size = np.abs(rounded)
    is_exact = (np.abs(np.frexp(values)[0]) == 0.5) & (error == 0)
    # |1/(v + e) - 1/v| <= 2 |e| / v^2. The third pays for evaluating that.
    return rounded, np.where(is_exact, 0.0, rounding_error(size, 1) + 3 * (error * size) * size)


def square_root(values: Vector, error: Vector) -> tuple[Vector, Vector]:
    """The square roots of numbers that are within `error <= values` of `values`."""
    roots = np.sqrt(values)
    # The square of a float32 is a float64, so that this test does not round.
    is_exact = (roots.astype(np.float32) == roots) & (roots * roots == values) & (error == 0)
    # |sqrt(v + e) - sqrt(v)| <= |e| / sqrt(v). The two pays for evaluating that.
    carried = 2 * error / np.where(is_exact, 1.0, roots)
    return roots, np.where(is_exact, 0.0, rounding_error(roots, 1) + carried)


def _rounded_up(sums: Vector, terms: int) -> Vector:
    """An upper bound on sums of non-negative terms, from their rounded values."""
    return np.where(sums == 0, 0.0, sums + rounding_error(sums, terms))


def _only_copies(linear: Map) -> bool:
    return isinstance(linear, Selection) and bool((np.sign(linear.factors) == linear.factors).all())


def _fineness(values: Vector) -> Vector:
    """The least power of two that turns each value into an integer when multiplied by it."""
    fraction, exponent = np.frexp(values)
    significand = np.ldexp(fraction, _SIGNIFICAND_BITS).astype(np.int64)
    lowest_bit = significand & -significand
    return np.where(values == 0, 0.0, np.ldexp(1 / lowest_bit, _SIGNIFICAND_BITS - exponent))


def _exact_rows(magnitude: Map, fineness: Map) -> NDArray[np.bool_]:
    """The rows of a product in which nothing rounds, whatever the order of summation.

    Take one entry, and let 1/q be the largest fineness of its terms. Each term and each partial sum
    is a multiple of q and at most `magnitude`, so it is a float64 if `magnitude / q < 2**53`.
    `fineness` sums over the terms, so it is at least 1/q. Rounding is monotonic and cannot take
    either side back across a power of two. A q small enough to underflow makes `fineness` infinite.
    """
    if isinstance(magnitude, Selection) or isinstance(fineness, Selection):
        multiples = (maps.entries(magnitude) * maps.entries(fineness))[:, None]
    else:
        multiples = magnitude * fineness
    limit = 2.0**_SIGNIFICAND_BITS
    too_long = maps.entrywise(lambda count: np.where(count < limit, 0.0, 1.0), multiples)
    exact: NDArray[np.bool_] = maps.row_sums(too_long) == 0
    return exact & np.isfinite(maps.row_sums(fineness))
