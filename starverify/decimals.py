"""Floats that keep the digits of the decimal number that they stand for."""

from decimal import Decimal
from typing import Any, Self


class LongDecimal(float):
    """A decimal with more digits than a float prints. It computes as the nearest float.

    >>> LongDecimal("0.10000000000000000001"), LongDecimal("0.10000000000000000001") == 0.1
    (0.10000000000000000001, True)
    """

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._text,)


def parse_decimal(text: str) -> float:
    """A float whose printed value is exactly that of `text`."""
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else LongDecimal(text)
