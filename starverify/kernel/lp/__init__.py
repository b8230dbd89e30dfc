"""Linear programs over a part of the unit box, with bounds that are proved."""

from enum import Enum
from math import inf

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.frozen import frozen
from starverify.kernel.lp.program import Program


class Outcome(Enum):
    """How a solve ended, in the order of the kernel's enum. The bound holds in every case."""

    OPTIMAL = 0
    ENOUGH = 1
    INFEASIBLE = 2
    STALLED = 3


@frozen
class Solution:
    """No feasible point is below `bound`. `point` is only a hint, and only where optimal."""

    outcome: Outcome
    bound: float
    point: Vector


class LinearProgram:
    """`matrix @ x <= bound` and `-1 <= lower <= x <= upper <= 1`, for any number of objectives.

    `deadline` is a time of `time.monotonic`, past which a solve gives the bound that it has.
    """

    def __init__(
        self, matrix: Matrix, bound: Vector, lower: Vector, upper: Vector, deadline: float = inf
    ) -> None:
        if matrix.shape != (len(bound), len(lower)) or len(upper) != len(lower):
            raise ValueError("the rows and the box do not fit together")
        if not ((lower >= -1) & (lower <= upper) & (upper <= 1)).all():
            raise ValueError("the box must be a part of the unit box")
        self._variables = len(lower)
        self._matrix, self._bound = matrix, bound
        self._program = Program(*map(_contiguous, (matrix, bound, lower, upper)))
        self._program.simplex.deadline = deadline

    @property
    def solves(self) -> int:
        return int(self._program.simplex.solves)

    def minimize(self, objective: Vector, enough: float = inf) -> Solution:
        """Minimise `objective @ x`, or stop early once the bound has passed `enough`."""
        if objective.shape != (self._variables,):
            raise ValueError("the objective needs one entry for each variable")
        outcome, bound, point = self._program.minimize(_contiguous(objective), enough)
        return Solution(Outcome(outcome), bound, point)

    def ranges(
        self,
        center: Vector,
        basis: Matrix,
        slack: Vector,
        known: Matrix,
        rows: Indices,
        between: tuple[float, float],
    ) -> Matrix:
        """Tighten the `known` lower and upper ends of these rows of `center + basis @ x`.

        `slack` widens each. A row is left once its range is proved to lie outside `between`.
        """
        count = len(center)
        shapes = basis.shape, slack.shape, known.shape
        if shapes != ((count, self._variables), (count,), (2, count)):
            raise ValueError("the forms do not fit the variables")
        ends, forms = (
            np.array(known, np.float64, order="C"),
            map(_contiguous, (center, basis, slack)),
        )
        self._program.tighten(*forms, ends, np.arange(count)[rows], *between)
        return ends

    def is_infeasible(self) -> bool:
        """True only with a proof."""
        # A row as the objective guides the pivots; with no objective they would all be ties.
        return len(self._bound) > 0 and bool(
            self.minimize(self._matrix[-1], self._bound[-1]).bound > self._bound[-1]
        )


def _contiguous(array: Matrix) -> Matrix:
    return np.ascontiguousarray(array, np.float64)
