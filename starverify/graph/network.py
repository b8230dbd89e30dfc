"""A user's network: its graph, the tensors at its ends, and the runtime that runs its file."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import Matrix, Vector, floats
from starverify.errors import ShapeError
from starverify.frozen import frozen
from starverify.graph.building.builder import GraphBuilder, Tensor
from starverify.graph.building.tensors import activated, dense
from starverify.graph.given_layers import checked_layers, named
from starverify.graph.graph import Graph
from starverify.graph.operators.activation import Activation


@frozen(eq=True)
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

    @property
    def name(self) -> str: ...

    @property
    def is_onnxruntime(self) -> bool:
        """Whether onnxruntime runs the file itself. A stand-in may round in another way."""

    @property
    def is_requantised(self) -> bool:
        """Whether the runtime's default options change a quantised model by more than rounding."""

    def runs(self, point: Vector) -> list[Vector]:
        """The flat output in each way of running the file. Each input is rounded to its own type.

        The runtime's default options come first, and each step as the file has it comes last.
        """

    def trace(self, point: Vector) -> Mapping[str, Vector]:
        """The tensors inside the last of `runs`, by the `origin` of the nodes that compute them."""


@frozen
class Network:
    """The flat input is the tensors of `inputs`, one after another and each in row-major order.

    The flat output is those of `outputs`. A network that no file holds may have neither.
    """

    graph: Graph
    runtime: Runtime | None = None
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    warnings: tuple[str, ...] = ()
    # The networks that this one runs side by side, if it was joined from several.
    parts: tuple["Network", ...] = ()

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
        builder = GraphBuilder(pairs[0][0].shape[1])
        tensor: Tensor = builder.input
        for (matrix, bias), activation in zip(pairs, kinds, strict=True):
            tensor = activated(dense(tensor, matrix, bias), activation)
        return cls(builder.finish(tensor), None, *flat_ports(builder.input.size, tensor.size))

    @property
    def input_size(self) -> int:
        return self.graph.input_size

    @property
    def output_size(self) -> int:
        return self.graph.output_size

    def evaluate(self, points: ArrayLike) -> Matrix:
        """The float64 output for one point, or for a point in each row."""
        if (points := floats(points)).shape[-1:] != (self.input_size,):
            raise ShapeError(f"a point has {self.input_size} inputs, but these are {points.shape}")
        return self.graph.evaluate(points)
