"""Array types, and the bound on float64 rounding that every other module relies on."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
DenseOrSparse: TypeAlias = "Matrix | csr_array"

# Twice the unit roundoff. The spare half pays for the rounding in the error bounds themselves.
EPSILON = 2.0**-52

# Far above all that underflow can lose, and far enough from it to breed no slow subnormals.
UNDERFLOW = 2.0**-600


def floats(values: ArrayLike) -> Matrix:
    """In float64, which the bounds on rounding assume. Such an array is not copied."""
    return np.asarray(values, np.float64)


def as_dense(matrix: DenseOrSparse) -> Matrix:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def rounding_error(magnitude: Vector, terms: int) -> Vector:
    """Bound the error of sums of `terms` products, whose absolute values add up to `magnitude`.

    The bound holds in any order of summation, with or without fused multiply-add.
    """
    return (terms + 2) * EPSILON * magnitude + UNDERFLOW


def scatter(rows: int, size: int, start: int = 1) -> Matrix:
    """Numbers in [-1, 1] with no pattern. Importing numpy.random would cost more than the check."""
    return np.sin(np.arange(start, start + rows * size, dtype=float) ** 2).reshape(rows, size)
