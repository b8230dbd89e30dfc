"""Bound the difference between two networks of one shape, layer by layer.

With a and a + d for the values of a layer in the two, the next pre-activations differ by
`W' d + (W' - W) a + (b' - b)`. An activation multiplies that by a slope between its least and its
greatest on the neuron's range. So an unstable neuron costs a share of the difference, and not of
its range. The idea is that of Paulsen, Wang and Wang, "ReluDiff: Differential Verification of Deep
Neural Networks".
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, rounding_error
from starverify.frozen import frozen
from starverify.graph.layers import Layer, LayeredNetwork
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.slopes import slopes_between
from starverify.verification.refining.boxes import Bounded, BoxBounder


def subtracted(first: LayeredNetwork, second: LayeredNetwork) -> LayeredNetwork:
    """The first's layers, the second's, and the second's output less the first's."""
    shift, one = len(first.layers), np.eye(first.output_size)
    moved = [
        replace(layer, weights={s and s + shift: each for s, each in layer.weights.items()})
        for layer in second.layers
    ]
    last = Layer.exact({shift: -one, shift + len(moved): one}, np.zeros(len(one)))
    return LayeredNetwork(first.input_size, (*first.layers, *moved, last))


def have_one_shape(first: LayeredNetwork, second: LayeredNetwork) -> bool:
    """Whether they differ only in the numbers of dense layers, and have bounded slopes."""
    return first.widths == second.widths and all(
        one.activation == other.activation
        and one.activation.lipschitz < np.inf
        and not one.activation.is_partial
        and one.weights.keys() == other.weights.keys()
        and all(isinstance(w, np.ndarray) for w in (*one.weights.values(), *other.weights.values()))
        for one, other in zip(first.layers, second.layers, strict=True)
    )


class _Relaxed(NamedTuple):
    """One layer in each box. Its value is within `radius` of `slope * z + center`, and its
    difference within `spread` of `gain` times that of z. `noise` bounds the error of either sum."""

    slope: Matrix
    center: Matrix
    radius: Matrix
    gain: Matrix
    spread: Matrix
    noise: Matrix
    joint_noise: Matrix


@frozen
class LayerwiseDifference:
    """Lower bounds on the outputs of `subtracted(first, second)`, from its neurons' ranges."""

    first: LayeredNetwork
    second: LayeredNetwork

    def __call__(self, bounder: BoxBounder, bounded: Bounded) -> Matrix:
        depth, terms = len(self.first.layers), 4 * sum(self.first.widths)
        sizes = [bounded.boxes.magnitude], [bounded.boxes.magnitude]
        relaxed: list[_Relaxed] = []
        for k, pair in enumerate(zip(self.first.layers, self.second.layers, strict=True), start=1):
            ranges = bounder.ranges(bounded, k), bounder.ranges(bounded, k + depth)
            either = list(map(np.add, *sizes))
            # This pays for every float64 product and sum that the neuron is part of.
            rounding = rounding_error(4 * (_size(pair[0], either) + _size(pair[1], either)), terms)
            own, other = (_noise(*each) + rounding for each in zip(pair, sizes, strict=True))
            activation, (lower, upper) = pair[0].activation, ranges[0]
            slope, least, most = activation.band(lower, upper)
            largest = ranges[0].magnitude + ranges[1].magnitude
            slack = rounding_error(activation.lipschitz * largest + abs(least) + abs(most), terms)
            flattest, steepest = slopes_between(activation, *ranges)
            band = slope, (least + most) / 2, (most - least) / 2 + slack
            layer = _Relaxed(*band, (flattest + steepest) / 2, slack.copy(), own, own + other)
            relaxed.append(layer)
            # Only the neurons with more than one slope need a bound on their difference.
            if count := int((flattest < steepest).sum(axis=1).max()):
                rows = np.argsort(flattest - steepest, axis=1)[:, :count]
                places = np.arange(len(rows))[:, None], rows
                gaps = self._bound(relaxed, bounded.boxes, rows).magnitude
                layer.spread[places] += (steepest - flattest)[places] / 2 * gaps
            for size, each in zip(sizes, ranges, strict=True):
                size.append(activation.interval(each).magnitude)
        outputs = np.tile(np.arange(self.first.output_size), (len(bounded.least), 1))
        return self._bound(relaxed, bounded.boxes, outputs).lower

    def _bound(self, relaxed: Sequence[_Relaxed], boxes: Interval, rows: Indices) -> Interval:
        """The differences of these pre-activations of the last relaxed layer, in each box."""
        top, center, radius = len(relaxed), np.zeros(rows.shape), np.zeros(rows.shape)
        on_values, on_differences = [
            [np.zeros((*rows.shape, width)) for width in self.first.widths[: top + 1]] for _ in "ad"
        ]
        np.put_along_axis(on_differences[top], rows[..., None], 1, axis=2)
        for k in range(top, 0, -1):
            one, other, layer = self.first.layers[k - 1], self.second.layers[k - 1], relaxed[k - 1]
            on_value, on_difference = on_values[k], on_differences[k]
            if k < top:
                center += _dot(on_value, layer.center)
                radius += _dot(abs(on_value), layer.radius) + _dot(abs(on_difference), layer.spread)
                on_value *= layer.slope[:, None]
                on_difference *= layer.gain[:, None]
            center += on_value @ one.bias + on_difference @ (other.bias - one.bias)
            radius += _dot(abs(on_value), layer.noise) + _dot(abs(on_difference), layer.joint_noise)
            for source, weights in one.weights.items():
                changed = other.weights[source]
                on_values[source] += on_value @ weights + on_difference @ (changed - weights)
                on_differences[source] += on_difference @ changed
        center += _dot(on_values[0], (boxes.lower + boxes.upper) / 2)
        radius += _dot(abs(on_values[0]), (boxes.upper - boxes.lower) / 2)
        radius += rounding_error(radius + abs(center), 8 * sum(self.first.widths))
        return Interval(center - radius, center + radius)


def _dot(factors: Matrix, values: Matrix) -> Matrix:
    return (factors @ values[..., None])[..., 0]


def _size(layer: Layer, sizes: Sequence[Matrix]) -> Matrix:
    """The sum of the absolute values of each neuron's terms."""
    return sum((sizes[s] @ abs(weights).T for s, weights in layer.weights.items()), abs(layer.bias))


def _noise(layer: Layer, sizes: Sequence[Matrix]) -> Matrix:
    largest = np.max([sizes[s].max(axis=1, keepdims=True) for s in (*layer.weights, 0)], axis=0)
    error = layer.weight_error * largest + layer.bias_error
    return np.asarray(layer.relative_error * _size(layer, sizes) + error)
