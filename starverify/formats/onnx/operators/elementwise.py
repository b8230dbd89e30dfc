"""Arithmetic, element by element and with broadcasting."""

from collections.abc import Callable

import numpy as np

from starverify.formats.lowering.limits import ModelError
from starverify.formats.lowering.tensors import (
    Array,
    Tensor,
    added,
    common_shape,
    divided,
    is_integer,
    multiplied,
    negated,
)
from starverify.formats.onnx.node import Node, Operator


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


OPERATORS: dict[str, Operator] = {
    "Add": _binary(added, np.add),
    "Div": _binary(divided, _truncated_quotient),
    "Mul": _binary(multiplied, np.multiply),
    "Neg": lambda node: negated(node.input(0)),
    "Sub": _binary(lambda left, right: added(left, negated(right)), np.subtract),
}
