"""Operators that move elements and leave their values alone."""

import math

import numpy as np

from starverify.formats.onnx.node import Node, Operator, distinct_axes, normalised_axis
from starverify.graph.building.builder import Tensor
from starverify.graph.building.tensors import concatenated, rearranged, split
from starverify.graph.limits import ModelError


def _flatten(node: Node) -> Tensor:
    tensor, axis = node.input(0), node.integer("axis", 1)
    if axis != tensor.ndim:
        axis = normalised_axis(axis, tensor.ndim)
    return tensor.reshape((math.prod(tensor.shape[:axis]), math.prod(tensor.shape[axis:])))


def _reshape(node: Node) -> Tensor:
    tensor, wanted = node.input(0), node.integers("shape", or_input=1)
    shape = list(wanted)
    if not node.integer("allowzero", 0):
        for axis, length in enumerate(tensor.shape[: len(shape)]):
            shape[axis] = shape[axis] or length
    if shape.count(-1) == 1 and 0 not in shape:
        shape[shape.index(-1)] = tensor.size // -math.prod(shape)
    if min(shape, default=0) < 0 or math.prod(shape) != tensor.size:
        raise ModelError(f"the shape {list(tensor.shape)} cannot be reshaped to {wanted}")
    return tensor.reshape(tuple(shape))


def _squeeze(node: Node) -> Tensor:
    tensor, axes = node.input(0), node.optional_integers("axes", or_input=1)
    if not axes:
        return rearranged(tensor, np.squeeze)
    distinct = distinct_axes(axes, tensor.ndim)
    return rearranged(tensor, lambda array: np.squeeze(array, distinct))


def _unsqueeze(node: Node) -> Tensor:
    tensor, axes = node.input(0), node.integers("axes", or_input=1)
    distinct = distinct_axes(axes, tensor.ndim + len(axes))
    return rearranged(tensor, lambda array: np.expand_dims(array, distinct))


def _transpose(node: Node) -> Tensor:
    tensor, order = node.input(0), node.optional_integers("perm")
    axes = None if order is None else distinct_axes(order, tensor.ndim)
    return rearranged(tensor, lambda array: np.transpose(array, axes))


def _slice(node: Node) -> Tensor:
    tensor = node.input(0)
    starts, ends = node.integers("starts", or_input=1), node.integers("ends", or_input=2)
    axes = node.optional_integers("axes", or_input=3) or list(range(len(starts)))
    steps = node.optional_integers("steps", or_input=4) or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ModelError("starts, ends, axes and steps differ in length")
    if 0 in steps:
        raise ModelError("a step is zero")
    ranges = [slice(None)] * tensor.ndim
    for index, axis in enumerate(distinct_axes(axes, tensor.ndim)):
        # Stepping back from before the first element, ONNX takes that element and Python none.
        start = max(starts[index], -tensor.shape[axis])
        ranges[axis] = slice(start, ends[index], steps[index])
    return rearranged(tensor, lambda array: array[tuple(ranges)])


def _concat(node: Node) -> Tensor:
    parts = node.inputs()
    axis = normalised_axis(node.integer("axis"), parts[0].ndim)
    if len({(part.ndim, part.shape[:axis], part.shape[axis + 1 :]) for part in parts}) > 1:
        shapes = ", ".join(str(list(part.shape)) for part in parts)
        raise ModelError(f"the shapes {shapes} cannot be joined along axis {axis}")
    return concatenated(parts, axis)


def _split(node: Node) -> list[Tensor]:
    tensor, count = node.input(0), node.output_count
    axis = normalised_axis(node.integer("axis", 0), tensor.ndim)
    total, lengths = tensor.shape[axis], node.optional_integers("split", or_input=1)
    if node.integer("num_outputs", count) != count:
        raise ModelError(f"it has {count} outputs, unlike 'num_outputs'")
    if not lengths:
        longest = -(-total // count)
        lengths = [longest] * (count - 1) + [total - longest * (count - 1)]
    if len(lengths) != count or min(lengths) < 0 or sum(lengths) != total:
        raise ModelError(f"an axis of {total} cannot be split into {count} parts of {lengths}")
    return split(tensor, lengths, axis)


OPERATORS: dict[str, Operator] = {
    "Concat": _concat,
    "Flatten": _flatten,
    "Identity": lambda node: node.input(0),
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
