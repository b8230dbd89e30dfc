"""The predicate of a star."""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from starverify.arithmetic import Matrix, Vector
from starverify.errors import ShapeError
from starverify.kernel.lp import LinearProgram
from starverify.sets.box import Box


@dataclass(frozen=True, eq=False)
class Polytope:
    """The variables a in `box`, a part of the unit box, with `matrix @ a <= bound`."""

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
            np.hstack([self.matrix, np.zeros((len(self.bound), len(ones)))]),
            self.bound,
            Box(np.concatenate([self.box.lower, -ones]), np.concatenate([self.box.upper, ones])),
        )

    def with_rows(self, matrix: Matrix, bound: Vector) -> "Polytope":
        return Polytope(
            np.vstack([self.matrix, matrix]), np.concatenate([self.bound, bound]), self.box
        )

    def program(self, deadline: float = inf) -> LinearProgram:
        return LinearProgram(self.matrix, self.bound, self.box.lower, self.box.upper, deadline)

    def is_empty(self) -> bool:
        """True only with a proof; a polytope that is empty by a hair counts as not empty."""
        return self.program().is_infeasible()

    def inner_point(self) -> Vector:
        """A point that keeps as far as it can from the rows' planes."""
        sizes = np.abs(self.matrix).sum(axis=1)
        lifted = self.with_variables(self.variables + 1)
        lifted.matrix[:, -1] = sizes
        objective = np.zeros(lifted.variables)
        objective[-1] = -1
        return lifted.program().minimize(objective).point[:-1]
