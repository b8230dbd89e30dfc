"""The falsifier: projected gradient descent (PGD) with momentum, from the best of many samples.

Paper: Madry et al., "Towards Deep Learning Models Resistant to Adversarial Attacks".
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.graph.layers import Layer, LayeredNetwork
from starverify.graph.operators.activation import Activation
from starverify.sets.convex import Polytope

_STEPS = 24
# A descent's first step, as a share of the box, lies between these, and its last is far shorter.
_SHORTEST_START, _LONGEST_START = 0.02, 0.6
_DECAY = 0.02 ** (1 / _STEPS)
_MOMENTUM = 0.5
_SAMPLES_A_DESCENT = 32
# Inactive neurons have no gradient. So some rounds use a secant instead, over a span that starts at
# this many times the neuron's standard deviation and shrinks to zero.
_MIN_SMOOTHING, _MAX_SMOOTHING, _SMOOTHED_SHARE = 3.0, 10.0, 0.5
# Rounds start small, for easy instances, and double up to about this many products a step.
_FEWEST_DESCENTS, _MOST_DESCENTS, _MOST_PRODUCTS = 8, 128, 10_000_000


class PGD:
    """The network's outputs are margins, and a point is unsafe if it meets the predicate and all
    the margins of some alternative are at most zero."""

    def __init__(
        self, network: LayeredNetwork, predicate: Polytope, alternatives: Sequence[tuple[int, ...]]
    ) -> None:
        self._network = _with_predicate(network, predicate)
        # The rows of the predicate count among the margins of every alternative.
        rows = tuple(range(network.output_size, self._network.output_size))
        longest = max(map(len, alternatives), default=0) + len(rows)
        self._margins = np.array(
            [np.resize(each + rows, longest) for each in alternatives], np.intp
        )
        products = self._margins.size + sum(
            matrix.size for layer in self._network.layers for matrix in layer.weights.values()
        )
        self._most_descents = int(np.clip(_MOST_PRODUCTS // (products + 1), 2, _MOST_DESCENTS))
        self._descents = min(_FEWEST_DESCENTS, self._most_descents)
        self._rounds = 0

    def attack(
        self, lower: Vector, upper: Vector, start: Vector | None, random: np.random.Generator
    ) -> Vector | None:
        """One round in this box. Returns the deepest unsafe point that it came across."""
        points, targets = self._best_samples(lower, upper, random)
        if start is not None:
            points[-1], targets[-1] = start, self._largest_margins(start[None]).argmin()
        is_smoothed = self._rounds > 0 and random.random() < _SMOOTHED_SHARE
        smoothing = random.uniform(_MIN_SMOOTHING, _MAX_SMOOTHING) if is_smoothed else 0.0
        self._rounds += 1
        self._descents = min(2 * self._descents, self._most_descents)
        shares = random.permutation(np.geomspace(_SHORTEST_START, _LONGEST_START, len(points)))
        step, direction = np.outer(shares, upper - lower), np.zeros_like(points)
        least, best = np.inf, points[0]
        for span in np.linspace(smoothing, 0, _STEPS):
            margins, gradient = self._margins_and_gradient(points, self._margins[targets], span)
            if margins.min() < least:
                least, best = margins.min(), points[margins.argmin()]
            elif least <= 0:
                break
            size = np.abs(gradient).sum(axis=1, keepdims=True)
            direction = _MOMENTUM * direction + gradient / np.maximum(size, 1e-300)
            points = np.clip(points - step * np.sign(direction), lower, upper)
            step *= _DECAY
        return best if least <= 0 else None

    def _best_samples(
        self, lower: Vector, upper: Vector, random: np.random.Generator
    ) -> tuple[Matrix, Indices]:
        """Starting points, and the alternative that each targets at."""
        # In many dimensions all samples are much alike.
        each = max(_SAMPLES_A_DESCENT * 8 // max(len(lower), 8), 1)
        shape = (self._descents * each, len(lower))
        # Stretching puts some coordinates on the faces, where extremes tend to lie.
        stretch = random.uniform(1, 2, (shape[0], 1))
        samples = (lower + upper + stretch * random.uniform(-1, 1, shape) * (upper - lower)) / 2
        samples = samples.clip(lower, upper)
        margins = self._largest_margins(samples)
        # Half of the descents add_term at the nearest alternatives, and the rest at any.
        targets = np.resize(margins.min(axis=0).argsort(), self._descents)
        targets[1::2] = random.integers(len(self._margins), size=self._descents // 2)
        groups = np.arange(shape[0]).reshape(self._descents, each)
        best = margins[groups, targets[:, None]].argmin(axis=1)
        return samples[groups[:, 0] + best], targets

    def _largest_margins(self, points: Matrix) -> Matrix:
        """For each point and alternative."""
        return np.asarray(self._network.evaluate(points)[:, self._margins].max(axis=2))

    def _margins_and_gradient(
        self, points: Matrix, places: Indices, span: float
    ) -> tuple[Vector, Matrix]:
        """Each point's largest margin, and the gradient of those of its margins that are unmet."""
        layers = self._network.layers
        values, arguments = [points], []
        for layer in layers:
            arguments.append(layer.affine(values))
            values.append(layer.activation.evaluate(arguments[-1]))
        margins = np.take_along_axis(values[-1], places, axis=1)
        largest = margins.max(axis=1, keepdims=True)
        gradients = [np.zeros_like(value) for value in values]
        np.put_along_axis(gradients[-1], places, margins >= np.minimum(largest, 0), axis=1)
        for index in reversed(range(len(layers))):
            layer, gradient = layers[index], gradients[index + 1]
            if not layer.activation.is_identity:
                gradient *= _slopes(layer.activation, arguments[index], span)
            for source, matrix in layer.weights.items():
                gradients[source] += gradient @ matrix
        return largest[:, 0], gradients[0]


def _slopes(activation: Activation, arguments: Matrix, span: float) -> Matrix:
    """Over `span` times each neuron's spread, to either side of its argument."""
    if not span:
        return activation.derivative(arguments)
    reach = span * arguments.std(axis=0) + 1e-9 * np.abs(arguments) + 1e-100
    rise = activation.evaluate(arguments + reach) - activation.evaluate(arguments - reach)
    return np.asarray(rise / (2 * reach))


def _with_predicate(network: LayeredNetwork, predicate: Polytope) -> LayeredNetwork:
    """The network with one more margin for each row of the predicate."""
    if not len(predicate.bound):
        return network
    margins = network.output_size
    weights = {
        len(network.layers): np.eye(margins + len(predicate.bound), margins),
        0: np.vstack([np.zeros((margins, network.input_size)), predicate.matrix]),
    }
    last = Layer.exact(weights, np.concatenate([np.zeros(margins), -predicate.bound]))
    return replace(network, layers=(*network.layers, last))
