"""Arithmetic, element by element and with broadcasting."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.graph.building.builder import Array, Tensor
from starverify.graph.building.tensors import (
    added,
    common_shape,
    divided,
    is_integer,
    multiplied,
    negated,
    square_root,
)
from starverify.graph.limits import ModelError


def _binary(
    on_floats: Callable[[Tensor, Tensor], Tensor], on_integers: Callable[[Array, Array], Array]
) -> Operator:
    def operator(node: Node) -> Tensor:
        left, right = node.input(0), node.input(1)
        if is_integer(left) and is_integer(right):
            common_shape(left.shape, right.shape)
            return np.asarray(on_integers(node.constant(0), node.constant(1)))
        return on_floats(left, right)

    return operator


def _truncated_quotient(dividend: Array, divisor: Array) -> Array:
    if not divisor.all():
        raise ModelError("it divides by zero")
    return np.asarray((dividend - np.fmod(dividend, divisor)) // divisor)


def _sum(node: Node) -> Tensor:
    return reduce(added, node.inputs())


def _power(node: Node) -> Tensor:
    base, exponent = node.input(0), node.rounded_constant(1)
    if exponent.size != 1 or exponent.ndim > base.ndim or exponent.item() not in (-1, 0.5, 1, 2):
        raise ModelError("the exponent must be one of the numbers -1, 0.5, 1 and 2")
    if exponent.item() == 2:
        return multiplied(base, base)
    if exponent.item() == -1:
        return divided(np.array(1.0), base)
    return base if exponent.item() == 1 else square_root(base)


OPERATORS: dict[str, Operator] = {
    "Add": _binary(added, np.add),
    "Div": _binary(divided, _truncated_quotient),
    "Mean": lambda node: divided(_sum(node), np.array(float(len(node.inputs())))),
    "Mul": _binary(multiplied, np.multiply),
    "Neg": lambda node: negated(node.input(0)),
    "Pow": _power,
    "Reciprocal": lambda node: divided(np.array(1.0), node.input(0)),
    "Sqrt": lambda node: square_root(node.input(0)),
    "Sub": _binary(lambda left, right: added(left, negated(right)), np.subtract),
    "Sum": _sum,
}
