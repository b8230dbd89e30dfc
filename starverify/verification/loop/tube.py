"""Bounds on some quantities of the states over time, for plots and files."""

from bisect import bisect_right
from fractions import Fraction

import numpy as np

from starverify.arithmetic import Indices, Matrix
from starverify.graph.graph import Graph
from starverify.verification.loop.flowpipe import Step
from starverify.verification.loop.system import System


class Slices:
    """The times of a tube: the instant 0 and then each step, at this `level` or any finer one."""

    def __init__(self, system: System, quantities: Graph) -> None:
        self.level = system.drawing_level
        self.ends = [Fraction(0), *(t for times in system.grid(self.level) for t in times[1:])]
        self.starts = self.ends if system.is_discrete else [Fraction(0), *self.ends[:-1]]
        self._quantities = quantities

    def empty(self, *batch: int) -> Matrix:
        """For each slice and quantity, upper bounds on its negative and on itself.

        So the tube of a union is the maximum of the tubes. NaN stands for no bound.
        """
        return np.full((*batch, len(self.ends), 2, self._quantities.output_size), -np.inf)

    def record(self, step: Step, tubes: Matrix, pieces: Indices) -> None:
        """Widen the tubes of these pieces to hold the step."""
        index = bisect_right(self.ends, step.start) - (step.start == step.end)
        lower, upper = step.bounds(self._quantities).throughout
        tubes[pieces, index] = np.maximum(tubes[pieces, index], np.stack([-lower, upper], axis=1))
