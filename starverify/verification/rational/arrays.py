"""Arrays of fractions, and their exact products with float matrices at the speed of BLAS."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from math import gcd, lcm
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Matrix
from starverify.frozen import frozen
from starverify.graph.operators.maps import LinearMap

# Python's own integers, of any length.
Integers: TypeAlias = NDArray[Any]

# A sum of this many products of two digits is below 2**53, so float64 does not round it.
_DIGIT_BITS, _MOST_TERMS = 16, 2**21
_DIGIT = np.dtype(">u2")
# Room for the carries out of such sums, and for the sign.
_SPARE_DIGITS = 3
_MOST_DIGITS = 2**25
_LONGEST_DENOMINATOR_BITS = 2**16


@frozen
class Rationals:
    """`numerators / denominator`. An operation that would grow too long raises OverflowError."""

    numerators: Integers
    denominator: int

    @classmethod
    def of(cls, numbers: Iterable[Fraction | float]) -> Self:
        ratios = [number.as_integer_ratio() for number in numbers]
        common = 1
        for denominator in {denominator for _, denominator in ratios}:
            common = lcm(common, denominator)
            if common.bit_length() > _LONGEST_DENOMINATOR_BITS:
                raise OverflowError
        _check_size(len(ratios), common.bit_length() // _DIGIT_BITS)
        return cls(np.array([above * (common // below) for above, below in ratios], object), common)

    def fractions(self) -> Iterator[Fraction]:
        return (Fraction(numerator, self.denominator) for numerator in self.numerators)

    def largest(self) -> Fraction:
        return Fraction(self.numerators.max(initial=0), self.denominator)

    def over(self, denominator: int) -> Integers:
        """The numerators for a multiple of the denominator."""
        return self.numerators * (denominator // self.denominator)

    def reduced(self) -> "Rationals":
        divisor = gcd(self.denominator, *self.numerators)
        return Rationals(self.numerators // divisor, self.denominator // divisor)

    def __abs__(self) -> "Rationals":
        return Rationals(abs(self.numerators), self.denominator)

    def __add__(self, other: "Rationals") -> "Rationals":
        common = lcm(self.denominator, other.denominator)
        return Rationals(self.over(common) + other.over(common), common)

    def __sub__(self, other: "Rationals") -> "Rationals":
        return self + other * Fraction(-1)

    def __mul__(self, factor: Fraction) -> "Rationals":
        return Rationals(self.numerators * factor.numerator, self.denominator * factor.denominator)

    def __matmul__(self, other: "Rationals") -> "Rationals":
        return Rationals(self.numerators @ other.numerators, self.denominator * other.denominator)

    def mapped(self, matrix: LinearMap, check_clock: Callable[[], None]) -> "Rationals":
        """`matrix @ self` by long multiplication, with a matrix product for each digit."""
        if matrix.row_length > _MOST_TERMS:
            raise OverflowError
        digits = _to_digits(self.numerators)
        length = digits.shape[1]
        sums, unit = np.zeros((matrix.shape[0], length + _SPARE_DIGITS), np.int64), 0
        for weights, unit in _digits_of(matrix):  # noqa: B007
            check_clock()
            _check_size(*sums.shape)
            sums = np.pad(sums, [(0, 0), (0, 1)])
            sums[:, -length:] += weights.apply(digits.T).T.astype(np.int64)
        return Rationals(_from_digits(sums), self.denominator) * Fraction(2) ** unit


def _check_size(numbers: int, digits: int) -> None:
    if numbers * digits > _MOST_DIGITS:
        raise OverflowError


def _digits_of(matrix: LinearMap) -> Iterator[tuple[LinearMap, int]]:
    """Matrices of digits and their powers of two, from the greatest, that add up to the matrix."""
    rest = matrix.entries
    unit = int(np.frexp(np.abs(rest).max(initial=0))[1])
    while rest.any():
        unit -= _DIGIT_BITS
        digits = np.trunc(np.ldexp(rest, -unit))
        rest = rest - np.ldexp(digits, unit)
        yield matrix.with_entries(digits), unit


def _to_digits(integers: Integers) -> Matrix:
    """A row for each integer, from its greatest digit. Each digit has the integer's sign."""
    sizes = abs(integers)
    length = sizes.max(initial=0).bit_length() // _DIGIT_BITS + 1
    _check_size(len(sizes), length)
    packed = b"".join(size.to_bytes(length * _DIGIT.itemsize) for size in sizes)
    signs = np.where(integers < 0, -1.0, 1.0)
    return np.asarray(np.frombuffer(packed, _DIGIT).reshape(-1, length) * signs[:, None])


def _from_digits(sums: NDArray[np.int64]) -> Integers:
    for place in range(sums.shape[1] - 1, 0, -1):
        sums[:, place - 1] += sums[:, place] >> _DIGIT_BITS
    # The cast keeps each digit's low bits, which make up the integer in two's complement.
    rows = sums.astype(_DIGIT)
    return np.array([int.from_bytes(row.tobytes(), signed=True) for row in rows], object)
