"""Normalisations that take their statistics from the signal itself."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from starverify.formats.onnx.node import Node, Operator, normalised_axis
from starverify.formats.onnx.protos import TensorProto
from starverify.graph.building.builder import Signal, Tensor
from starverify.graph.building.tensors import (
    activated,
    added,
    cast,
    common_shape,
    negated,
    row_means,
    row_sums,
    square_root,
)
from starverify.graph.composites.composite import along_axis
from starverify.graph.composites.product import product, quotient
from starverify.graph.composites.rounded import rounded, unrounded
from starverify.graph.limits import ModelError
from starverify.graph.operators.piecewise_linear import ABS
from starverify.graph.operators.smooth import SQUARE, power

# Beyond those of the sums, for the steps around them.
_SPARE_ROUNDINGS = 16


def _by_deviation(table: Signal) -> tuple[Tensor, Tensor]:
    """Each row less its mean, and its variance.

    A run may take the variance as `mean(x^2) - mean(x)^2`, so its error grows with the mean.
    """
    length, kind = table.shape[-1], table.element_type
    mean = row_means(exact := unrounded(table, table.builder))
    centred = added(exact, negated(mean))
    variance = row_means(activated(centred, SQUARE))
    # The sum of the two squares is at most twice the larger.
    roundings = 2 * (3 * length + _SPARE_ROUNDINGS)
    return (
        rounded(centred, 2 * length + _SPARE_ROUNDINGS, kind, table),
        rounded(variance, roundings, kind, activated(mean, SQUARE)),
    )


def _by_mean_square(table: Signal) -> tuple[Tensor, Tensor]:
    return table, row_means(activated(table, SQUARE))


def _standardised(
    node: Node, length: int, moments: Callable[[Signal], tuple[Tensor, Tensor]] = _by_deviation
) -> Tensor:
    """The first input, with each run of `length` elements divided by its spread."""
    signal = node.signal(0)
    table, kind = signal.reshape((signal.size // length, length)), signal.element_type
    assert kind is not None
    stash = node.integer("stash_type", TensorProto.FLOAT)
    if stash not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        raise ModelError("'stash_type' must be float32 or float64")
    if stash == TensorProto.FLOAT and kind.itemsize > 4:
        table = cast(table, np.dtype(np.float32))
    values, variance = moments(table)
    inverse = activated(added(variance, np.array(node.real("epsilon", 1e-5))), power(-0.5))
    result = signal.builder.as_signal(product(values, inverse))
    return cast(result, kind).reshape(signal.shape)


def _over_last_axes(
    node: Node, moments: Callable[[Signal], tuple[Tensor, Tensor]]
) -> list[Tensor | None]:
    shape = node.input(0).shape
    axis = normalised_axis(node.integer("axis", -1), len(shape))
    result = product(_standardised(node, math.prod(shape[axis:]), moments), node.input(1))
    if moments is _by_deviation and node.has_input(2):
        result = added(result, node.input(2))
    if common_shape(result.shape, shape) != shape:
        raise ModelError(f"its scale and bias must broadcast to the shape {list(shape)}")
    return [result, None, None]


def _over_groups(node: Node, groups: int | None) -> Tensor:
    """With no `groups`, each channel is one."""
    shape = node.input(0).shape
    if len(shape) < 2 or (groups is not None and (groups < 1 or shape[1] % groups)):
        raise ModelError(f"the shape {list(shape)} cannot be cut into its groups of channels")
    result = _standardised(node, math.prod(shape[1:]) // (groups or shape[1]))
    # Opset 18 has a scale for each group, and opset 21 one for each channel.
    count = groups if groups and node.opset < 21 else shape[1]
    if {node.input(1).shape, node.input(2).shape} != {(count,)}:
        raise ModelError(f"its scale and bias must have the shape [{count}]")
    scale, bias = (node.input(index).reshape((count, 1)) for index in (1, 2))
    table = result.reshape((shape[0], count, math.prod(shape[1:]) // count))
    return added(product(table, scale), bias).reshape(shape)


def _by_norm(node: Node) -> Tensor:
    tensor, order = node.signal(0), node.integer("p", 2)
    if order not in (1, 2):
        raise ModelError("'p' must be 1 or 2")

    def normalised(table: Tensor) -> Tensor:
        sums = row_sums(activated(table, SQUARE if order == 2 else ABS))
        return quotient(table, square_root(sums) if order == 2 else sums)

    return along_axis(tensor, normalised_axis(node.integer("axis", -1), tensor.ndim), normalised)


OPERATORS: dict[str, Operator] = {
    "GroupNormalization": lambda node: _over_groups(node, node.integer("num_groups")),
    "InstanceNormalization": partial(_over_groups, groups=None),
    "LayerNormalization": partial(_over_last_axes, moments=_by_deviation),
    "LpNormalization": _by_norm,
    "RMSNormalization": partial(_over_last_axes, moments=_by_mean_square),
}
