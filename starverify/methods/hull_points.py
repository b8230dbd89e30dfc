"""Points of the approximate star, found with no LP, so that `approx` can give up early.

A chord between two points of an activation's graph lies in the graph's convex hull. So an input
gives a point of the star if each neuron is put either on its graph or on the chord across values
that such points have already reached. If that point is unsafe, no LP can prove the property. On
networks with hundreds of unstable neurons, this saves most of the time of an UNKNOWN.
"""

from collections.abc import Sequence

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
from starverify.methods.problem import Problem
from starverify.sets.convex import Box


@frozen
class _Chords:
    """The chord of each neuron of a layer, across the arguments that it has reached."""

    activation: Activation
    reached: Box
    slope: Vector

    def choose(self, arguments: Matrix, gradient: Matrix) -> Matrix:
        """The value on the graph or that on the chord, whichever the gradient makes less."""
        lower, upper = self.reached.lower, self.reached.upper
        on_graph = self.activation.evaluate(arguments)
        on_chord = self.activation.evaluate(lower) + self.slope * (arguments - lower)
        is_better = gradient * (on_chord - on_graph) < 0
        return np.where(is_better & (lower < arguments) & (arguments < upper), on_chord, on_graph)


def finds_unsafe_point(problem: Problem, unstable: Sequence[Indices]) -> bool:
    """Whether a point of the approximate star is found in the unsafe set.

    `unstable` has, for each layer, the neurons that may be unstable.
    Rounding is not accounted for, so the answer may only be used to give up.
    """
    if problem.cuts.width:
        # The points come from corners of the box, which the cuts may have removed.
        return False
    *layers, margins = problem.network.layers
    chords: list[_Chords] = []
    for layer, neurons in zip(layers, unstable[: len(layers)], strict=True):
        axes = 1.0 * (neurons[:, None] == np.arange(layer.width))
        # With no unstable neuron, any one point shows each neuron's piece.
        arguments = _low_points(problem, chords, np.vstack([axes, -axes, np.ones(layer.width)]))
        reached = Box(arguments.min(axis=0), arguments.max(axis=0))
        slope = layer.activation.band(reached.lower, reached.upper).slope
        chords.append(_Chords(layer.activation, reached, slope))
    sums = np.zeros((len(problem.alternatives), margins.width))
    for row, alternative in zip(sums, problem.alternatives, strict=True):
        row[alternative] = 1
    is_met = _low_points(problem, chords, np.vstack([sums, np.eye(margins.width)])) <= 0
    return any(is_met[:, rows].all(axis=1).any() for rows in problem.alternatives)


def _low_points(problem: Problem, chords: list[_Chords], directions: Matrix) -> Matrix:
    """For each direction, pre-activations of the layer after `chords` that are low along it."""
    layers = problem.network.layers[: len(chords) + 1]
    widths = problem.network.widths[: len(layers)]
    gradients = [np.zeros((len(directions), width)) for width in widths]
    for index in reversed(range(len(layers))):
        is_last = index == len(chords)
        by_argument = directions if is_last else gradients[index + 1] * chords[index].slope
        for source, matrix in layers[index].weights.items():
            gradients[source] += by_argument @ matrix
    values = [np.where(gradients[0] > 0, problem.box.lower, problem.box.upper)]
    for layer, chord, gradient in zip(layers[:-1], chords, gradients[1:], strict=True):
        values.append(chord.choose(layer.affine(values), gradient))
    return layers[-1].affine(values)
