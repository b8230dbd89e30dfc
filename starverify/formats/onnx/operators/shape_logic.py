"""The arithmetic and logic that exporters write around shapes. All of it is exact."""

from collections.abc import Callable

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.graph.building.builder import Array, Tensor
from starverify.graph.building.tensors import (
    broadcast,
    common_shape,
    concatenated,
    positions,
    rearranged,
)
from starverify.graph.limits import ModelError, checked_width


def _unary(function: Callable[[Array], Array]) -> Operator:
    return lambda node: np.asarray(function(node.rounded_constant(0)))


def _binary(function: Callable[[Array, Array], Array]) -> Operator:
    def operator(node: Node) -> Tensor:
        left, right = node.rounded_constant(0), node.rounded_constant(1)
        common_shape(left.shape, right.shape)
        return np.asarray(function(left, right))

    return operator


def _mod(node: Node) -> Tensor:
    dividend, divisor = node.indices(0), node.indices(1)
    common_shape(dividend.shape, divisor.shape)
    if not divisor.all():
        raise ModelError("it divides by zero")
    return np.asarray((np.fmod if node.integer("fmod", 0) else np.mod)(dividend, divisor))


def _range(node: Node) -> Tensor:
    node.ignore("stash_type")  # It concerns 16-bit floats.
    start, end, step = (node.indices(index).item() for index in range(3))
    if not step:
        raise ModelError("the step is zero")
    checked_width((max((end - start) // step, 0),))
    return np.arange(start, end, step, dtype=node.element_type(0))


def _where(node: Node) -> Tensor:
    condition, chosen, other = node.constant(0), node.input(1), node.input(2)
    shape = common_shape(condition.shape, common_shape(chosen.shape, other.shape))
    size = checked_width(shape)
    both = concatenated([broadcast(part, shape).reshape((size,)) for part in (chosen, other)], 0)
    origins = positions(shape) + np.where(condition, 0, size)
    return rearranged(both, lambda array: array[origins])


OPERATORS: dict[str, Operator] = {
    "And": _binary(np.logical_and),
    "Ceil": _unary(np.ceil),
    "Equal": _binary(np.equal),
    "Floor": _unary(np.floor),
    "Greater": _binary(np.greater),
    "Less": _binary(np.less),
    "Mod": _mod,
    "Not": _unary(np.logical_not),
    "Or": _binary(np.logical_or),
    "Range": _range,
    "Size": lambda node: np.array(node.input(0).size, np.int64),
    "Where": _where,
}
