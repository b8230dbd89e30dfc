"""The loop over layers that the approximate methods share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf
from time import monotonic

from starverify.methods.problem import Findings, Problem, pre_activation
from starverify.methods.relaxation import Relaxation, relax
from starverify.methods.solver import Solver
from starverify.model.activations import PiecewiseLinear
from starverify.parallel.work import Budget
from starverify.sets.box import Box
from starverify.sets.polytope import Polytope
from starverify.sets.star import Star
from starverify.sets.zonotope import Zonotope


@dataclass(frozen=True, eq=False)
class PartialStar:
    """The input and the layers so far, as functions of variables that meet one predicate.

    The predicate had `rows[k]` rows once `values[k]` was made.
    """

    values: tuple[Zonotope, ...]
    predicate: Polytope
    rows: tuple[int, ...]

    @property
    def last(self) -> Star:
        return Star(self.values[-1], self.predicate)

    def extended(self, value: Zonotope, predicate: Polytope) -> "PartialStar":
        return PartialStar((*self.values, value), predicate, (*self.rows, len(predicate.bound)))


@dataclass(frozen=True, eq=False)
class Propagation(ABC):
    """Carry one star through the network, with a new variable for each neuron that bends.

    A method says how it finds the neurons' ranges, and which rows hold the new variables.
    """

    problem: Problem

    @abstractmethod
    def ranges(
        self, argument: Zonotope, activation: PiecewiseLinear, node: PartialStar, solver: Solver
    ) -> Box:
        """Bounds on the activation's argument in the layer after `node`."""

    @abstractmethod
    def constrain(self, relaxation: Relaxation, predicate: Polytope) -> Polytope:
        """Add the rows that cut down each neuron's band."""

    def excludes(self, margins: Zonotope, node: PartialStar, solver: Solver) -> bool:
        """Whether it is proved that the margins are nowhere all at most zero."""
        return solver.excludes(Star(margins, node.predicate))

    def roots(self) -> list[PartialStar]:
        inputs = self.problem.inputs
        return [PartialStar((), inputs.predicate, ()).extended(inputs.zonotope, inputs.predicate)]

    def advance(
        self, nodes: list[PartialStar], budget: Budget
    ) -> tuple[Findings, list[PartialStar]]:
        start, (node,), solver = monotonic(), nodes, Solver(budget.deadline)
        while len(node.values) <= len(self.problem.network.layers):
            node = self._next_layer(node, solver)
            if monotonic() > budget.until:
                return Findings(lps=solver.lps, seconds=monotonic() - start), [node]
        reached = monotonic()
        is_safe = all(
            self.excludes(node.values[-1].select(rows), node, solver)
            for rows in self.problem.alternatives
        )
        end = monotonic()
        if not is_safe and end > budget.deadline:
            return Findings(lps=solver.lps, seconds=end - start), [node]
        return Findings(1, solver.lps, 1.0, end - start, end - reached, not is_safe), []

    def reachable_set(self) -> list[Star]:
        """The one output star. Its first variables are those of the input star."""
        (node,) = self.roots()
        for _ in self.problem.network.layers[:-1]:
            node = self._next_layer(node, Solver(inf))
        return [node.last]

    def _next_layer(self, node: PartialStar, solver: Solver) -> PartialStar:
        layer = self.problem.network.layers[len(node.values) - 1]
        argument = pre_activation(layer, node.values).with_variables(node.predicate.variables)
        if layer.activation.is_identity:
            return node.extended(argument, node.predicate)
        ranges = self.ranges(argument, layer.activation, node, solver)
        relaxation = relax(layer.activation, argument, ranges)
        return node.extended(relaxation.value, self.constrain(relaxation, node.predicate))
