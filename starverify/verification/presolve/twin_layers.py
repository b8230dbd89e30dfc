"""Comparisons of two copies of a network on related inputs, as in a query on monotonicity.

Bounds on each copy alone forget that the two move together. Here the difference of each pair of
layers is bounded instead: equal weights map it linearly, and an activation multiplies it by one of
its slopes. That keeps the difference's sign, however wide the region is.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from starverify.arithmetic import Indices, Matrix, as_dense, rounding_error
from starverify.graph.layers import Layer
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.slopes import slopes_between
from starverify.graph.passes.lower import to_layers, unrolled_size
from starverify.graph.property import Case, Constraint
from starverify.methods.problem import Problem, layer_noise, pre_activation
from starverify.sets.convex import Box, Star, Zonotope

# The layers are explicit matrices, and each neuron that reads the input takes two LPs.
_MOST_WEIGHTS, _MOST_LAYERS = 2**18, 200


def without_refuted_comparisons(problem: Problem, case: Case) -> Case:
    """The case without the alternatives that the difference of two outputs rules out."""
    nodes = problem.body.nodes
    if (
        not any(_compared(each) for alternative in case.alternatives for each in alternative)
        or any(node.operator.needs_bounds or node.operator.is_partial for node in nodes)
        or not 1 < len(nodes) <= _MOST_LAYERS
        or unrolled_size(problem.body) > _MOST_WEIGHTS
        or problem.is_empty()
    ):
        return case
    twins = _Twins(to_layers(problem.body).layers, problem.inputs)

    def is_refuted(constraint: Constraint) -> bool:
        if not (pair := _compared(constraint)):
            return False
        gap = twins.of_outputs(*pair)
        if gap is None or not np.isfinite(gap.lower[0]):
            return False
        return abs(constraint.outputs[0][1]) * Fraction(gap.lower[0]) > constraint.bound

    kept = (each for each in case.alternatives if not any(map(is_refuted, each)))
    return replace(case, alternatives=tuple(kept))


def _compared(constraint: Constraint) -> tuple[int, int] | None:
    """(i, j) if it limits `Y[i] - Y[j]` from above."""
    if constraint.inputs:
        return None
    difference = replace(constraint, inputs=constraint.outputs, outputs=()).as_difference()
    return difference[:2] if difference else None


class _Twins:
    """Bounds on the differences of layers, which count from 1. None means that they are unlike."""

    def __init__(self, layers: tuple[Layer, ...], inputs: Star) -> None:
        self._layers, self._inputs = dict(enumerate(layers, start=1)), inputs
        self._gaps: dict[tuple[int, int], Box | None] = {}
        self._arguments: dict[int, Box] = {}
        self._values = [_enclosing(inputs.zonotope.ranges())]
        for number, layer in self._layers.items():
            self._arguments[number] = box = pre_activation(layer, self._values).ranges()
            values = layer.activation.interval(Interval(box.lower, box.upper))
            self._values.append(_enclosing(Box(*values)))

    def of_outputs(self, first: int, second: int) -> Box | None:
        last = len(self._layers)
        return self._of_neurons(last, np.array([first]), last, np.array([second]))

    def _of_layers(self, first: int, second: int) -> Box | None:
        if (first, second) not in self._gaps:
            rows = np.arange(self._layers[first].width)
            self._gaps[first, second] = self._of_neurons(first, rows, second, rows)
        return self._gaps[first, second]

    def _of_neurons(self, first: int, rows: Indices, second: int, others: Indices) -> Box | None:
        """The values of these `rows` of the first layer, less those of `others` of the second."""
        one, other = self._layers[first], self._layers[second]
        weights, other_weights = _used_weights(one, rows), _used_weights(other, others)
        inputs = self._inputs.zonotope
        unused = np.zeros((len(rows), inputs.dimension))
        gap = inputs.affine_map(weights.pop(0, unused), one.bias[rows])
        gap += inputs.affine_map(-other_weights.pop(0, unused), -other.bias[others])
        if one.activation != other.activation or len(weights) != len(other_weights):
            return None
        for source, twin in zip(weights, other_weights, strict=True):
            if not np.array_equal(weights[source], other_weights[twin]):
                return None
            if source != twin:
                if (earlier := self._of_layers(source, twin)) is None:
                    return None
                gap += _enclosing(earlier).affine_map(weights[source], np.zeros(len(rows)))
        gap = gap.widen(layer_noise(one, self._values)[rows])
        gap = gap.widen(layer_noise(other, self._values)[others])
        box = Star(gap, self._inputs.predicate).ranges()
        ranges = (self._range(first, rows), self._range(second, others))
        slopes = slopes_between(one.activation, *ranges)
        corners = np.array([slope * end for slope in slopes for end in (box.lower, box.upper)])
        error = rounding_error(np.abs(corners).max(axis=0), terms=1)
        return Box(corners.min(axis=0) - error, corners.max(axis=0) + error)

    def _range(self, layer: int, rows: Indices) -> Interval:
        return Interval(self._arguments[layer].lower[rows], self._arguments[layer].upper[rows])


def _used_weights(layer: Layer, rows: Indices) -> dict[int, Matrix]:
    """By source, in the order of evaluation."""
    parts = ((source, layer.weights[source][rows]) for source in sorted(layer.weights))
    dense = ((s, as_dense(part)) for s, part in parts)
    return {source: part for source, part in dense if part.any()}


def _enclosing(box: Box) -> Zonotope:
    """With no variables, so that it is independent of the input."""
    error = box.radius + rounding_error(box.magnitude, terms=2)
    return Zonotope(box.center, np.empty((box.dimension, 0)), error)
