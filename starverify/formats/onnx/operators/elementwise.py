"""Arithmetic, element by element and with broadcasting."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.replaced_constants import with_replacement_noise
from starverify.graph.building.builder import Array, Constant, Signal, Tensor
from starverify.graph.building.tensors import (
    activated,
    added,
    broadcast,
    cast,
    common_shape,
    concatenated,
    divided,
    filled,
    is_integer,
    multiplied,
    negated,
    rearranged,
    square_root,
)
from starverify.graph.limits import ModelError
from starverify.graph.operators.smooth import EXP, LOG, RECIPROCAL, power

_LARGEST_EXPONENT = 64
# Each of so many different exponents gets a curve of its own.
_MOST_EXPONENTS = 16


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
    if isinstance(dividend, np.ndarray) and isinstance(divisor, np.ndarray):
        common_shape(dividend.shape, divisor.shape)
        result = np.asarray(dividend / divisor)
        # A product of two float32 numbers is a float64, so that this test does not round.
        is_exact = result.itemsize <= 4 and (result.astype(np.float64) * divisor == dividend).all()
        if is_exact and all(map(_is_normal, (dividend, divisor, result))):
            return result
    if not isinstance(divisor, Signal):
        return divided(dividend, divisor)
    from starverify.graph.composites.product import quotient

    return quotient(dividend, divisor)


def _is_normal(array: Array) -> bool:
    """Whether it holds floats that are finite, and that no runtime flushes."""
    if array.dtype.kind != "f":
        return False
    is_large = np.abs(array) >= np.finfo(array.dtype).smallest_normal
    return bool((np.isfinite(array) & (is_large | (array == 0))).all())


def _inverse(tensor: Tensor) -> Tensor:
    is_signal = isinstance(tensor, Signal)
    return activated(tensor, RECIPROCAL) if is_signal else divided(np.array(1.0), tensor)


def _power(node: Node) -> Tensor:
    base, exponent = node.input(0), node.input(1)
    shape, kind = common_shape(base.shape, exponent.shape), node.element_type(0)
    if is_integer(base):
        return np.asarray(node.constant(0) ** node.rounded_constant(1)).astype(kind)
    if isinstance(exponent, Signal):
        return _by_logarithm(base, cast(exponent, kind))
    if isinstance(exponent, Constant):
        # The real function and a run have different exponents, and only this form covers both.
        return _by_logarithm(base, exponent)
    if not (np.abs(distinct := np.unique(exponent).astype(np.float64)) <= _LARGEST_EXPONENT).all():
        raise ModelError(f"an exponent may be at most {_LARGEST_EXPONENT} in size")
    if len(distinct) == 1:
        return broadcast(_raised(base, float(distinct[0]), kind), shape)
    if len(distinct) > _MOST_EXPONENTS:
        return _by_logarithm(base, exponent.astype(np.float64))
    whole, parts = broadcast(base, shape), []
    groups = [np.flatnonzero(np.broadcast_to(exponent, shape) == each) for each in distinct]
    for each, places in zip(distinct.tolist(), groups, strict=True):
        parts.append(_raised(rearranged(whole, partial(np.take, indices=places)), each, kind))
    order = np.argsort(np.concatenate(groups)).reshape(shape)
    return rearranged(concatenated(parts, 0), partial(np.take, indices=order))


def _by_logarithm(base: Tensor, exponent: Tensor) -> Tensor:
    return activated(times(activated(base, LOG), exponent), EXP)


def _raised(base: Tensor, exponent: float, kind: np.dtype[Any]) -> Tensor:
    match exponent:
        case 0:
            return filled(base, np.ones((), kind))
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
