"""Zonotopes, which are also the affine part of a star."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import DenseOrSparse, Indices, Matrix, Vector, floats, rounding_error
from starverify.errors import ShapeError
from starverify.sets.box import Box
from starverify.sets.operands import checked_map

if TYPE_CHECKING:
    from starverify.sets.star import Star


@dataclass(frozen=True, eq=False)
class Zonotope:
    """The points within `error` of `center + basis @ a`, for variables a in [-1, 1].

    `error` is the account of rounding: each operation adds its own, so its result holds the
    result over the real numbers, point for point in a.

    >>> square = Zonotope.from_box(Box(-np.ones(2), np.ones(2)))
    >>> square.affine_map(np.array([[1.0, 1.0]]), np.array([1.0])).ranges().upper.round(9)
    array([3.])
    """

    center: Vector
    basis: Matrix
    error: Vector

    def __init__(self, center: ArrayLike, basis: ArrayLike, error: ArrayLike | None = None) -> None:
        error = np.zeros_like(center) if error is None else error
        vars(self).update(center=floats(center), basis=floats(basis), error=floats(error))
        if (
            self.basis.ndim != 2
            or not self.center.shape == self.basis.shape[:1] == self.error.shape
        ):
            raise ShapeError("center, basis and error need one row for each coordinate")

    @classmethod
    def from_box(cls, box: Box) -> Self:
        """One variable for each side that has a width. The error also covers the rounding of
        the box's own bounds to the nearest floats."""
        if box.is_empty():
            raise ShapeError("an empty box is no zonotope")
        free = np.flatnonzero(box.lower < box.upper)
        basis = np.zeros((box.dimension, len(free)))
        basis[free, np.arange(len(free))] = box.radius[free]
        return cls(box.center, basis, rounding_error(box.magnitude, terms=1))

    @property
    def dimension(self) -> int:
        return len(self.center)

    @property
    def variables(self) -> int:
        return int(self.basis.shape[1])

    @cached_property
    def radius(self) -> Vector:
        return np.asarray(np.abs(self.basis).sum(axis=1))

    @property
    def magnitude(self) -> Vector:
        return np.abs(self.center) + self.radius + self.error

    @property
    def slack(self) -> Vector:
        """The error, and the rounding of one bound or constraint that is made from the set."""
        return self.error + rounding_error(self.magnitude, self.variables + 2)

    def at(self, variables: Vector) -> Vector:
        return self.center + self.basis @ variables

    def is_empty(self) -> bool:
        return False

    def contains(self, point: ArrayLike) -> bool:
        return self.to_star().contains(point)

    def ranges(self) -> Box:
        reach = self.radius + self.slack
        return Box(self.center - reach, self.center + reach)

    def ranges_over(self, variables: Box) -> Box:
        """The ranges of the part whose variables are in this box."""
        inner = variables.affine_map(self.basis, self.center)
        return Box(inner.lower - self.slack, inner.upper + self.slack)

    def affine_map(self, matrix: "ArrayLike | DenseOrSparse", offset: ArrayLike) -> "Zonotope":
        matrix, offset = checked_map(matrix, offset, self.dimension)
        absolute = abs(matrix)
        rounding = rounding_error(absolute @ self.magnitude + np.abs(offset), self.dimension + 1)
        basis = _product(matrix, self.basis)
        return Zonotope(matrix @ self.center + offset, basis, absolute @ self.error + rounding)

    def scale(self, factors: Vector, offset: Vector) -> "Zonotope":
        """`affine_map` for a diagonal matrix."""
        absolute = np.abs(factors)
        rounding = rounding_error(absolute * self.magnitude + np.abs(offset), terms=2)
        return Zonotope(
            factors * self.center + offset,
            factors[:, None] * self.basis,
            absolute * self.error + rounding,
        )

    def select(self, coordinates: Indices) -> "Zonotope":
        return Zonotope(self.center[coordinates], self.basis[coordinates], self.error[coordinates])

    def widen(self, error: Vector) -> "Zonotope":
        """Allow this much more error. The sum is rounded up."""
        return Zonotope(self.center, self.basis, np.nextafter(self.error + error, np.inf))

    def with_variables(self, variables: int) -> "Zonotope":
        """The same set, over more variables that it does not depend on."""
        if variables == self.variables:
            return self
        unused = np.zeros((self.dimension, variables - self.variables))
        return Zonotope(self.center, np.hstack([self.basis, unused]), self.error)

    def least_over_variables(self, kept: int) -> "Zonotope":
        """Each coordinate at its least over all but the first `kept` variables."""
        if kept == self.variables:
            return self
        center = self.center - np.abs(self.basis[:, kept:]).sum(axis=1)
        return Zonotope(center, self.basis[:, :kept], self.slack)

    def __neg__(self) -> "Zonotope":
        return Zonotope(-self.center, -self.basis, self.error)

    def __add__(self, other: "Zonotope") -> "Zonotope":
        """The sum for each value of the variables, which the two share; not the Minkowski sum."""
        variables = max(self.variables, other.variables)
        return Zonotope(
            self.center + other.center,
            self.with_variables(variables).basis + other.with_variables(variables).basis,
            self.error + other.error + rounding_error(self.magnitude + other.magnitude, terms=1),
        )

    def intersect_halfspaces(self, normals: ArrayLike, offsets: ArrayLike) -> "Star":
        """The part where `normals @ x <= offsets`, which is a star."""
        return self.to_star().intersect_halfspaces(normals, offsets)

    def to_star(self) -> "Star":
        from starverify.sets.polytope import Polytope
        from starverify.sets.star import Star

        return Star(self, Polytope.unit_box(self.variables))


def _product(matrix: DenseOrSparse, basis: Matrix) -> Matrix:
    """`matrix @ basis`. A box's basis has one entry a column, and only picks and scales columns."""
    variables = basis.shape[1]
    if isinstance(matrix, np.ndarray) and np.count_nonzero(basis[:, :1]) == 1:
        rows, columns = np.divmod(np.flatnonzero(basis != 0), variables)
        if np.array_equal(columns, np.arange(variables)):
            return np.asarray(matrix.take(rows, axis=1) * basis[rows, columns])
    return np.asarray(matrix @ basis)
