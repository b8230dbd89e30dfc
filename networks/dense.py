"""Dense networks in numpy: their gradients, and their ONNX files."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array: TypeAlias = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Activation:
    """The identity from `lower` to `upper`, and lines of slope `leak` outside."""

    lower: float
    upper: float = inf
    leak: float = 0.0

    def __call__(self, arguments: Array) -> Array:
        clipped = np.clip(arguments, self.lower, self.upper)
        return clipped + self.leak * (arguments - clipped)

    def slopes(self, values: Array) -> Array:
        is_inside = (self.lower < values) & (values < self.upper)
        return np.where(is_inside, 1, self.leak).astype(values.dtype)


IDENTITY = Activation(-inf)
RELU = Activation(0.0)
LEAKY_RELU = Activation(0.0, leak=0.01)
SATLIN = Activation(0.0, 1.0)
SATLINS = Activation(-1.0, 1.0)


class Dense(NamedTuple):
    weights: Array
    bias: Array
    activation: Activation = IDENTITY


def forward(layers: Sequence[Dense], inputs: Array) -> list[Array]:
    """The inputs, a point a row, and then each layer's values."""
    values = [inputs]
    for weights, bias, activation in layers:
        values.append(activation(values[-1] @ weights + bias))
    return values


def parameters_of(layers: Sequence[Dense]) -> list[Array]:
    return [array for layer in layers for array in (layer.weights, layer.bias)]


def backward(layers: Sequence[Dense], values: Sequence[Array], error: Array) -> list[Array]:
    """A loss's gradient for each of `parameters_of`, from its gradient for the outputs."""
    gradients: list[Array] = []
    for index, layer in reversed(list(enumerate(layers))):
        error = error * layer.activation.slopes(values[index + 1])
        gradients[:0] = values[index].T @ error, error.sum(axis=0)
        if index:
            error = error @ layer.weights.T
    return gradients


def to_onnx(layers: Sequence[Dense], name: str, first: str, last: str) -> onnx.ModelProto:
    """A float32 model, whose input is called `first` and whose output is called `last`."""
    nodes, constants, source = [], {}, first
    for number, (weights, bias, activation) in enumerate(layers, start=1):
        affine = {f"weights_{number}": weights, f"bias_{number}": bias}
        constants |= affine
        nodes.append(helper.make_node("Gemm", [source, *affine], [f"affine_{number}"]))
        if activation != IDENTITY:
            operator, attributes, limits = _operator(activation, number)
            constants |= limits
            inputs, output = [f"affine_{number}", *limits], f"{operator.lower()}_{number}"
            nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        source = nodes[-1].output[0]
    nodes[-1].output[0] = last
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info(first, TensorProto.FLOAT, [1, len(layers[0].weights)])],
        [helper.make_tensor_value_info(last, TensorProto.FLOAT, [1, len(layers[-1].bias)])],
        [numpy_helper.from_array(np.array(x, np.float32), key) for key, x in constants.items()],
    )
    # Old versions, so that old runtimes and other verifiers read the file too.
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])


def _operator(activation: Activation, number: int) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """An ONNX operator, its attributes and its constant inputs."""
    if activation == RELU:
        return "Relu", {}, {}
    if activation.leak:
        return "LeakyRelu", {"alpha": activation.leak}, {}
    return "Clip", {}, {f"lower_{number}": activation.lower, f"upper_{number}": activation.upper}
