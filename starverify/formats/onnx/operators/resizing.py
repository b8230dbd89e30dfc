"""Operators that change an image's resolution."""

from fractions import Fraction

import numpy as np

from starverify.formats.onnx.node import Node, Operator, distinct_axes
from starverify.formats.onnx.protos import AttributeProto
from starverify.graph.building.builder import Array, Tensor
from starverify.graph.building.tensors import rearranged
from starverify.graph.limits import ModelError, checked_width

_MODES = ("nearest", "linear")
_LINEAR = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "asymmetric",
    "align_corners",
)
_NEAREST = ("round_prefer_floor", "round_prefer_ceil")
# For each way to place the new pixels, the roundings with which a whole scale just repeats pixels.
_REPEATING = {
    "half_pixel": _NEAREST,
    "half_pixel_symmetric": _NEAREST,
    "pytorch_half_pixel": _NEAREST,
    "asymmetric": ("floor",),
    "tf_half_pixel_for_nn": ("floor",),
}


def _upsample(node: Node) -> Tensor:
    mode, stated = node.word("mode", _MODES), node.attribute("scales", AttributeProto.FLOATS)
    scales = np.array(stated) if stated else node.rounded_constant(1)
    if mode == "linear":
        return _interpolated(node, list(map(Fraction, scales.tolist())), "asymmetric")
    return _repeated(node.input(0), scales)


def _resize(node: Node) -> Tensor:
    if node.opset < 11:
        return _upsample(node)
    tensor, is_linear = node.input(0), node.word("mode", _MODES) == "linear"
    node.word("keep_aspect_ratio_policy", ("stretch",))
    placing = node.word("coordinate_transformation_mode", _LINEAR if is_linear else [*_REPEATING])
    # These and the second input concern cubic interpolation and cropping.
    node.ignore("cubic_coeff_a", "exclude_outside", "extrapolation_value")
    _, stated = (node.input(index) if node.has_input(index) else None for index in (1, 2))
    axes = distinct_axes(node.optional_integers("axes") or list(range(tensor.ndim)), tensor.ndim)
    if stated is not None and stated.size:
        given = list(map(Fraction, node.rounded_constant(2).tolist()))
    else:
        sizes = zip(node.indices(3).tolist(), axes, strict=True)
        given = [Fraction(size, tensor.shape[axis] or 1) for size, axis in sizes]
    by_axis = dict(zip(axes, given, strict=True))
    scales = [by_axis.get(axis, Fraction(1)) for axis in range(tensor.ndim)]
    if node.integer("antialias", 0) and min(scales) < 1:
        raise ModelError("'antialias' is not supported; export with antialias=False")
    if is_linear:
        node.ignore("nearest_mode")
        return _interpolated(node, scales, placing)
    rounding = node.word("nearest_mode", (*_NEAREST, "floor"))
    if rounding not in _REPEATING[placing]:
        raise ModelError(f"{placing!r} with {rounding!r} is not supported")
    return _repeated(tensor, np.array(scales, float))


def _interpolated(node: Node, scales: list[Fraction], placing: str) -> Tensor:
    from starverify.formats.onnx.operators.interpolation import interpolated

    return interpolated(node.signal(0), scales, placing)


def _repeated(tensor: Tensor, scales: Array) -> Tensor:
    if scales.shape != (tensor.ndim,) or not ((scales >= 1) & (scales % 1 == 0)).all():
        raise ModelError("it must enlarge each axis by a whole factor")
    counts = list(map(int, scales))
    checked_width((tensor.size or 1, *counts))

    def repeat(array: Array) -> Array:
        for axis, count in enumerate(counts):
            array = array.repeat(count, axis)
        return array

    return rearranged(tensor, repeat)


def _depth_to_space(node: Node) -> Tensor:
    tensor, side, is_depth_last = _blocks(node)
    batch, _, height, width = tensor.shape
    depth, order = (
        ((side, side, -1), (0, 3, 4, 1, 5, 2))
        if is_depth_last
        else ((-1, side, side), (0, 1, 4, 2, 5, 3))
    )
    moved = rearranged(tensor, lambda a: a.reshape(batch, *depth, height, width).transpose(order))
    return moved.reshape((batch, moved.shape[1], height * side, width * side))


def _space_to_depth(node: Node) -> Tensor:
    tensor, side, is_depth_last = _blocks(node)
    batch, depth, height, width = tensor.shape
    blocks = (batch, depth, height // side, side, width // side, side)
    order = (0, 3, 5, 1, 2, 4) if is_depth_last else (0, 1, 3, 5, 2, 4)
    moved = rearranged(tensor, lambda array: array.reshape(blocks).transpose(order))
    return moved.reshape((batch, depth * side**2, *moved.shape[-2:]))


def _blocks(node: Node) -> tuple[Tensor, int, bool]:
    """The images, a block's side, and whether the old channel varies fastest along the depth."""
    tensor, side = node.input(0), node.integer("blocksize")
    if tensor.ndim != 4 or side < 1:
        raise ModelError(f"blocks of side {side} do not fit the shape {list(tensor.shape)}")
    return tensor, side, node.word("mode", ("DCR", "CRD")) == "DCR"


OPERATORS: dict[str, Operator] = {
    "DepthToSpace": _depth_to_space,
    "Resize": _resize,
    "SpaceToDepth": _space_to_depth,
    "Upsample": _upsample,
}
