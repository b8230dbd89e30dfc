"""Star sets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import DenseOrSparse, Matrix, Vector, floats
from starverify.errors import ShapeError
from starverify.sets.box import Box
from starverify.sets.operands import checked_point
from starverify.sets.polytope import Polytope
from starverify.sets.zonotope import Zonotope


@dataclass(frozen=True, eq=False)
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
        """True only with a proof; a star that is empty by a hair counts as not empty."""
        return self.predicate.is_empty()

    def contains(self, point: ArrayLike) -> bool:
        """False only with a proof; a point that is outside by a hair counts as inside."""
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
