"""The LPs of the approximate methods: the ranges of neurons, and the safety check."""

from dataclasses import dataclass
from time import monotonic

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
        lower, upper = outer.lower.copy(), outer.upper.copy()
        neurons = activation.unstable(lower, upper) if known else np.arange(star.dimension)
        if not neurons.size:
            return outer
        program = star.predicate.program(self.deadline)
        first, last = (-np.inf, np.inf)
        if activation.breakpoints:
            first, last = activation.breakpoints[0], activation.breakpoints[-1]
        slack = star.zonotope.slack
        for neuron in neurons:
            if monotonic() > self.deadline:
                break
            row, center, error = star.basis[neuron], star.center[neuron], slack[neuron]
            # First the side that is likelier to prove the neuron stable.
            for sign in (1, -1) if center > last else (-1, 1):
                if sign > 0:
                    bound = program.minimize(row, last - center + error).bound
                    lower[neuron] = min(max(lower[neuron], center + bound - error), upper[neuron])
                else:
                    bound = program.minimize(-row, center - first + error).bound
                    upper[neuron] = max(min(upper[neuron], center - bound + error), lower[neuron])
                if upper[neuron] <= first or lower[neuron] >= last:
                    break
        self.lps += program.solves
        return Box(lower, upper)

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
