"""Decimal numbers as exact fractions of a bounded size."""

import re
from fractions import Fraction

from starverify.formats.vnnlib.limits import (
    MAX_DIGITS,
    MAX_EXPONENT,
    MAX_FRACTION_BITS,
    MAX_MAGNITUDE,
    QueryError,
)
from starverify.formats.vnnlib.syntax import show

_DECIMAL = re.compile(r"([-+]?(?=\.?[0-9])[0-9]*+)\.?+([0-9]*+)(?:[eE]([-+]?[0-9]+))?")
# Without an exponent, a number of this length is within every limit.
_SHORT = 100
_MAGNITUDE_BITS = MAX_MAGNITUDE.bit_length()


def read_number(atom: str, line: int) -> Fraction | None:
    """The value of a number such as `-1`, `.6`, `1.` or `5e-1`, or None for any other atom."""
    match = _DECIMAL.fullmatch(atom)
    if match is None:
        return None
    whole, decimals, exponent = match.groups()
    if exponent is None and len(atom) <= _SHORT:
        return Fraction(int(whole + decimals), 10 ** len(decimals))
    if len(atom) > MAX_DIGITS:
        raise QueryError(f"{show(atom)} is longer than {MAX_DIGITS:,} characters", line)
    power = int(exponent or 0)
    if abs(power) > MAX_EXPONENT:
        raise QueryError(f"the exponent of {show(atom)} is beyond {MAX_EXPONENT:,}", line)
    power -= len(decimals)
    number = Fraction(int(whole + decimals) * 10 ** max(power, 0), 10 ** max(-power, 0))
    return within_limits(number, line)


def within_limits(number: Fraction, line: int | None) -> Fraction:
    """The number itself, unless it is too large or too long to compute with."""
    bits = number.numerator.bit_length()
    if bits >= _MAGNITUDE_BITS and abs(number) > MAX_MAGNITUDE:
        raise QueryError(f"a number is larger in magnitude than {MAX_MAGNITUDE:.0e}", line)
    if bits + number.denominator.bit_length() > MAX_FRACTION_BITS:
        raise QueryError(f"a number needs more than {MAX_FRACTION_BITS:,} bits to be exact", line)
    return number
