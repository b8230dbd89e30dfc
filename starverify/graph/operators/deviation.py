"""Bounds on how far a computed value is from the true one, and arithmetic that rounds them up.

A bound that is zero stays exactly zero, so that an exact operator is known to be exact.
"""

from functools import cache, reduce
from math import expm1, log1p
from operator import add
from typing import Any, TypeAlias

import numpy as np

from starverify.arithmetic import EPSILON, UNDERFLOW, Vector, rounding_error
from starverify.frozen import frozen

# One number for each element, or one for them all.
Bound: TypeAlias = Vector | float


@frozen
class Deviation:
    """At most `relative * size + per_largest * largest + constant`, for each element.

    `size` is the sum of the absolute values of the element's products, without its bias.
    `largest` is the largest absolute value among all the inputs of the operator.
    """

    relative: float = 0.0
    per_largest: Bound = 0.0
    constant: Bound = 0.0

    def __bool__(self) -> bool:
        return bool(self.relative or is_present(self.per_largest) or is_present(self.constant))

    def __add__(self, other: "Deviation") -> "Deviation":
        if self is EXACT or other is EXACT:
            return other if self is EXACT else self
        return Deviation(
            float(total(self.relative, other.relative)),
            total(self.per_largest, other.per_largest),
            total(self.constant, other.constant),
        )

    def scaled(self, factor: float) -> "Deviation":
        if self is EXACT:
            return self
        relative = float(scaled(factor, self.relative))
        return Deviation(relative, scaled(factor, self.per_largest), scaled(factor, self.constant))

    def at(self, size: Bound, largest: Bound) -> Bound:
        return total(scaled(self.relative, size), scaled(largest, self.per_largest), self.constant)


EXACT = Deviation()


@frozen(eq=True)
class FloatType:
    """One rounding errs by at most `unit_roundoff` times the result, or by `smallest_normal`.

    The second covers a subnormal result, whether it is kept or flushed to zero.
    """

    unit_roundoff: float
    smallest_normal: float
    largest: float

    @staticmethod
    @cache
    def of(element_type: np.dtype[Any]) -> "FloatType":
        limits = np.finfo(element_type)
        return FloatType(float(limits.eps) / 2, float(limits.smallest_normal), float(limits.max))

    def after(self, roundings: int) -> float:
        """The relative error of a term that has been through this many roundings."""
        return expm1(min(roundings * log1p(self.unit_roundoff), 700)) * (1 + 2.0**-40)


def is_present(bound: Bound) -> bool:
    # On short vectors, counting is several times faster than `any`.
    return bool(np.count_nonzero(bound) if isinstance(bound, np.ndarray) else bound)


def largest_of(bound: Bound) -> float:
    return float(bound.max(initial=0) if isinstance(bound, np.ndarray) else bound)


def total(*bounds: Bound) -> Bound:
    """An upper bound on the sum of bounds."""
    present = list(filter(is_present, bounds))
    if len(present) <= 1:
        return present[0] if present else 0.0
    # An addition loses nothing to underflow.
    bound: Bound = reduce(add, present) * (1 + (len(present) + 2) * EPSILON)
    return bound


def scaled(factor: Bound, bound: Bound) -> Bound:
    """An upper bound on the product of two bounds, even if it underflows."""
    if not (is_present(factor) and is_present(bound)):
        return 0.0
    product: Any = factor * bound
    upper: Bound = product * (1 + 3 * EPSILON) + UNDERFLOW
    if isinstance(product, np.ndarray) and np.count_nonzero(product) < product.size:
        upper *= np.logical_and(factor, bound)
    return upper


def rounded_up(sums: Any, terms: int) -> Bound:
    """An upper bound on sums of non-negative terms, from their rounded values."""
    upper: Bound = (sums + rounding_error(sums, terms)) * (sums != 0)
    return upper


def two_sum(left: Any, right: Any) -> tuple[Any, Any]:
    """The rounded sum of two dense or sparse arrays, and exactly what it lost (Knuth's TwoSum)."""
    rounded = left + right
    right_part = rounded - left
    return rounded, (left - (rounded - right_part)) + (right - right_part)
