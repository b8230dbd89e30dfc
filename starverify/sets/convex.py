"""Boxes, zonotopes, polytopes and stars.

They share a module because each is defined through the others: the ranges of a star are a box,
and a box that is cut by a halfspace is a star.
"""

from collections.abc import Sequence
from functools import cached_property
from math import inf
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import DenseOrSparse, Indices, Matrix, Vector, floats, rounding_error
from starverify.errors import ShapeError
from starverify.frozen import frozen
from starverify.kernel.lp import LinearProgram
from starverify.sets.operands import checked_map, checked_point


@frozen
class Box:
    """The points x with `lower <= x <= upper`.

    >>> Box([0, 0], [1, 2]).contains([1, 1.5])
    True
    """

    lower: Vector
    upper: Vector

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        vars(self).update(lower=floats(lower), upper=floats(upper))
        if self.lower.ndim != 1 or self.lower.shape != self.upper.shape:
            raise ShapeError("a box needs two vectors of one size")

    @classmethod
    def around(cls, boxes: Sequence["Box"]) -> Self:
        lowers, uppers = [box.lower for box in boxes], [box.upper for box in boxes]
        return cls(np.min(lowers, axis=0), np.max(uppers, axis=0))

    @property
    def dimension(self) -> int:
        return len(self.lower)

    @property
    def center(self) -> Vector:
        return self.lower / 2 + self.upper / 2

    @property
    def radius(self) -> Vector:
        return self.upper / 2 - self.lower / 2

    @property
    def magnitude(self) -> Vector:
        return np.maximum(np.abs(self.lower), np.abs(self.upper))

    def is_empty(self) -> bool:
        return bool(np.any(self.lower > self.upper))

    def contains(self, point: ArrayLike) -> bool:
        point = checked_point(point, self.dimension)
        return bool(np.all((self.lower <= point) & (point <= self.upper)))

    def ranges(self) -> "Box":
        return self

    def affine_map(self, matrix: "ArrayLike | DenseOrSparse", offset: ArrayLike) -> "Box":
        """The smallest box around the image, rounded outward."""
        matrix, offset = checked_map(matrix, offset, self.dimension)
        absolute = abs(matrix)
        center = matrix @ self.center + offset
        error = rounding_error(absolute @ self.magnitude + np.abs(offset), self.dimension + 2)
        radius = absolute @ self.radius + error
        return Box(center - radius, center + radius)

    def intersect_halfspaces(self, normals: ArrayLike, offsets: ArrayLike) -> "Star":
        """The part where `normals @ x <= offsets`, which is a star."""
        return Zonotope.from_box(self).intersect_halfspaces(normals, offsets)


@frozen
class Zonotope:
    """The points within `error` of `center + basis @ a`, for variables a in [-1, 1].

    `error` bounds the rounding so far. Each operation adds its own, so for every a the result
    contains the result over the real numbers.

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

    @cached_property
    def magnitude(self) -> Vector:
        return np.abs(self.center) + self.radius + self.error

    @cached_property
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
        return Zonotope(self.center, np.concatenate([self.basis, unused], axis=1), self.error)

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
        return Star(self, Polytope.unit_box(self.variables))


@frozen
class Polytope:
    """A star's predicate: the a in `box`, a part of the unit box, with `matrix @ a <= bound`."""

    matrix: Matrix
    bound: Vector
    box: Box

    def __post_init__(self) -> None:
        if self.matrix.shape != (len(self.bound), self.box.dimension):
            raise ShapeError("the matrix needs a row for each bound and a column for each variable")

    @classmethod
    def unit_box(cls, variables: int) -> Self:
        ones = np.ones(variables)
        return cls(np.empty((0, variables)), np.empty(0), Box(-ones, ones))

    @property
    def variables(self) -> int:
        return self.box.dimension

    def with_variables(self, variables: int) -> "Polytope":
        """Add variables that are free in [-1, 1]."""
        ones = np.ones(variables - self.variables)
        return Polytope(
            np.concatenate([self.matrix, np.zeros((len(self.bound), len(ones)))], axis=1),
            self.bound,
            Box(np.concatenate([self.box.lower, -ones]), np.concatenate([self.box.upper, ones])),
        )

    def with_rows(self, matrix: Matrix, bound: Vector) -> "Polytope":
        return Polytope(
            np.concatenate([self.matrix, matrix]), np.concatenate([self.bound, bound]), self.box
        )

    def program(self, deadline: float = inf) -> LinearProgram:
        return LinearProgram(self.matrix, self.bound, self.box.lower, self.box.upper, deadline)

    def is_empty(self) -> bool:
        """True only with a proof; one that is within rounding of empty counts as not empty."""
        return self.program().is_infeasible()

    def inner_point(self) -> Vector:
        """The point that is furthest from the constraints' hyperplanes (the Chebyshev center)."""
        sizes = np.abs(self.matrix).sum(axis=1)
        lifted = self.with_variables(self.variables + 1)
        lifted.matrix[:, -1] = sizes
        objective = np.zeros(lifted.variables)
        objective[-1] = -1
        return lifted.program().minimize(objective).point[:-1]


