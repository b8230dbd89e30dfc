"""The primitives that operators are written in. Each folds constants as it goes.

A tensor is an array if it is a constant that is known exactly, and otherwise an `Affine`.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, pairwise, starmap
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from starverify.formats.lowering import rounding
from starverify.formats.lowering.affine import Affine
from starverify.formats.lowering.maps import Map, Selection, entries
from starverify.graph.limits import ModelError, Shape, checked_size, checked_width

Array: TypeAlias = NDArray[Any]
Tensor: TypeAlias = Array | Affine


def is_computed(tensor: Tensor) -> bool:
    """Whether it depends on the network's input."""
    return isinstance(tensor, Affine) and bool(tensor.weights)


def is_integer(tensor: Tensor) -> bool:
    return isinstance(tensor, np.ndarray) and tensor.dtype.kind in "iu"


def numbers_in(tensor: Tensor) -> int:
    """How many it holds in memory."""
    if isinstance(tensor, np.ndarray):
        return tensor.size
    return 3 * tensor.size + sum(entries(linear).size for linear in tensor.weights.values())


def as_affine(tensor: Tensor) -> Affine:
    if isinstance(tensor, Affine):
        return tensor
    checked_width(tensor.shape)
    return Affine.constant(tensor.shape, _checked_weights(tensor).astype(np.float64).ravel())


def folded(tensor: Affine) -> Tensor:
    if tensor.weights or tensor.bias_error.any():
        return tensor
    return tensor.bias.reshape(tensor.shape)


def rearranged(tensor: Tensor, rearrange: Callable[[Array], Array]) -> Tensor:
    """Apply a numpy function that only moves, drops or repeats elements."""
    if isinstance(tensor, np.ndarray):
        return np.asarray(rearrange(tensor))
    origins = np.asarray(rearrange(positions(tensor.shape)))
    checked_width(origins.shape)
    selection = Selection(origins.ravel(), np.ones(origins.size), tensor.size)
    return folded(tensor.mapped(selection, origins.shape))


def positions(shape: Shape) -> NDArray[np.intp]:
    """Each element's index in the flat tensor."""
    return np.arange(checked_width(shape)).reshape(shape)


def common_shape(left: Shape, right: Shape) -> Shape:
    if left == right:
        return left
    try:
        shape = np.broadcast_shapes(left, right)
    except (ValueError, RuntimeError):
        raise ModelError(f"the shapes {list(left)} and {list(right)} do not broadcast") from None
    checked_size(shape)
    return shape


def broadcast(tensor: Tensor, shape: Shape) -> Tensor:
    if tensor.size == math.prod(shape):
        return tensor.reshape(shape)
    return rearranged(tensor, lambda array: np.broadcast_to(array, shape))


def split(tensor: Tensor, lengths: Sequence[int], axis: int) -> list[Tensor]:
    if len(lengths) == 1:
        return [tensor]
    ranges = starmap(slice, pairwise(accumulate(lengths, initial=0)))
    return [rearranged(tensor, itemgetter((slice(None),) * axis + (part,))) for part in ranges]


def concatenated(parts: Sequence[Tensor], axis: int) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    size = checked_size((sum(part.size for part in parts),))
    if len(arrays) == len(parts):
        return np.concatenate(arrays, axis)
    checked_width((size,))
    origins = np.concatenate([positions(part.shape) for part in parts], axis)
    owners = np.concatenate([np.full(part.shape, k) for k, part in enumerate(parts)], axis).ravel()
    placed = [Affine.constant(origins.shape, np.zeros(size))]
    for index, part in enumerate(parts):
        if part.size:
            owned = owners == index
            selection = Selection(origins.ravel() * owned, owned.astype(np.float64), part.size)
            placed.append(as_affine(part).mapped(selection, origins.shape))
    return folded(reduce(Affine.__add__, placed))


def added(left: Tensor, right: Tensor) -> Tensor:
    shape = common_shape(left.shape, right.shape)
    return folded(as_affine(broadcast(left, shape)) + as_affine(broadcast(right, shape)))


def multiplied(left: Tensor, right: Tensor) -> Tensor:
    shape = common_shape(left.shape, right.shape)
    tensor, factors = (right, left) if is_computed(right) else (left, right)

    def scaling(values: Array) -> Map:
        return Selection.diagonal(np.broadcast_to(values, shape).astype(np.float64).ravel())

    return weighted(broadcast(tensor, shape), factors, scaling, shape)


def negated(tensor: Tensor) -> Tensor:
    if isinstance(tensor, np.ndarray) and tensor.dtype.kind in "if":
        return np.asarray(-tensor)
    return multiplied(tensor, np.array(-1.0))


def divided(dividend: Tensor, divisor: Tensor) -> Tensor:
    if is_computed(divisor):
        raise ModelError("it divides by a tensor that depends on the input")
    constant = as_affine(divisor)
    if (np.abs(constant.bias) <= 2 * constant.bias_error).any():
        nearly = ", or by a value within rounding of it" if constant.bias_error.any() else ""
        raise ModelError(f"it divides by zero{nearly}")
    factors, error = rounding.reciprocal(constant.bias, constant.bias_error)
    return multiplied(dividend, folded(Affine.constant(constant.shape, factors, error)))


def square_root(tensor: Tensor) -> Tensor:
    if is_computed(tensor):
        raise ModelError("it takes the square root of a tensor that depends on the input")
    constant = as_affine(tensor)
    if (constant.bias < constant.bias_error).any():
        raise ModelError("it takes the square root of a negative number")
    roots, error = rounding.square_root(constant.bias, constant.bias_error)
    return folded(Affine.constant(constant.shape, roots, error))


def weighted(
    tensor: Tensor, weights: Tensor, arrange: Callable[[Array], Map], shape: Shape
) -> Tensor:
    """Apply the map that `arrange` makes by placing the weights, unchanged, in a matrix."""
    checked_width(shape)
    if isinstance(weights, np.ndarray):
        return folded(as_affine(tensor).mapped(arrange(_checked_weights(weights)), shape))
    if is_computed(weights):
        raise ModelError("it multiplies two tensors that both depend on the input")
    linear = arrange(weights.bias.reshape(weights.shape))
    uncertainty = arrange(weights.bias_error.reshape(weights.shape))
    return folded(as_affine(tensor).mapped(linear, shape, uncertainty))


def _checked_weights(array: Array) -> Array:
    if array.dtype.kind != "f":
        raise ModelError(f"a constant of type {array.dtype} stands where floats are needed")
    if not np.isfinite(array).all():
        raise ModelError("a weight is NaN or infinite")
    return array
