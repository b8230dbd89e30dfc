"""Activations, maxima and softmax."""

import math
from functools import partial, reduce

import numpy as np

from starverify.formats.onnx.node import Node, Operator, normalised_axis
from starverify.graph.building.builder import Constant, Signal, Tensor
from starverify.graph.building.tensors import (
    activated,
    added,
    broadcast,
    common_shape,
    divided,
    is_integer,
    multiplied,
    negated,
)
from starverify.graph.composites.composite import RowOperator, along_axis
from starverify.graph.composites.maximum import maximum
from starverify.graph.composites.softmax import LogSoftmax, Softmax
from starverify.graph.limits import ModelError
from starverify.graph.operators import piecewise_linear as activations
from starverify.graph.operators import smooth as curves
from starverify.graph.operators.activation import Activation


def _activate(node: Node, activation: Activation) -> Tensor:
    return activated(node.input(0), activation)


def _leaky_relu(node: Node) -> Tensor:
    return _activate(node, activations.leaky_relu(_finite(node, "alpha", 0.01)))


def _clip(node: Node) -> Tensor:
    if node.opset < 11:
        limits = node.real("min", -math.inf), node.real("max", math.inf)
        lower, upper = np.array(limits, node.element_type(0)).tolist()
    elif any(node.has_input(k) and not isinstance(node.input(k), np.ndarray) for k in (1, 2)):
        return _clip_to_tensors(node)
    else:
        lower, upper = _limit(node, 1, -math.inf), _limit(node, 2, math.inf)
    if not (lower < math.inf and upper > -math.inf):
        raise ModelError(f"it cannot clip to the range from {lower} to {upper}")
    return _activate(node, activations.clip(lower, upper))


def _clip_to_tensors(node: Node) -> Tensor:
    """The limits are computed, or were rounded when they were folded."""
    tensor = node.input(0)
    for index in filter(node.has_input, (1, 2)):
        if node.input(index).size != 1:
            raise ModelError(f"input {index + 1} must be a single float")
        tensor = _extreme(tensor, node.input(index).reshape(()), is_max=index == 1)
    return tensor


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
    rest = multiplied(_activate(node, activations.RELU), added(np.array(1.0), negated(slopes)))
    return added(multiplied(tensor, slopes), rest)


def _finite(node: Node, name: str, default: float) -> float:
    if not math.isfinite(value := node.real(name, default)):
        raise ModelError(f"{name} is NaN or infinite")
    return value


def _selu(node: Node) -> Tensor:
    value = _activate(node, curves.elu(_finite(node, "alpha", 1.67326319)))
    return multiplied(value, np.array(node.real("gamma", 1.05070102)))


def _celu(node: Node) -> Tensor:
    if (alpha := np.array(node.real("alpha", 1.0))) == 1:
        return _activate(node, curves.elu(1.0))
    if alpha < 0:
        raise ModelError("alpha must be positive")
    return multiplied(activated(divided(node.input(0), alpha), curves.elu(1.0)), alpha)


def _gelu(node: Node) -> Tensor:
    if node.word("approximate", ("none", "tanh")) == "none":
        return _activate(node, curves.GELU)
    return _with_float32_constants(node, curves.GELU_BY_TANH)


def _with_float32_constants(node: Node, activation: Activation) -> Tensor:
    """ONNX defines it by such constants, which move any value by less than the noise added here."""
    value = _activate(node, activation)
    if (kind := node.element_type(0)) != np.float64:
        return value
    return added(value, Constant((), kind, np.zeros(1), noise=2.0**-24))


def _swish(node: Node) -> Tensor:
    if (alpha := np.array(node.real("alpha", 1.0))) == 1:
        return _activate(node, curves.SILU)
    return divided(activated(multiplied(node.input(0), alpha), curves.SILU), alpha)


def _step(node: Node, step: Activation) -> Tensor:
    if isinstance(node.input(0), Signal):
        return _activate(node, step)
    constant = node.rounded_constant(0)
    return step.evaluate(constant).astype(constant.dtype)


def _hard_sigmoid(node: Node) -> Tensor:
    alpha, beta = np.array(node.real("alpha", 0.2)), np.array(node.real("beta", 0.5))
    return activated(added(multiplied(node.input(0), alpha), beta), activations.SATLIN)


def _extreme(left: Tensor, right: Tensor, is_max: bool) -> Tensor:
    shape = common_shape(left.shape, right.shape)
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        return np.asarray((np.maximum if is_max else np.minimum)(left, right))
    # With the constant on the left, the result needs only the new activation.
    if isinstance(left, Signal):
        left, right = right, left
    limit = _uniform_value(left)
    if limit is not None and (math.isfinite(limit) or (limit < 0) == is_max):
        clip = activations.clip(*((limit, math.inf) if is_max else (-math.inf, limit)))
        return broadcast(activated(right, clip), shape)
    return maximum(left, right) if is_max else negated(maximum(negated(left), negated(right)))


def _uniform_value(tensor: Tensor) -> float | None:
    """The float that all of the elements are exactly, if there is one."""
    if not (isinstance(tensor, np.ndarray) and tensor.size and tensor.dtype.kind == "f"):
        return None
    return float(tensor.flat[0]) if (tensor == tensor.flat[0]).all() else None


def _normalise(node: Node, operator: type[RowOperator]) -> Tensor:
    tensor = node.input(0)
    axis = normalised_axis(node.integer("axis", 1 if node.opset < 13 else -1), tensor.ndim)
    if node.mask is not None:
        from starverify.formats.onnx.operators.attention import masked_softmax

        if axis != tensor.ndim - 1:
            raise ModelError("with a mask of minus infinity, it must work along the last axis")
        return masked_softmax(tensor, node.mask)
    if node.opset >= 13:
        return along_axis(tensor, axis, operator(tensor.shape[axis]))
    # Older opsets take this axis and all that follow it as one.
    table = tensor.reshape((math.prod(tensor.shape[:axis]), math.prod(tensor.shape[axis:])))
    return operator(table.shape[1])(table).reshape(tensor.shape)


OPERATORS: dict[str, Operator] = {
    **{
        row.onnx_operator: partial(_step, step=row)
        if row.jumps
        else partial(_activate, activation=row)
        for row in curves.SMOOTH_ACTIVATIONS
        if row.onnx_operator
    },
    "Abs": _abs,
    "Celu": _celu,
    "Clip": _clip,
    "Elu": lambda node: _activate(node, curves.elu(_finite(node, "alpha", 1.0))),
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": partial(_with_float32_constants, activation=curves.HARD_SWISH),
    "LeakyRelu": _leaky_relu,
    "LogSoftmax": partial(_normalise, operator=LogSoftmax),
    "Max": lambda node: reduce(partial(_extreme, is_max=True), node.inputs()),
    "Min": lambda node: reduce(partial(_extreme, is_max=False), node.inputs()),
    "PRelu": _prelu,
    "Relu": partial(_activate, activation=activations.RELU),
    "Selu": _selu,
    "Softmax": partial(_normalise, operator=Softmax),
    "Swish": _swish,
}