@frozen
class Star:
    """The points of `zonotope` whose variables meet `predicate`.

    The zonotope holds the paper's center and basis, and is also the star's outer zonotope.

    >>> square = Box(np.zeros(2), np.ones(2))
    >>> triangle = square.intersect_halfspaces(np.array([[1.0, 1.0]]), np.array([0.5]))
    >>> triangle.ranges().upper.round(9)
    array([0.5, 0.5])
    """

    zonotope: Zonotope
    predicate: Polytope

    def __post_init__(self) -> None:
        if self.zonotope.variables != self.predicate.variables:
            raise ShapeError("the basis and the predicate must be over the same variables")

    @property
    def center(self) -> Vector:
        return self.zonotope.center

    @property
    def basis(self) -> Matrix:
        return self.zonotope.basis

    @property
    def dimension(self) -> int:
        return self.zonotope.dimension

    def affine_map(self, matrix: "ArrayLike | DenseOrSparse", offset: ArrayLike) -> "Star":
        return Star(self.zonotope.affine_map(matrix, offset), self.predicate)

    def intersect_halfspaces(self, normals: ArrayLike, offsets: ArrayLike) -> "Star":
        """The part where `normals @ x <= offsets`."""
        return self.where_nonpositive(self.zonotope.affine_map(normals, -floats(offsets)))

    def where_nonpositive(self, margins: Zonotope) -> "Star":
        """The part where all these functions of the star's own variables are at most zero."""
        predicate = self.predicate.with_rows(margins.basis, margins.slack - margins.center)
        return Star(self.zonotope, predicate)

    def is_empty(self) -> bool:
        """True only with a proof; one that is within rounding of empty counts as not empty."""
        return self.predicate.is_empty()

    def contains(self, point: ArrayLike) -> bool:
        """False only with a proof; a point within rounding of the star counts as inside."""
        point, ones = checked_point(point, self.dimension), np.ones(self.dimension)
        not_above = self.where_nonpositive(self.zonotope.scale(ones, -point))
        return not not_above.where_nonpositive(self.zonotope.scale(-ones, point)).is_empty()

    def ranges(self) -> Box:
        """The smallest box around the star, rounded outward. It is empty if the star is."""
        program = self.predicate.program()
        least = np.array([program.minimize(row).bound for row in self.basis])
        most = np.array([-program.minimize(-row).bound for row in self.basis])
        slack = self.zonotope.slack
        return Box(self.center + least - slack, self.center + most + slack)


def _product(matrix: DenseOrSparse, basis: Matrix) -> Matrix:
    """`matrix @ basis`. A box's basis has one entry a column, and only picks and scales columns."""
    variables = basis.shape[1]
    if isinstance(matrix, np.ndarray) and np.count_nonzero(basis[:, :1]) == 1:
        rows, columns = np.divmod(np.flatnonzero(basis != 0), variables)
        if np.array_equal(columns, np.arange(variables)):
            return np.asarray(matrix.take(rows, axis=1) * basis[rows, columns])
    return np.asarray(matrix @ basis)
