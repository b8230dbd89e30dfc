"""Convolutions and pools, on images with any number of axes."""

import math

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.windows import Windows
from starverify.graph.building.builder import Array, Tensor
from starverify.graph.building.tensors import added, divided, positions, rearranged, weighted
from starverify.graph.composites.maximum import row_maxima
from starverify.graph.limits import ModelError, Shape, checked_size, checked_width
from starverify.graph.operators.convolution import Convolution


def _conv(node: Node) -> Tensor:
    image, filters, groups = _factors(node)
    if image.shape[1] != filters.shape[1] * groups:
        raise _misfit(image, filters, groups)
    windows = Windows.sliding(node, image.shape[2:], filters.shape[2:])
    return _with_bias(node, _convolved(image, filters, groups, windows))


def _conv_transpose(node: Node) -> Tensor:
    image, filters, groups = _factors(node)
    if image.shape[1] != filters.shape[0]:
        raise _misfit(image, filters, groups)
    inputs, outputs = filters.shape[0] // groups, filters.shape[1]

    def outputs_first(array: Array) -> Array:
        grouped = array.reshape(groups, inputs, outputs, -1)
        return grouped.swapaxes(1, 2).reshape(groups * outputs, inputs, -1)

    windows = Windows.transposed(node, image.shape[2:], filters.shape[2:])
    return _with_bias(node, _convolved(image, rearranged(filters, outputs_first), groups, windows))


def _factors(node: Node) -> tuple[Tensor, Tensor, int]:
    image, filters, groups = _image(node), node.input(1), node.integer("group", 1)
    if filters.ndim != image.ndim or not filters.size or groups < 1 or filters.shape[0] % groups:
        raise _misfit(image, filters, groups)
    if (stated := node.optional_integers("kernel_shape")) and tuple(stated) != filters.shape[2:]:
        raise ModelError(f"'kernel_shape' is {stated}, unlike the filters' {list(filters.shape)}")
    return image, filters, groups


def _image(node: Node) -> Tensor:
    image = node.input(0)
    if image.ndim < 3 or not image.size:
        raise ModelError(f"the shape {list(image.shape)} is not that of a batch of images")
    return image


def _misfit(image: Tensor, filters: Tensor, groups: int) -> ModelError:
    shapes = f"{list(filters.shape)} do not fit the shape {list(image.shape)}"
    return ModelError(f"filters of shape {shapes} with 'group' {groups}")


def _convolved(image: Tensor, filters: Tensor, groups: int, windows: Windows) -> Tensor:
    batch = image.shape[0]
    shape = (batch, filters.shape[0], *windows.shape)

    def convolution(array: Array) -> Convolution:
        grouped = array.reshape(groups, len(array) // groups, array.shape[1], -1)
        return Convolution(grouped.astype(np.float64), windows.taps, windows.pixels, batch)

    return weighted(image, filters, convolution, shape)


def _with_bias(node: Node, image: Tensor) -> Tensor:
    if not node.has_input(2):
        return image
    bias, channels = node.input(2), image.shape[1]
    if bias.shape != (channels,):
        raise ModelError(f"a bias of shape {list(bias.shape)} does not fit {channels} channels")
    return added(image, bias.reshape((channels,) + (1,) * (image.ndim - 2)))


def _pool(node: Node) -> tuple[Tensor, Windows]:
    image = _image(node)
    kernel: Shape = tuple(node.integers("kernel_shape"))
    windows = Windows.sliding(node, image.shape[2:], kernel, bool(node.integer("ceil_mode", 0)))
    checked_size((*image.shape[:2], windows.taps.size))
    return image, windows


def _pixels_in(windows: Windows) -> Array:
    counts: Array = (windows.taps >= 0).sum(axis=1)
    if not counts.all():
        raise ModelError("a window holds nothing but padding")
    return counts


def _average_pool(node: Node) -> Tensor:
    image, windows = _pool(node)
    counts = windows.padded_sizes if node.integer("count_include_pad", 0) else _pixels_in(windows)
    channels = image.shape[1]
    sums = _convolved(image, np.ones((channels, 1, windows.taps.shape[1])), channels, windows)
    return divided(sums, counts.astype(np.float64).reshape(windows.shape))


def _max_pool(node: Node) -> list[Tensor | None]:
    image, windows = _pool(node)
    node.ignore("storage_order")  # It concerns the indices, which are not linear.
    _pixels_in(windows)
    # A second copy of one of the window's pixels stands for the padding.
    taps = np.where(windows.taps >= 0, windows.taps, windows.taps.max(axis=1, keepdims=True))
    planes = math.prod(image.shape[:2])
    checked_width((planes, taps.size))
    origins = positions((planes, windows.pixels))[:, taps]
    if node.mask is not None:
        origins[node.mask.ravel()[origins]] = -1
        origins = np.where(origins >= 0, origins, origins.max(axis=-1, keepdims=True))
        if origins.min() < 0:
            raise ModelError("a window holds nothing but minus infinity")
    table = rearranged(image, lambda array: array.ravel()[origins])
    return [row_maxima(table).reshape((*image.shape[:2], *windows.shape)), None]


OPERATORS: dict[str, Operator] = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": _max_pool,
}
