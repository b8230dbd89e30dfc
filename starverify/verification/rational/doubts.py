"""Where the searches in floats gave up, and the rational walks that take over from them."""

from starverify.graph.property import Case
from starverify.methods.problem import Problem
from starverify.sets.box import Box
from starverify.verification.rational.walk import RationalWalk


class Doubt:
    """A box around all the inputs of one case that have not been proved safe, if there are any."""

    def __init__(self, problem: Problem, case: Case) -> None:
        self._problem, self._case = problem, case
        self.box: Box | None = None

    def add(self, variables: Box | None) -> None:
        """Take in the inputs whose variables are in this box. With no box, take in all."""
        inputs = self._problem.inputs
        box = inputs.zonotope.ranges_over(variables or inputs.predicate.box)
        self.box = Box.around([box, self.box or box])

    def walk(self) -> RationalWalk:
        assert self.box
        # The walk reads the constraints from the case, and not from the rounded margins.
        return RationalWalk(self._problem.network.layers[:-1], self._case, self.box)
