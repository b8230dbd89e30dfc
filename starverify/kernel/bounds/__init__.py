"""The relaxations of activations, and CROWN."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.base import Activation, Layer, compile_layers, flat, layers
from starverify.kernel.bounds import crown, envelopes, neuron_bounds

# A line is named by a side of the graph's convex hull, -1 or 1, and a position in the range from
# 0 to 1: it has the hull's slope there. These two are special.
CHORD, FLAT = (0, 0.0), (0, -1.0)


class Band(NamedTuple):
    """For each neuron, `lower <= f(z) - slope * z <= upper`."""

    slope: Vector
    lower: Vector
    upper: Vector


class Relaxations:
    def __init__(self, activation: Activation) -> None:
        self._activation = layers.Activation(activation)

    def bands(self, lower: Vector, upper: Vector, *lines: tuple[int, float]) -> Matrix:
        """For each line, the three rows of the narrowest `Band` along it.

        That is infinite where f cannot be bounded.
        """
        if lower.shape != upper.shape:
            raise ValueError("each range needs two ends")
        found = envelopes.bands(self._activation, flat(lower), flat(upper), np.array(lines, float))
        return np.asarray(found.reshape(len(lines), 3, *lower.shape))


class Crown:
    """Linear bounds on a network's neurons, from given ranges of the neurons before them."""

    def __init__(self, network: Sequence[Layer], inputs: int) -> None:
        self._widths = [inputs, *(len(layer.bias) for layer in network)]
        self._crown = crown.Crown(neuron_bounds.NeuronBounds(compile_layers(network, inputs)))

    def lower_bounds(
        self, ranges: Sequence[tuple[Vector, Vector]], neurons: Indices, sign: float
    ) -> tuple[Matrix, Vector]:
        """A matrix and an offset with `sign * z[neurons] >= matrix @ inputs + offset`.

        `ranges` bound the inputs and then the pre-activations of some layers. z is the next one's.
        """
        ends = [np.stack(each, dtype=np.float64) for each in ranges]
        *known, width = self._widths[: len(ranges) + 1]
        if not ends or [each.shape for each in ends] != [(2, each) for each in known]:
            raise ValueError("the ranges do not fit the layers")
        found = self._crown.lower_bounds(ends, np.arange(width)[neurons], sign)
        return found[:, :-1], found[:, -1]
