"""Choose a counterexample's digits, so that the input as it is printed lies in the region."""

from collections.abc import Callable, Sequence
from decimal import Context, Decimal, Inexact
from fractions import Fraction

import numpy as np

from starverify.arithmetic import Vector
from starverify.decimals import parse_decimal
from starverify.graph.property import Region
from starverify.verification.counterexample.candidates import is_within


def printable_input(
    point: Sequence[Fraction],
    nearest: Vector,
    region: Region,
    meets_constraints: Callable[[Sequence[Fraction]], bool] | None,
) -> tuple[float, ...]:
    """The floats `nearest` to a point of the region, with more digits where 17 would leave it.

    `meets_constraints` tests the constraints on inputs other than bounds, if there are any.
    """
    values: list[float] = nearest.tolist()
    # Rounding is monotone, so a float's digits can pass a bound only if that rounds to the float.
    bounds = np.array([region.lower, region.upper], np.float64)
    for index in np.flatnonzero((bounds == nearest).any(axis=0)).tolist():
        if not is_within(region, index, _as_printed(values[index])):
            values[index] = _with_all_digits(point[index])
    if meets_constraints and not meets_constraints(list(map(_as_printed, values))):
        return tuple(map(_with_all_digits, point))
    return tuple(values)


def _as_printed(value: float) -> Fraction:
    return Fraction(Decimal(repr(value)))


def _with_all_digits(value: Fraction) -> float:
    """A number such as 1/3 has no finite decimal, and gives the nearest float."""
    # A finite decimal has no more digits than its fraction has bits.
    digits = value.numerator.bit_length() + value.denominator.bit_length()
    try:
        exact = Context(digits, traps=[Inexact]).divide(value.numerator, value.denominator)
    except Inexact:
        return float(value)
    return parse_decimal(f"{exact:f}")
