"""Check the shapes of the points and affine maps that a caller gives to a set."""

from typing import Any

from numpy.typing import ArrayLike

from starverify.arithmetic import DenseOrSparse, Vector, floats
from starverify.errors import ShapeError


def checked_point(point: ArrayLike, dimension: int) -> Vector:
    if (vector := floats(point)).shape != (dimension,):
        raise ShapeError(f"the set has {dimension} coordinates, but the point is {vector.shape}")
    return vector


def checked_map(matrix: Any, offset: ArrayLike, dimension: int) -> tuple[DenseOrSparse, Vector]:
    is_sparse = hasattr(matrix, "nnz")
    linear, vector = matrix if is_sparse else floats(matrix), floats(offset)
    if vector.ndim != 1 or linear.shape != (len(vector), dimension):
        raise ShapeError(
            f"the matrix needs a row for each offset and {dimension} columns, "
            f"but it is {linear.shape} and the offsets are {vector.shape}"
        )
    return linear, vector
