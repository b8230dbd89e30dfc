"""The LPs of the approximate methods: the ranges of neurons, and the safety check."""

from dataclasses import dataclass

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.operators.activation import Activation
from starverify.sets.convex import Box, Star


@dataclass
class Solver:
    """Counts its LPs. Past the deadline its answers are looser, and still sound."""

    deadline: float
    lps: int = 0

    def ranges(self, star: Star, activation: Activation, known: Box | None) -> Box:
        """Ranges that are exact for each unstable neuron. `known` ranges spare the stable ones."""
        if known and not star.predicate.bound.size:
            return known
        outer = known or star.zonotope.ranges()
        lower, upper = outer.lower, outer.upper
        neurons = activation.unstable(lower, upper) if known else np.arange(star.dimension)
        if not neurons.size:
            return outer
        program, points = star.predicate.program(self.deadline), activation.breakpoints
        forms = star.center, star.basis, star.zonotope.slack
        between = (points[0], points[-1]) if points else (-np.inf, np.inf)
        ends = program.ranges(*forms, np.array([lower, upper]), neurons, between)
        self.lps += program.solves
        return Box(*ends)

    def least(self, star: Star) -> Vector:
        """A lower bound on each coordinate, which is exact but for rounding."""
        if not star.predicate.bound.size:
            return star.zonotope.ranges().lower
        program = star.predicate.program(self.deadline)
        bounds = np.array([program.minimize(row).bound for row in star.basis])
        self.lps += program.solves
        return np.asarray(star.center + bounds - star.zonotope.slack)

    def excludes(self, margins: Star, prefilter: bool = True) -> bool:
        """Whether it is proved that the star has no point with all coordinates at most zero."""
        if prefilter and (margins.zonotope.ranges().lower > 0).any():
            return True
        self.lps += 1
        unsafe = margins.where_nonpositive(margins.zonotope)
        return unsafe.predicate.program(self.deadline).is_infeasible()
