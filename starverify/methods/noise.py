"""Tighter errors for the approximate methods, in a network that has the rounding of a run.

A zonotope passes its error through absolute weights, so it grows severalfold at each layer. But the
error meets each activation as a fixed slope, so it can be back-substituted through signed weights.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, as_dense, rounding_error
from starverify.graph.layers import Layer
from starverify.sets.convex import Zonotope


class LayerNoise(NamedTuple):
    """A layer's error is `slope` times what its weights pass on, and at most `own` more."""

    slope: Vector
    own: Vector

    @classmethod
    def of_argument(cls, layer: Layer, values: Sequence[Zonotope], argument: Zonotope) -> Self:
        passed = sum(abs(matrix) @ values[source].error for source, matrix in layer.weights.items())
        # This also pays for the rounding of the coefficients that `tightened` computes.
        spare = rounding_error(argument.error, layer.fan_in + layer.width + 8)
        return cls(np.ones(layer.width), argument.error - passed + spare)

    def through(self, slope: Vector, argument: Zonotope, value: Zonotope) -> "LayerNoise":
        """After an activation that took `argument` to `value` along these slopes."""
        added = value.error - np.abs(slope) * argument.error
        own = np.abs(slope) * self.own + added
        return LayerNoise(slope, own + rounding_error(value.error + own, terms=4))


def tightened(
    argument: Zonotope, neurons: Indices, layers: Sequence[Layer], noises: Sequence[LayerNoise]
) -> Zonotope:
    """With lower errors for these neurons. `noises` go from the input to the argument's layer."""
    top = len(noises) - 1
    error = noises[top].own[neurons]
    coefficients: dict[int, Matrix] = {}
    for source, matrix in layers[top - 1].weights.items():
        coefficients[source] = as_dense(matrix[neurons])
    while coefficients:
        on_values = coefficients.pop(index := max(coefficients))
        error += np.abs(on_values) @ noises[index].own
        for source, matrix in layers[index - 1].weights.items() if index else ():
            passed = (on_values * noises[index].slope) @ matrix
            coefficients[source] = coefficients.get(source, 0) + passed
    error += rounding_error(error, sum(len(each.own) for each in noises))
    lowered = argument.error.copy()
    lowered[neurons] = np.minimum(lowered[neurons], error)
    return Zonotope(argument.center, argument.basis, lowered)
