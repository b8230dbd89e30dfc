"""Tensor arithmetic, in which readers write their operators.

Each function adds a node for the step, or folds it if all its operands are constant.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise, starmap
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from starverify.graph.building import folding
from starverify.graph.building.builder import (
    Array,
    Constant,
    ElementType,
    GraphBuilder,
    Signal,
    Tensor,
    as_constant,
    checked_weights,
)
from starverify.graph.limits import ModelError, Shape, checked_size, checked_width
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import EXACT, Bound, Deviation, is_present, scaled, total
from starverify.graph.operators.linear import Linear, zeros
from starverify.graph.operators.maps import (
    LinearMap,
    Selection,
    from_matrix,
    from_rows,
    identity,
    zero_map,
)
from starverify.graph.operators.operator import Mask
from starverify.graph.operators.smooth import NORM, SQRT

# A folded weight's noise counts as a share of the weight, unless it is a larger share than this.
_LARGEST_RELATIVE_NOISE = 2.0**-6


def is_integer(tensor: Tensor) -> bool:
    return isinstance(tensor, np.ndarray) and tensor.dtype.kind in "iu"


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


def rearranged(tensor: Tensor, rearrange: Callable[[Array], Array]) -> Tensor:
    """Apply a numpy function that only moves, drops or repeats elements."""
    if isinstance(tensor, np.ndarray):
        return np.asarray(rearrange(tensor))
    origins = np.asarray(rearrange(positions(tensor.shape)))
    size = checked_width(origins.shape)
    selection = Selection(np.broadcast_to(1.0, size), origins.ravel(), tensor.size)
    if selection.is_identity:
        return tensor.reshape(origins.shape)
    return _applied(Linear((selection,), zeros(size)), [tensor], origins.shape)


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
    checked_size((checked_width((size,)), len(parts)))
    origins = np.concatenate([positions(part.shape) for part in parts], axis)
    owners = np.concatenate([np.full(part.shape, k) for k, part in enumerate(parts)], axis).ravel()
    filled = {index: part for index, part in enumerate(parts) if part.size}
    maps = tuple(
        Selection(1.0 * (owners == index), origins.ravel() * (owners == index), part.size)
        for index, part in filled.items()
    )
    return _applied(Linear(maps, zeros(size)), list(filled.values()), origins.shape)


def added(left: Tensor, right: Tensor) -> Tensor:
    shape = common_shape(left.shape, right.shape)
    size = checked_width(shape)
    for signal, other in ((left, right), (right, left)):
        is_zero = isinstance(other, np.ndarray) and not checked_weights(other).any()
        if isinstance(signal, Signal) and is_zero:
            return broadcast(signal, shape)
    operator = Linear((identity(size),) * 2, zeros(size), roundings=1)
    return _applied(operator, [broadcast(left, shape), broadcast(right, shape)], shape)


def multiplied(left: Tensor, right: Tensor) -> Tensor:
    shape = common_shape(left.shape, right.shape)
    # Errors are carried more tightly by the tensor than by its factors.
    is_right = isinstance(right, Signal) or isinstance(left, np.ndarray)
    tensor, factors = (right, left) if is_right else (left, right)

    def scaling(values: Array) -> LinearMap:
        return Selection.diagonal(np.broadcast_to(values, shape).astype(np.float64).ravel())

    return weighted(broadcast(tensor, shape), factors, scaling, shape)


def negated(tensor: Tensor) -> Tensor:
    if isinstance(tensor, np.ndarray) and tensor.dtype.kind in "if":
        return np.asarray(-tensor)
    return multiplied(tensor, np.array(-1.0))


def filled(tensor: Tensor, value: Array) -> Tensor:
    """That one value in each place. A signal is still read, so it must be defined."""
    if not isinstance(tensor, Signal):
        return np.full(tensor.shape, value)
    operator = Linear((zero_map(tensor.size, tensor.size),), np.full(tensor.size, float(value)))
    return tensor.builder.add(operator, [tensor], tensor.shape, tensor.element_type)


def divided(dividend: Tensor, divisor: Tensor) -> Tensor:
    if isinstance(divisor, Signal):
        raise ModelError("it divides by a tensor that depends on the input")
    constant = folding.in_type(divisor, _element_type([dividend, divisor]))
    return multiplied(dividend, folding.reciprocal(constant))


def square_root(tensor: Tensor) -> Tensor:
    if isinstance(tensor, Signal):
        is_defined = _never_negative(tensor.builder, tensor.index).all()
        return activated(tensor, NORM if is_defined else SQRT)
    return folding.square_root(as_constant(tensor))


def row_sums(table: Tensor) -> Tensor:
    """The sums along the last axis, which is kept with a length of one."""
    if isinstance(table, np.ndarray) and is_integer(table):
        return np.asarray(table.sum(axis=-1, dtype=table.dtype, keepdims=True))
    columns = positions((table.size // table.shape[-1], table.shape[-1]))
    arrange = partial(from_rows, columns, width=table.size)
    return weighted(table, np.ones(columns.shape), arrange, (*table.shape[:-1], 1))


def row_means(table: Tensor) -> Tensor:
    return divided(row_sums(table), np.array(float(table.shape[-1])))


def weighted(
    tensor: Tensor, weights: Tensor, arrange: Callable[[Array], LinearMap], shape: Shape
) -> Tensor:
    """Apply the map that `arrange` makes by placing the weights, unchanged, in a matrix."""
    size, element_type = checked_width(shape), _element_type([tensor, weights])
    if isinstance(weights, Signal):
        raise ModelError("its weights depend on the network's input; they must be constant")
    if isinstance(weights, np.ndarray) and _fits(checked_weights(weights), element_type):
        linear, error, noise = arrange(weights), EXACT, EXACT
    else:
        constant = folding.in_type(weights, element_type)
        linear = arrange(constant.values.reshape(constant.shape))
        error, noise = _weight_errors(constant, arrange)
    roundings = 0 if linear.only_copies and not noise else linear.row_length
    operator = Linear((linear,), zeros(size), error, roundings, noise)
    return _applied(operator, [tensor], shape, element_type)


def dense(vector: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """`weights @ vector + bias`."""
    return added(weighted(vector, weights, from_matrix, bias.shape), bias)


def cast(signal: Signal, element_type: np.dtype[np.floating]) -> Signal:
    """It changes nothing over the real numbers, but a run rounds to a narrower type.

    A cast from float16 counts as a rounding too. A run may compute the signal in float32, and give
    it to one cast as it is, and to another rounded.
    """
    own = signal.element_type
    if own is not None and own != element_type and (own > element_type or own == np.float16):
        operator = Linear((identity(signal.size),), zeros(signal.size), roundings=1)
        signal = signal.builder.add(operator, [signal], signal.shape, min(own, element_type))
    return replace(signal, element_type=element_type)


def activated(tensor: Tensor, activation: Activation) -> Tensor:
    if activation.is_identity or not tensor.size:
        return tensor
    if isinstance(tensor, Signal):
        return tensor.builder.add(activation, [tensor], tensor.shape, tensor.element_type)
    return folding.fold_activation(activation, as_constant(tensor))


def _applied(
    operator: Linear, inputs: Sequence[Tensor], shape: Shape, element_type: ElementType = None
) -> Tensor:
    """Beside a signal, constants join the bias. Their maps only copy, into different places."""
    element_type = element_type or _element_type(inputs)
    pairs = list(zip(operator.maps, inputs, strict=True))
    signals = [(linear, each) for linear, each in pairs if isinstance(each, Signal)]
    constants = [
        (linear, folding.in_type(each, element_type))
        for linear, each in pairs
        if not isinstance(each, Signal)
    ]
    if not operator.size:
        return np.zeros(shape, element_type)
    if not signals:
        return folding.fold_linear(operator, [each for _, each in constants], shape, element_type)
    if constants:
        operator = Linear(
            tuple(linear for linear, _ in signals),
            np.sum([linear.apply(each.values) for linear, each in constants], axis=0),
            Deviation(constant=total(*(linear.carry(each.error) for linear, each in constants))),
            operator.roundings,
            Deviation(constant=total(*(linear.carry(each.noise) for linear, each in constants))),
        )
    return signals[0][1].builder.add(operator, [each for _, each in signals], shape, element_type)


def _never_negative(builder: GraphBuilder, index: int, depth: int = 7) -> Mask:
    """The elements that the last few steps show to be sums of squares or the like."""
    node = builder.nodes[index]
    if not depth or len(node.inputs) > 2:
        return np.array(False)
    inputs = (_never_negative(builder, source, depth - 1) for source in node.inputs)
    return node.operator.never_negative(*inputs)


def _element_type(tensors: Sequence[Tensor]) -> ElementType:
    """The narrowest type of the signals or, if there are none, of the constants."""
    typed = [each for each in tensors if isinstance(each, Signal)] or tensors
    kinds = (each.dtype if isinstance(each, np.ndarray) else each.element_type for each in typed)
    return min((kind for kind in kinds if kind is not None), key=lambda k: k.itemsize, default=None)


def _fits(array: Array, element_type: ElementType) -> bool:
    if element_type is None or np.can_cast(array.dtype, element_type):
        return True
    return bool((array.astype(element_type) == array).all())


def _weight_errors(
    weights: Constant, arrange: Callable[[Array], LinearMap]
) -> tuple[Deviation, Deviation]:
    """What the weights' error and their noise add to a product with them."""

    def of_rows(bound: Bound) -> Bound:
        spread = np.broadcast_to(bound, weights.size).reshape(weights.shape)
        return arrange(spread).row_norms if is_present(bound) else 0.0

    size = np.abs(weights.values)
    is_small = weights.noise < _LARGEST_RELATIVE_NOISE * size
    share = float(np.divide(weights.noise, size, np.zeros(weights.size), where=is_small).max())
    noise = Deviation(float(scaled(1.0, share)), of_rows(np.where(is_small, 0, weights.noise)))
    return Deviation(per_largest=of_rows(weights.error)), noise
