"""The one form that every network is lowered to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import DenseOrSparse, Matrix, Vector, floats
from starverify.errors import ShapeError
from starverify.graph.given_layers import checked_layers, named
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.piecewise_linear import IDENTITY


@dataclass(frozen=True, eq=False)
class Layer:
    """`activation(sum(weights[s] @ values[s] for s in weights) + bias)`.

    `values[0]` is the network's input and `values[k]` the output of its k-th layer.

    Merging a file's operators into one map can round. The true argument of neuron i's activation
    is then within `weight_error[i] * v + bias_error[i]` of the one above, where v is the largest
    absolute value in the layer's sources. Both errors are zero where the merge was exact.
    """

    weights: Mapping[int, DenseOrSparse]
    bias: Vector
    activation: Activation
    weight_error: Vector
    bias_error: Vector
    # That of the file's tensor, if there was one. Only reports use it.
    shape: tuple[int, ...] = ()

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
        return not (self.weight_error.any() or self.bias_error.any())

    @property
    def fan_in(self) -> int:
        return sum(matrix.shape[1] for matrix in self.weights.values())

    def affine(self, values: Sequence[Matrix]) -> Matrix:
        """The activation's argument, where each of `values` is a point or has a point a row."""
        total = np.broadcast_to(self.bias, (*values[0].shape[:-1], self.width))
        for source, matrix in self.weights.items():
            total = total + values[source] @ matrix.T
        return total


@dataclass(frozen=True)
class Port:
    """One of a file's input or output tensors."""

    name: str
    shape: tuple[int, ...]
    element_type: np.dtype[Any]

    @property
    def size(self) -> int:
        return prod(self.shape)


def flat_ports(input_size: int, output_size: int) -> tuple[tuple[Port], tuple[Port]]:
    """The inputs and the outputs of a network that has no tensors of its own."""
    kind = np.dtype(np.float64)
    return (Port("input", (input_size,), kind),), (Port("output", (output_size,), kind),)


class Runtime(Protocol):
    """The user's own file, as the program that deploys it would run it."""

    @property
    def input_type(self) -> np.dtype[Any]:
        """The narrowest of the inputs' types."""

    def run(self, point: Vector) -> Vector:
        """The flat output for a flat input, which `input_type` represents exactly."""


@dataclass(frozen=True, eq=False)
class Network:
    """Layers in the order of evaluation. The last one's output is the network's.

    The flat input is the tensors of `inputs`, one after another and each in row-major order, and
    the flat output is those of `outputs`. A network that no file holds may have neither.
    """

    input_size: int
    layers: tuple[Layer, ...]
    runtime: Runtime | None = None
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    warnings: tuple[str, ...] = ()
    # The networks that this one runs side by side, if it was joined from several.
    parts: tuple["Network", ...] = ()

    def __post_init__(self) -> None:
        if not self.layers:
            raise ValueError("a network needs a layer")
        widths = self.widths
        for index, layer in enumerate(self.layers):
            for source, matrix in layer.weights.items():
                if not 0 <= source <= index or matrix.shape[1] != widths[source]:
                    raise ValueError(f"layer {index + 1} does not fit its source {source}")

    @classmethod
    def from_arrays(
        cls,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        activation: Activation | str = "relu",
        output_activation: Activation | str = "identity",
    ) -> Self:
        """A fully connected network. A matrix has a row for each neuron, as in PyTorch.

        >>> distance = Network.from_arrays([[[1], [-1]], [[1, 1]]], [[0, 0], [0]])
        >>> distance.evaluate(np.array([-3.0]))
        array([3.])
        """
        pairs = checked_layers(weights, biases)
        kinds = [named(activation)] * (len(pairs) - 1) + [named(output_activation)]
        layers = tuple(
            Layer.exact({source: matrix}, bias, kinds[source])
            for source, (matrix, bias) in enumerate(pairs)
        )
        size = pairs[0][0].shape[1]
        return cls(size, layers, None, *flat_ports(size, layers[-1].width))

    @property
    def widths(self) -> list[int]:
        """The size of the input, and then of each layer."""
        return [self.input_size, *(layer.width for layer in self.layers)]

    @property
    def output_size(self) -> int:
        return self.layers[-1].width

    def evaluate(self, points: ArrayLike) -> Matrix:
        """The float64 output for one point, or for a point a row."""
        values = [floats(points)]
        if values[0].shape[-1:] != (self.input_size,):
            raise ShapeError(
                f"a point has {self.input_size} inputs, but these are {values[0].shape}"
            )
        for layer in self.layers:
            values.append(layer.activation.evaluate(layer.affine(values)))
        return values[-1]
