"""Operators that close a layer."""

import math

from starverify.formats.lowering.limits import ModelError
from starverify.formats.lowering.nonlinear import activated
from starverify.formats.lowering.tensors import Tensor
from starverify.formats.onnx.node import Node, Operator
from starverify.model import activations, curves
from starverify.model.activations import Activation


def _activate(node: Node, activation: Activation) -> Tensor:
    return activated(node.layers, node.input(0), activation)


def _leaky_relu(node: Node) -> Tensor:
    slope = node.real("alpha", 0.01)
    if not math.isfinite(slope):
        raise ModelError("alpha is NaN or infinite")
    return _activate(node, activations.leaky_relu(slope))


def _clip(node: Node) -> Tensor:
    if node.opset < 11:
        lower, upper = node.real("min", -math.inf), node.real("max", math.inf)
    else:
        lower, upper = _limit(node, 1, -math.inf), _limit(node, 2, math.inf)
    if not (lower < math.inf and upper > -math.inf):
        raise ModelError(f"it cannot clip to the range from {lower} to {upper}")
    return _activate(node, activations.clip(lower, upper))


def _limit(node: Node, index: int, default: float) -> float:
    if not node.has_input(index):
        return default
    limit = node.constant(index)
    if limit.size != 1 or limit.dtype.kind != "f":
        raise ModelError(f"input {index + 1} must be a single float")
    return float(limit.item())


OPERATORS: dict[str, Operator] = {
    "Clip": _clip,
    "LeakyRelu": _leaky_relu,
    "Relu": lambda node: _activate(node, activations.RELU),
    "Sigmoid": lambda node: _activate(node, curves.SIGMOID),
    "Tanh": lambda node: _activate(node, curves.TANH),
}
