"""Operators that make a tensor larger without arithmetic."""

import numpy as np

from starverify.formats.onnx.node import Node, Operator, distinct_axes
from starverify.graph.building.builder import Tensor
from starverify.graph.building.tensors import (
    broadcast,
    common_shape,
    concatenated,
    positions,
    rearranged,
)
from starverify.graph.limits import ModelError, checked_width


def _pad(node: Node) -> Tensor:
    tensor = node.input(0)
    mode = node.word("mode", ("constant", "reflect", "edge", "wrap"))
    pads, filling = _pads(node, tensor.ndim), _filling(node)
    if any(length + sum(pair) < 0 for length, pair in zip(tensor.shape, pads, strict=True)):
        raise ModelError("its negative pads remove more than a whole axis")
    kept = tuple(slice(max(-before, 0), after if after < 0 else None) for before, after in pads)
    widths = np.maximum(pads, 0)
    checked_width(tuple(map(int, tensor.shape + widths.sum(axis=1))))
    parts = [tensor.reshape((tensor.size,))]
    # A negative pad crops. It may reach into a constant filling, but a copied one is made after it.
    if mode == "constant":
        parts.append(filling)
        origins = np.pad(positions(tensor.shape), widths, constant_values=tensor.size)[kept]
    else:
        origins = np.pad(positions(tensor.shape)[kept], widths, mode)  # type: ignore[call-overload]
    return rearranged(concatenated(parts, 0), lambda array: array[origins])


def _pads(node: Node, rank: int) -> list[tuple[int, int]]:
    pads, stated = node.integers("pads", or_input=1), node.optional_integers("axes", or_input=3)
    axes = range(rank) if stated is None else distinct_axes(stated, rank)
    if len(pads) != 2 * len(axes):
        raise ModelError(f"it needs {2 * len(axes)} pads, not {len(pads)}")
    by_axis = {axis: (pads[index], pads[len(axes) + index]) for index, axis in enumerate(axes)}
    return [by_axis.get(axis, (0, 0)) for axis in range(rank)]


def _filling(node: Node) -> Tensor:
    if node.opset < 11:
        return np.array([node.real("value", 0.0)])
    if not node.has_input(2):
        return np.zeros(1, node.element_type(0))
    if node.input(2).size != 1:
        raise ModelError("input 3 must be a single number")
    return node.input(2).reshape((1,))


def _expand(node: Node) -> Tensor:
    tensor, wanted = node.input(0), tuple(node.integers("shape", or_input=1))
    return broadcast(tensor, common_shape(tensor.shape, wanted))


def _tile(node: Node) -> Tensor:
    tensor, repeats = node.input(0), node.integers("repeats", or_input=1)
    if len(repeats) != tensor.ndim:
        raise ModelError(f"it needs {tensor.ndim} counts, not {len(repeats)}")
    checked_width((tensor.size or 1, *repeats))
    return rearranged(tensor, lambda array: np.tile(array, repeats))


OPERATORS: dict[str, Operator] = {"Expand": _expand, "Pad": _pad, "Tile": _tile}
