"""Operators that close a layer."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from starverify.formats.lowering.layers import LayerStack
from starverify.formats.lowering.nonlinear import (
    activated,
    along_axis,
    log_softmax,
    maximum,
    softmax,
)
from starverify.formats.lowering.tensors import (
    Tensor,
    added,
    broadcast,
    common_shape,
    is_computed,
    is_integer,
    multiplied,
    negated,
)
from starverify.formats.onnx.node import Node, Operator, normalised_axis
from starverify.graph.limits import ModelError
from starverify.graph.operators import piecewise_linear as activations
from starverify.graph.operators import smooth as curves
from starverify.graph.operators.activation import Activation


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


def _abs(node: Node) -> Tensor:
    if is_integer(node.input(0)):
        return np.asarray(np.abs(node.constant(0)))
    return _activate(node, activations.ABS)


def _prelu(node: Node) -> Tensor:
    tensor, slopes = node.input(0), node.input(1)
    if common_shape(tensor.shape, slopes.shape) != tensor.shape:
        raise ModelError(f"slopes of shape {list(slopes.shape)} do not fit {list(tensor.shape)}")
    if (slope := _uniform_value(slopes)) is not None and math.isfinite(slope):
        return _activate(node, activations.leaky_relu(slope))
    return _blend(multiplied(tensor, slopes), slopes, _activate(node, activations.RELU))


def _selu(node: Node) -> Tensor:
    return multiplied(_elu(node, 1.67326319), np.array(node.real("gamma", 1.05070102)))


def _elu(node: Node, default_alpha: float = 1.0) -> Tensor:
    alpha = np.array(node.real("alpha", default_alpha))
    scaled = multiplied(added(_activate(node, curves.EXP), np.array(-1.0)), alpha)
    return scaled if alpha == 1 else _blend(scaled, alpha, _activate(node, activations.RELU))


def _blend(scaled: Tensor, slope: Tensor, positive_part: Tensor) -> Tensor:
    """Above zero, `scaled` is `slope * z`. Make it z there, and leave it alone below."""
    return added(scaled, multiplied(positive_part, added(np.array(1.0), negated(slope))))


def _hard_sigmoid(node: Node) -> Tensor:
    alpha, beta = np.array(node.real("alpha", 0.2)), np.array(node.real("beta", 0.5))
    return activated(node.layers, added(multiplied(node.input(0), alpha), beta), activations.SATLIN)


def _extreme(node: Node, is_max: bool) -> Tensor:
    def of_two(left: Tensor, right: Tensor) -> Tensor:
        shape = common_shape(left.shape, right.shape)
        if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
            return np.asarray((np.maximum if is_max else np.minimum)(left, right))
        # With the constant on the left, the result needs only the new layer.
        if is_computed(left):
            left, right = right, left
        limit = _uniform_value(left)
        if limit is not None and (math.isfinite(limit) or (limit < 0) == is_max):
            clip = activations.clip(*((limit, math.inf) if is_max else (-math.inf, limit)))
            return broadcast(activated(node.layers, right, clip), shape)
        if is_max:
            return maximum(node.layers, left, right)
        return negated(maximum(node.layers, negated(left), negated(right)))

    return reduce(of_two, node.inputs())


def _uniform_value(tensor: Tensor) -> float | None:
    """The float that all of the elements are exactly, if there is one."""
    if not (isinstance(tensor, np.ndarray) and tensor.size and tensor.dtype.kind == "f"):
        return None
    return float(tensor.flat[0]) if (tensor == tensor.flat[0]).all() else None


def _normalise(node: Node, function: Callable[[LayerStack, Tensor], Tensor]) -> Tensor:
    tensor = node.input(0)
    axis = normalised_axis(node.integer("axis", 1 if node.opset < 13 else -1), tensor.ndim)
    if node.opset >= 13:
        return along_axis(tensor, axis, partial(function, node.layers))
    # Older opsets take this axis and all that follow it as one.
    table = tensor.reshape((math.prod(tensor.shape[:axis]), math.prod(tensor.shape[axis:])))
    return function(node.layers, table).reshape(tensor.shape)


OPERATORS: dict[str, Operator] = {
    "Abs": _abs,
    "Clip": _clip,
    "Elu": _elu,
    "HardSigmoid": _hard_sigmoid,
    "LeakyRelu": _leaky_relu,
    "LogSoftmax": partial(_normalise, function=log_softmax),
    "Max": partial(_extreme, is_max=True),
    "Min": partial(_extreme, is_max=False),
    "PRelu": _prelu,
    "Relu": partial(_activate, activation=activations.RELU),
    "Selu": _selu,
    "Sigmoid": partial(_activate, activation=curves.SIGMOID),
    "Softmax": partial(_normalise, function=softmax),
    "Softplus": partial(_activate, activation=curves.SOFTPLUS),
    "Tanh": partial(_activate, activation=curves.TANH),
}
