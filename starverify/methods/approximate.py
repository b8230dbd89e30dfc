"""The approximate star method."""

from dataclasses import dataclass
from math import inf
from time import monotonic

from starverify.methods.problem import Findings, Problem, pre_activation
from starverify.methods.relaxation import relax
from starverify.model.activations import PiecewiseLinear
from starverify.parallel.work import Budget
from starverify.sets.box import Box
from starverify.sets.polytope import Polytope
from starverify.sets.star import Star
from starverify.sets.zonotope import Zonotope


@dataclass(frozen=True, eq=False)
class PartialStar:
    """The input and the layers so far, as functions of variables that meet one predicate."""

    values: tuple[Zonotope, ...]
    predicate: Polytope

    def star(self, index: int) -> Star:
        return Star(self.values[index].with_variables(self.predicate.variables), self.predicate)


@dataclass(frozen=True, eq=False)
class ApproximateStar:
    """Carry one star through the network, with the convex hull of each neuron that bends.

    Needs: piecewise-linear activations.
    Sound: yes. Complete: no.
    Paper: sections 3.2 and 4, with the zonotope pre-filter of section 3.3.
    """

    problem: Problem

    def roots(self) -> list[PartialStar]:
        return [PartialStar((self.problem.inputs.zonotope,), self.problem.inputs.predicate)]

    def advance(
        self, nodes: list[PartialStar], budget: Budget
    ) -> tuple[Findings, list[PartialStar]]:
        start, (node,), lps = monotonic(), nodes, 0
        while len(node.values) <= len(self.problem.network.layers):
            node, solves = self._next_layer(node, budget.deadline)
            lps += solves
            if monotonic() > budget.until:
                return Findings(lps=lps, seconds=monotonic() - start), [node]
        reached = monotonic()
        is_safe, solves = self._check(node.star(-1), budget.deadline)
        end = monotonic()
        if not is_safe and end > budget.deadline:
            return Findings(lps=lps + solves, seconds=end - start), [node]
        return Findings(1, lps + solves, 1.0, end - start, end - reached, not is_safe), []

    def reachable_set(self) -> list[Star]:
        """The one output star. Its first variables are those of the input star."""
        (node,) = self.roots()
        for _ in self.problem.network.layers[:-1]:
            node, _ = self._next_layer(node, inf)
        return [node.star(-1)]

    def _next_layer(self, node: PartialStar, deadline: float) -> tuple[PartialStar, int]:
        layer = self.problem.network.layers[len(node.values) - 1]
        argument = pre_activation(layer, node.values).with_variables(node.predicate.variables)
        if layer.activation.is_identity:
            return PartialStar((*node.values, argument), node.predicate), 0
        ranges, lps = _ranges(Star(argument, node.predicate), layer.activation, deadline)
        relaxation = relax(layer.activation, argument, ranges)
        return PartialStar((*node.values, relaxation.value), relaxation.hull(node.predicate)), lps

    def _check(self, margins: Star, deadline: float) -> tuple[bool, int]:
        least, lps = margins.zonotope.ranges().lower, 0
        for rows in self.problem.alternatives:
            if not (least[rows] > 0).any():
                lps += 1
                unsafe = margins.where_nonpositive(margins.zonotope.select(rows))
                if not unsafe.predicate.program(deadline).is_infeasible():
                    return False, lps
        return True, lps


def _ranges(star: Star, activation: PiecewiseLinear, deadline: float) -> tuple[Box, int]:
    """Ranges that are exact for each neuron that bends. The outer zonotope spares the others."""
    outer = star.zonotope.ranges()
    lower, upper = outer.lower, outer.upper
    undecided = activation.bends_within(lower, upper)
    if not (undecided.size and star.predicate.bound.size):
        return outer, 0
    program = star.predicate.program(deadline)
    first, last = activation.breakpoints[0], activation.breakpoints[-1]
    slack = star.zonotope.slack
    for neuron in undecided:
        row, center, error = star.basis[neuron], star.center[neuron], slack[neuron]
        # The side that may show the neuron to lie on one piece goes first.
        for sign in (1, -1) if center > last else (-1, 1):
            if upper[neuron] <= first or lower[neuron] >= last or monotonic() > deadline:
                break
            if sign > 0:
                bound = program.minimize(row, last - center + error).bound
                lower[neuron] = min(max(lower[neuron], center + bound - error), upper[neuron])
            else:
                bound = program.minimize(-row, center - first + error).bound
                upper[neuron] = max(min(upper[neuron], center - bound + error), lower[neuron])
    return Box(lower, upper), program.solves
