"""Sums, means, norms and extremes over whole axes."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from starverify.formats.onnx.node import Node, Operator, distinct_axes
from starverify.formats.onnx.operators.elementwise import times
from starverify.graph.building.builder import Tensor
from starverify.graph.building.tensors import (
    activated,
    is_integer,
    negated,
    rearranged,
    row_means,
    row_sums,
    square_root,
)
from starverify.graph.composites.maximum import row_maxima
from starverify.graph.limits import ModelError
from starverify.graph.operators.piecewise_linear import ABS

# From the input as a table, with a row for each result, to one number for each row.
_Reduction: TypeAlias = Callable[[Tensor], Tensor]


def _l1_norms(table: Tensor) -> Tensor:
    return row_sums(activated(table, ABS))


def _sums_of_squares(table: Tensor) -> Tensor:
    return row_sums(times(table, table))


def _l2_norms(table: Tensor) -> Tensor:
    return square_root(_sums_of_squares(table))


def _minima(table: Tensor) -> Tensor:
    if isinstance(table, np.ndarray):
        return np.asarray(table.min(axis=1))
    return negated(row_maxima(negated(table)))


def _products(table: Tensor) -> Tensor:
    if not (isinstance(table, np.ndarray) and is_integer(table)):
        raise ModelError("only constant integers, such as a shape, can be multiplied together")
    return np.asarray(table.prod(axis=1, dtype=table.dtype))


def _reduced(node: Node, reduction: _Reduction, axes: tuple[int, ...], keeps_axes: bool) -> Tensor:
    tensor = node.input(0)
    if not tensor.size:
        raise ModelError("its input has no elements")
    kept = [axis for axis in range(tensor.ndim) if axis not in axes]
    length = math.prod(tensor.shape[axis] for axis in axes)
    table = rearranged(tensor, lambda array: array.transpose(*kept, *axes).reshape(-1, length))
    shape = (
        tensor.shape[axis] if axis in kept else 1
        for axis in (range(tensor.ndim) if keeps_axes else kept)
    )
    return reduction(table).reshape(tuple(shape))


def _over_stated_axes(reduction: _Reduction) -> Operator:
    def operator(node: Node) -> Tensor:
        rank, axes = node.input(0).ndim, node.optional_integers("axes", or_input=1)
        keeps_axes = bool(node.integer("keepdims", 1))
        default = [] if node.integer("noop_with_empty_axes", 0) else list(range(rank))
        return _reduced(node, reduction, distinct_axes(axes or default, rank), keeps_axes)

    return operator


def _over_the_image(reduction: _Reduction) -> Operator:
    return lambda node: _reduced(node, reduction, tuple(range(2, node.input(0).ndim)), True)


OPERATORS: dict[str, Operator] = {
    "GlobalAveragePool": _over_the_image(row_means),
    "GlobalMaxPool": _over_the_image(row_maxima),
    "ReduceL1": _over_stated_axes(_l1_norms),
    "ReduceL2": _over_stated_axes(_l2_norms),
    "ReduceMax": _over_stated_axes(row_maxima),
    "ReduceMean": _over_stated_axes(row_means),
    "ReduceMin": _over_stated_axes(_minima),
    "ReduceProd": _over_stated_axes(_products),
    "ReduceSum": _over_stated_axes(row_sums),
    "ReduceSumSquare": _over_stated_axes(_sums_of_squares),
}
