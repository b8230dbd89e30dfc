"""Arrays of generators, whose axes are the batch, the generator and the coordinate."""

import numpy as np

from starverify.arithmetic import Matrix, rounding_error


def times(vectors: Matrix, matrices: Matrix) -> Matrix:
    """Each row vector times its matrix."""
    return (vectors[:, None] @ matrices)[:, 0]


def diagonal(radii: Matrix) -> Matrix:
    """The generators of boxes."""
    return radii[:, None] * np.eye(radii.shape[1])


def extent(generators: Matrix) -> Matrix:
    """An upper bound on the radius of the box around these generators."""
    count = generators.shape[1]
    sums = np.ones(count) @ np.abs(generators)
    return sums + rounding_error(sums, count)
