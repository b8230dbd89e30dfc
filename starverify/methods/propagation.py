"""The loop over layers that the approximate methods share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from time import monotonic

import numpy as np

from starverify.arithmetic import Indices
from starverify.frozen import frozen
from starverify.graph.layers import Layer
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import from_matrix
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import IDENTITY
from starverify.methods.noise import LayerNoise, tightened
from starverify.methods.problem import Findings, Problem, pre_activation
from starverify.methods.relaxation import Relaxation, relax
from starverify.methods.solver import Solver
from starverify.parallel.work import Budget
from starverify.sets.convex import Box, Polytope, Star, Zonotope


@frozen
class PartialStar:
    """The input and the layers so far, as functions of variables that meet one predicate.

    `ranges` bound the input and each layer's pre-activations, and the predicate had `rows[k]` rows
    once `values[k]` was made. `noises` are kept only in a network with the rounding of a run.
    """

    values: tuple[Zonotope, ...]
    predicate: Polytope
    ranges: tuple[Box, ...]
    rows: tuple[int, ...]
    noises: tuple[LayerNoise, ...] = ()

    @property
    def last(self) -> Star:
        return Star(self.values[-1], self.predicate)

    def unstable_neurons(self) -> list[Indices]:
        """For each layer, the neurons that have a variable of their own."""
        return [
            np.flatnonzero(value.basis[:, before.variables :].any(axis=1))
            for before, value in pairwise(self.values)
        ]

    def extended(
        self, value: Zonotope, predicate: Polytope, ranges: Box, noise: LayerNoise | None
    ) -> "PartialStar":
        rows, noises = (*self.rows, len(predicate.bound)), (*self.noises, noise) if noise else ()
        return PartialStar((*self.values, value), predicate, (*self.ranges, ranges), rows, noises)


@frozen
class Propagation(ABC):
    """Carry one star through the network, with a new variable for each unstable neuron.

    A method says how it finds the neurons' ranges, and which rows hold the new variables.
    """

    problem: Problem

    @abstractmethod
    def ranges(
        self, argument: Zonotope, activation: Activation, node: PartialStar, solver: Solver
    ) -> Box:
        """Bounds on the activation's argument in the layer after `node`."""

    @abstractmethod
    def constrain(self, relaxation: Relaxation, predicate: Polytope) -> Polytope:
        """Add the rows that cut down each neuron's band."""

    def excludes(self, margins: Indices, node: PartialStar, solver: Solver) -> bool:
        """Whether it is proved that these margins are nowhere all at most zero."""
        return solver.excludes(Star(node.values[-1].select(margins), node.predicate))

    def early_verdict(self, node: PartialStar, solver: Solver) -> bool | None:
        """Whether the problem will prove safe, if that can be told without the other layers."""
        return None

    def roots(self) -> list[None]:
        # The first star is made where the work is done, which saves sending it.
        return [None]

    def _first(self) -> PartialStar:
        inputs = self.problem.inputs
        empty = PartialStar((), inputs.predicate, (), ())
        error = inputs.zonotope.error
        noise = LayerNoise(np.ones(len(error)), error) if self.problem.has_run_noise else None
        return empty.extended(inputs.zonotope, inputs.predicate, inputs.zonotope.ranges(), noise)

    def advance(
        self, nodes: list[PartialStar | None], budget: Budget
    ) -> tuple[Findings, list[PartialStar]]:
        start, solver = monotonic(), Solver(budget.deadline)
        node = nodes[0] or self._first()
        is_safe = None
        while is_safe is None and len(node.values) <= len(self.problem.network.layers):
            try:
                node = self._next_layer(node, solver)
                is_safe = self.early_verdict(node, solver)
            except OverflowError:
                is_safe = False
            if is_safe is None and monotonic() > budget.until:
                return Findings(lps=solver.lps, seconds=monotonic() - start), [node]
        reached = monotonic()
        if is_safe is None:
            is_safe = self.proves_safe(node, solver)
        end = monotonic()
        if not is_safe and end > budget.deadline:
            return Findings(lps=solver.lps, seconds=end - start), [node]
        return Findings(1, solver.lps, 1.0, end - start, end - reached, not is_safe), []

    def proves_safe(self, node: PartialStar, solver: Solver) -> bool:
        """The safety check, on a node that has been through all the layers."""
        return all(self.excludes(each, node, solver) for each in self.problem.alternatives)

    def through(self, layers: int, solver: Solver) -> PartialStar:
        """The star after this many layers."""
        node = self._first()
        for _ in range(layers):
            node = self._next_layer(node, solver)
        return node

    def _next_layer(self, node: PartialStar, solver: Solver) -> PartialStar:
        layers = self.problem.network.layers
        layer = layers[len(node.values) - 1]
        activation = layer.activation
        argument = pre_activation(layer, node.values).with_variables(node.predicate.variables)
        noise = LayerNoise.of_argument(layer, node.values, argument) if node.noises else None
        if noise:
            # The error of a stable neuron matters only in a later layer's, unless it is an output.
            outer, neurons = argument.ranges(), np.arange(layer.width)
            if len(node.values) < len(layers) - 1:
                neurons = activation.unstable(outer.lower, outer.upper)
            argument = tightened(argument, neurons, layers, (*node.noises, noise))
        if activation.is_identity:
            return node.extended(argument, node.predicate, argument.ranges(), noise)
        ranges = self.ranges(argument, activation, node, solver)
        if activation.needs_bounds:
            ranges = _within_intervals(ranges, layers, node)
        relaxation = relax(activation, argument, ranges)
        noise = noise and noise.through(relaxation.slope, argument, relaxation.value)
        predicate = self.constrain(relaxation, node.predicate)
        return node.extended(relaxation.value, predicate, ranges, noise)


def _within_intervals(ranges: Box, layers: Sequence[Layer], node: PartialStar) -> Box:
    """Interval arithmetic knows that a sum of squares is not negative, and a band does not."""
    layer = layers[len(node.values) - 1]
    activations = (IDENTITY, *(each.activation for each in layers))
    values = (
        activations[k].interval(Interval(node.ranges[k].lower, node.ranges[k].upper))
        for k in layer.weights
    )
    error = Deviation(layer.relative_error, layer.weight_error, layer.bias_error)
    linear = Linear(tuple(map(from_matrix, layer.weights.values())), layer.bias, error)
    lower, upper = linear.interval(*values)
    lower = np.minimum(np.fmax(lower, ranges.lower), ranges.upper)
    return Box(lower, np.maximum(np.fmin(upper, ranges.upper), lower))
