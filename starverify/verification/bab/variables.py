"""A problem's network as a function of a star's variables, with no basis matrix."""

from dataclasses import replace
from math import inf
from typing import Self

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.layers import Layer, LayeredNetwork
from starverify.methods.problem import Problem
from starverify.sets.convex import Box, Polytope
from starverify.verification.bab.nodes import Tally


@frozen
class ScaledProblem:
    """Each of the `free` inputs has a variable in [-1, 1]. The others are in the biases."""

    network: LayeredNetwork
    predicate: Polytope
    alternatives: tuple[tuple[int, ...], ...]
    box: Box
    free: Indices

    @classmethod
    def of(cls, problem: Problem) -> Self:
        box = problem.box
        # A region that is one point still gets a variable, so that no array is empty.
        is_free = box.lower < box.upper
        free = np.flatnonzero(is_free) if is_free.any() else np.zeros(1, np.intp)
        predicate = Polytope.unit_box(len(free))
        cuts = _fold(problem.cuts, box, free)
        if cuts.weights:
            slack = cuts.bias_error + rounding_error(np.abs(cuts.bias) + cuts.bias_error, terms=1)
            predicate = predicate.with_rows(np.asarray(cuts.weights[0]), slack - cuts.bias)
        alternatives = tuple(dict.fromkeys(tuple(rows.tolist()) for rows in problem.alternatives))
        return cls(scaled_network(problem.network, box, free), predicate, alternatives, box, free)

    @property
    def has_smooth_neurons(self) -> bool:
        return not all(layer.activation.slopes for layer in self.network.layers)

    def margin_at(self, variables: Vector) -> float:
        """The least of the alternatives' largest margins, in plain float64."""
        margins = self.network.evaluate(variables).tolist()
        return min(
            float(max((margins[place] for place in alternative), default=-inf))
            for alternative in self.alternatives
        )

    def offer(self, variables: Vector, tally: Tally) -> None:
        """Make the point a candidate if it seems to be unsafe."""
        if self.margin_at(variables) <= 0:
            tally.candidates.append(variables)

    def input_at(self, variables: Vector) -> Vector:
        point = self.box.center
        point[self.free] += self.box.radius[self.free] * variables
        return point


def scaled_network(network: LayeredNetwork, box: Box, free: Indices) -> LayeredNetwork:
    return LayeredNetwork(len(free), tuple(_fold(layer, box, free) for layer in network.layers))


def _fold(layer: Layer, box: Box, free: Indices) -> Layer:
    if 0 not in layer.weights:
        return layer
    matrix = layer.weights[0]
    merging = layer.bias_error + layer.weight_error * box.magnitude.max()
    # This is the relative error of the centre's products. The kernel adds that of the variables'.
    merging = merging + layer.relative_error * (abs(matrix) @ np.abs(box.center))
    # This covers the new bias and weights, and the rounding of the box's own bounds.
    size = (1 + layer.relative_error) * (abs(matrix) @ box.magnitude) + np.abs(layer.bias) + merging
    scaled: Matrix = matrix[:, free] * box.radius[free]
    return replace(
        layer,
        weights={**layer.weights, 0: scaled if isinstance(matrix, np.ndarray) else scaled.tocsr()},  # type: ignore[attr-defined]
        bias=layer.bias + matrix @ box.center,
        bias_error=merging + rounding_error(size, terms=box.dimension + 6),
    )
