"""Non-linear functions of tensors, as layers of one activation each."""

from collections.abc import Callable
from functools import partial

import numpy as np

from starverify.formats.lowering.layers import LayerStack
from starverify.formats.lowering.tensors import (
    Array,
    Tensor,
    added,
    as_affine,
    concatenated,
    multiplied,
    negated,
    rearranged,
)
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.piecewise_linear import RELU, PiecewiseLinear
from starverify.graph.operators.smooth import EXP, SIGMOID, SOFTPLUS


def activated(layers: LayerStack, tensor: Tensor, activation: Activation) -> Tensor:
    if activation.is_identity or not tensor.size:
        return tensor
    argument = as_affine(tensor)
    if isinstance(tensor, np.ndarray) and isinstance(activation, PiecewiseLinear):
        piece = activation.piece_at(argument.bias).reshape(tensor.shape)
        slopes = np.asarray(np.take(activation.slopes, piece))
        intercepts = np.asarray(np.take(activation.intercepts, piece))
        return added(multiplied(tensor, slopes), intercepts)
    return layers.activate(argument, activation)


def maximum(layers: LayerStack, left: Tensor, right: Tensor, hinge: Activation = RELU) -> Tensor:
    """`a + relu(b - a)`. With softplus for a hinge it is `log(exp(a) + exp(b))`."""
    return added(left, activated(layers, added(right, negated(left)), hinge))


def clipped(layers: LayerStack, vector: Tensor, lower: Array, upper: Array) -> Tensor:
    """`x + relu(lower - x) - relu(x - upper)`, for `lower <= upper`. Either may be infinite."""
    has_limit = np.isfinite([lower, upper])
    if not has_limit.any():
        return vector
    signs = np.array([[1.0], [-1.0]]) * has_limit
    limits = np.where(has_limit, [lower, upper], 0.0)
    excess = activated(layers, multiplied(added(limits, negated(vector)), signs), RELU)
    steps = multiplied(excess, signs)
    return added(vector, added(_rows(steps, 0), _rows(steps, 1)))


def row_maxima(layers: LayerStack, table: Tensor, hinge: Activation = RELU) -> Tensor:
    """The maximum along the last axis, by a tree of pairs with one layer to a level."""
    while (length := table.shape[-1]) > 1:
        half = length // 2
        left, right, odd = (
            _columns(table, part)
            for part in (slice(half), slice(half, 2 * half), slice(2 * half, None))
        )
        table = concatenated([maximum(layers, left, right, hinge), odd], table.ndim - 1)
    return table


def log_softmax(layers: LayerStack, table: Tensor) -> Tensor:
    """`z - log(sum(exp(z)))` along the last axis. No step of it can overflow."""
    if table.shape[-1] == 2:
        return negated(activated(layers, negated(_lead_in_pair(table)), SOFTPLUS))
    return added(table, negated(row_maxima(layers, table, SOFTPLUS)))


def softmax(layers: LayerStack, table: Tensor) -> Tensor:
    if table.shape[-1] == 2:
        return activated(layers, _lead_in_pair(table), SIGMOID)
    return activated(layers, log_softmax(layers, table), EXP)


def along_axis(tensor: Tensor, axis: int, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply a function that works along the last axis to another one."""
    swap = partial(np.swapaxes, axis1=axis, axis2=-1)
    return rearranged(function(rearranged(tensor, swap)), swap)


def _lead_in_pair(table: Tensor) -> Tensor:
    """Each of two scores less the other. A probability is then one curve of one number."""
    return added(table, negated(_columns(table, slice(None, None, -1))))


def _rows(table: Tensor, index: int) -> Tensor:
    return rearranged(table, lambda array: array[index])


def _columns(table: Tensor, part: slice) -> Tensor:
    return rearranged(table, lambda array: array[..., part])
