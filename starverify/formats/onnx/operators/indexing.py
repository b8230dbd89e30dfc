"""What exporters write for `x[:, [0, 3]]` and `y[:, :2] = x`. The indices are constant."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from starverify.formats.onnx.node import Node, Operator, normalised_axis
from starverify.graph.building.builder import Array, Tensor
from starverify.graph.building.tensors import concatenated, positions, rearranged
from starverify.graph.limits import ModelError, checked_width

# The numpy index into the first input that the node's indices stand for.
_Index: TypeAlias = Callable[[Node], tuple[Array, ...]]


def _by_element(node: Node) -> tuple[Array, ...]:
    tensor, indices = node.input(0), node.indices(1)
    axis = normalised_axis(node.integer("axis", 0), tensor.ndim)
    if indices.ndim != tensor.ndim:
        raise _misfit(tensor, indices)
    checked_width(indices.shape)
    grid = np.indices(indices.shape, sparse=True)
    return (*grid[:axis], indices, *grid[axis + 1 :])


def _by_tuple(node: Node) -> tuple[Array, ...]:
    tensor, indices, batched = node.input(0), node.indices(1), node.integer("batch_dims", 0)
    if not (
        0 <= batched < indices.ndim
        and 0 < indices.shape[-1] <= tensor.ndim - batched
        and indices.shape[:batched] == tensor.shape[:batched]
    ):
        raise _misfit(tensor, indices)
    checked_width(indices.shape[:-1] + tensor.shape[batched + indices.shape[-1] :])
    grid = np.indices(indices.shape[:-1], sparse=True)
    return (*grid[:batched], *np.moveaxis(indices, -1, 0))


def _misfit(tensor: Tensor, indices: Array) -> ModelError:
    return ModelError(f"indices of shape {list(indices.shape)} do not fit {list(tensor.shape)}")


def _gathered(node: Node, index: _Index) -> Tensor:
    places = index(node)
    return rearranged(node.input(0), lambda array: array[places])


def _scattered(node: Node, index: _Index) -> Tensor:
    tensor, updates = node.input(0), node.input(2)
    node.word("reduction", ("none",))
    origins = positions(tensor.shape)
    targets = origins[index(node)]
    if targets.shape != updates.shape:
        raise ModelError(f"the updates must have the shape {list(targets.shape)}")
    if np.bincount(targets.ravel()).max(initial=0) > 1:
        raise ModelError("it writes twice to one element, where the result is undefined")
    origins.flat[targets] = tensor.size + positions(updates.shape)
    both = concatenated([part.reshape((part.size,)) for part in (tensor, updates)], 0)
    return rearranged(both, lambda array: array[origins])


def _taken(tensor: Tensor, indices: Array, axis: int) -> Tensor:
    axis = normalised_axis(axis, tensor.ndim)
    checked_width((*tensor.shape[:axis], *indices.shape, *tensor.shape[axis + 1 :]))
    return rearranged(tensor, lambda array: np.take(array, indices.astype(np.intp), axis))


def _features(node: Node) -> Tensor:
    return _taken(rearranged(node.input(0), np.atleast_2d), node.indices(1).ravel(), -1)


OPERATORS: dict[str, Operator] = {
    "Gather": lambda node: _taken(node.input(0), node.indices(1), node.integer("axis", 0)),
    "GatherElements": partial(_gathered, index=_by_element),
    "GatherND": partial(_gathered, index=_by_tuple),
    "ScatterElements": partial(_scattered, index=_by_element),
    "ScatterND": partial(_scattered, index=_by_tuple),
    "ai.onnx.ml.ArrayFeatureExtractor": _features,
}
