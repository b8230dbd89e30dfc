"""Arithmetic, element by element and with broadcasting."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.replaced_constants import with_replacement_noise
from starverify.graph.building.builder import Array, Signal, Tensor
from starverify.graph.building.tensors import (
    activated,
    added,
    broadcast,
    common_shape,
    divided,
    is_integer,
    multiplied,
    negated,
    square_root,
)
from starverify.graph.limits import ModelError
from starverify.graph.operators.smooth import EXP, LOG, RECIPROCAL, power

_LARGEST_EXPONENT = 64


def _binary(
    on_floats: Callable[[Tensor, Tensor], Tensor],
    on_integers: Callable[[Array, Array], Array],
    neutral: float,
) -> Operator:
    def operator(node: Node) -> Tensor:
        left, right = node.input(0), node.input(1)
        if is_integer(left) and is_integer(right):
            common_shape(left.shape, right.shape)
            return np.asarray(on_integers(node.constant(0), node.constant(1)))
        if isinstance(left, Signal) or isinstance(right, Signal):
            left, right = (with_replacement_noise(each, neutral) for each in (left, right))
        return on_floats(left, right)

    return operator


def _truncated_quotient(dividend: Array, divisor: Array) -> Array:
    if not divisor.all():
        raise ModelError("it divides by zero")
    return np.asarray((dividend - np.fmod(dividend, divisor)) // divisor)


def _sum(node: Node) -> Tensor:
    return reduce(added, node.inputs())


def times(left: Tensor, right: Tensor) -> Tensor:
    if not (isinstance(left, Signal) and isinstance(right, Signal)):
        return multiplied(left, right)
    from starverify.graph.composites.product import product

    return product(left, right)


def _over(dividend: Tensor, divisor: Tensor) -> Tensor:
    if not isinstance(divisor, Signal):
        return divided(dividend, divisor)
    from starverify.graph.composites.product import quotient

    return quotient(dividend, divisor)


def _inverse(tensor: Tensor) -> Tensor:
    is_signal = isinstance(tensor, Signal)
    return activated(tensor, RECIPROCAL) if is_signal else divided(np.array(1.0), tensor)


def _power(node: Node) -> Tensor:
    base, exponent = node.input(0), node.input(1)
    shape = common_shape(base.shape, exponent.shape)
    if isinstance(exponent, Signal):
        return activated(times(exponent, activated(base, LOG)), EXP)
    exponents = node.rounded_constant(1)
    if is_integer(base):
        return np.asarray(node.constant(0) ** exponents).astype(node.element_type(0))
    if len(distinct := np.unique(exponents)) != 1 or not abs(distinct[0]) <= _LARGEST_EXPONENT:
        raise ModelError(f"the exponent must be one number, of at most {_LARGEST_EXPONENT} in size")
    return broadcast(_raised(base, float(distinct[0])), shape)


def _raised(base: Tensor, exponent: float) -> Tensor:
    match exponent:
        case 0:
            return np.ones(base.shape, np.float32)
        case 0.5:
            return square_root(base)
        case 1:
            return base
        case 2:
            return times(base, base)
        case -1:
            return _inverse(base)
    return activated(base, power(exponent))


OPERATORS: dict[str, Operator] = {
    "Add": _binary(added, np.add, neutral=0),
    "Div": _binary(_over, _truncated_quotient, neutral=1),
    "Mean": lambda node: divided(_sum(node), np.array(float(len(node.inputs())))),
    "Mul": _binary(times, np.multiply, neutral=1),
    "Neg": lambda node: negated(node.input(0)),
    "Pow": _power,
    "Reciprocal": lambda node: _inverse(node.input(0)),
    "Sqrt": lambda node: square_root(node.input(0)),
    "Sub": _binary(lambda left, right: added(left, negated(right)), np.subtract, neutral=0),
    "Sum": _sum,
}
