"""Arithmetic, element by element and with broadcasting."""

from collections.abc import Callable

import numpy as np

from starverify.formats.onnx import rounding
from starverify.formats.onnx.affine import Affine
from starverify.formats.onnx.limits import ModelError
from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.tensors import (
    Array,
    Tensor,
    added,
    as_affine,
    common_shape,
    folded,
    is_computed,
    is_integer,
    multiplied,
)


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


def _negated(tensor: Tensor) -> Tensor:
    if isinstance(tensor, np.ndarray) and tensor.dtype.kind in "if":
        return np.asarray(-tensor)
    return multiplied(tensor, np.array(-1.0))


def _divided(dividend: Tensor, divisor: Tensor) -> Tensor:
    if is_computed(divisor):
        raise ModelError("it divides by a tensor that depends on the input")
    constant = as_affine(divisor)
    if (np.abs(constant.bias) <= 2 * constant.bias_error).any():
        nearly = ", or by a value within rounding of it" if constant.bias_error.any() else ""
        raise ModelError(f"it divides by zero{nearly}")
    factors, error = rounding.reciprocal(constant.bias, constant.bias_error)
    return multiplied(dividend, folded(Affine.constant(constant.shape, factors, error)))


def _truncated_quotient(dividend: Array, divisor: Array) -> Array:
    if not divisor.all():
        raise ModelError("it divides by zero")
    return np.asarray((dividend - np.fmod(dividend, divisor)) // divisor)


OPERATORS: dict[str, Operator] = {
    "Add": _binary(added, np.add),
    "Div": _binary(_divided, _truncated_quotient),
    "Mul": _binary(multiplied, np.multiply),
    "Neg": lambda node: _negated(node.input(0)),
    "Sub": _binary(lambda left, right: added(left, _negated(right)), np.subtract),
}
