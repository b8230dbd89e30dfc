"""The form that the small-network kernels take: explicit matrices, and an activation after each."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from starverify.arithmetic import DenseOrSparse, Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.linear import Summation
from starverify.graph.operators.piecewise_linear import IDENTITY


@frozen
class Layer:
    """`activation(sum(weights[s] @ values[s] for s in weights) + bias)`.

    `values[0]` is the network's input and `values[k]` the output of its k-th layer.

    Merging a file's operators into one map can round, and so does a run. The true argument of
    neuron i's activation is within `relative_error * s + weight_error[i] * v + bias_error[i]` of
    the one above. There s is the sum of its products' absolute values, and v the largest absolute
    value in the layer's sources. With a `summation`, that pays for adding up all the products of
    one source, so each value that is zero there saves a roundoff.
    """

    weights: Mapping[int, DenseOrSparse]
    bias: Vector
    activation: Activation
    weight_error: Vector
    bias_error: Vector
    relative_error: float = 0.0
    summation: Summation | None = None

    def __post_init__(self) -> None:
        heights = {matrix.shape[0] for matrix in self.weights.values()}
        if heights | {len(self.weight_error), len(self.bias_error)} != {self.width}:
            raise ValueError("weights, bias and errors must have one row for each neuron")

    @classmethod
    def exact(
        cls, weights: Mapping[int, DenseOrSparse], bias: Vector, activation: Activation = IDENTITY
    ) -> Self:
        return cls(weights, bias, activation, np.zeros(len(bias)), np.zeros(len(bias)))

    @property
    def width(self) -> int:
        return len(self.bias)

    @property
    def is_exact(self) -> bool:
        return not (self.relative_error or self.weight_error.any() or self.bias_error.any())

    @property
    def fan_in(self) -> int:
        return sum(matrix.shape[1] for matrix in self.weights.values())

    def affine(self, values: Sequence[Matrix]) -> Matrix:
        """The activation's argument, where each of `values` is a point or has a point a row."""
        total = np.broadcast_to(self.bias, (*values[0].shape[:-1], self.width))
        for source, matrix in self.weights.items():
            total = total + values[source] @ matrix.T
        return total


@frozen
class LayeredNetwork:
    """Layers in the order of evaluation. The last one's output is the network's."""

    input_size: int
    layers: tuple[Layer, ...]

    @property
    def widths(self) -> list[int]:
        """The size of the input, and then of each layer."""
        return [self.input_size, *(layer.width for layer in self.layers)]

    @property
    def output_size(self) -> int:
        return self.layers[-1].width

    def evaluate(self, points: Matrix) -> Matrix:
        """The float64 output for one point, or for a point in each row."""
        values = [points]
        for layer in self.layers:
            values.append(layer.activation.evaluate(layer.affine(values)))
        return values[-1]
