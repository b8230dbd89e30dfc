"""The sliding windows of convolutions and pools."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Indices
from starverify.formats.onnx.node import Node
from starverify.frozen import frozen
from starverify.graph.limits import (
    MOST_ELEMENTS,
    ModelError,
    Shape,
    checked_width,
)


@frozen(eq=True)
class Axis:
    """One spatial axis. `before` and `after` are its padding."""

    length: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1


@frozen
class Windows:
    """Element k of the kernel meets pixel `taps[p, k]` in window p, or none if that is -1.

    `padded_sizes` counts each window's elements that lie on the image or on its stated padding.
    """

    shape: Shape
    pixels: int
    taps: Indices
    padded_sizes: Indices

    @classmethod
    def sliding(cls, node: Node, image: Shape, kernel: Shape, rounds_up: bool = False) -> Self:
        axes, padding = _read_axes(node, image, kernel)
        places, padded = [], []
        for axis in axes:
            before, after = axis.before, axis.after
            if padding.startswith("SAME"):
                last_start = (axis.length - 1) // axis.stride * axis.stride
                before, after = _halves(max(last_start + axis.span - axis.length, 0), padding)
            room = before + axis.length + after - axis.span
            count = (room + (axis.stride - 1) * rounds_up) // axis.stride + 1
            # Rounding up adds no window that starts beyond the image.
            count -= rounds_up and (count - 1) * axis.stride >= before + axis.length
            windows, offsets = _grid(count, axis)
            places.append(windows * axis.stride - before + offsets)
            padded.append(places[-1] < axis.length + after)
        return cls._combined(image, places, padded)

    @classmethod
    def transposed(cls, node: Node, image: Shape, kernel: Shape) -> Self:
        axes, padding = _read_axes(node, image, kernel)
        extras = _per_axis(node, "output_padding", len(axes), least=0)
        wanted = node.optional_integers("output_shape")
        if wanted is not None and len(wanted) not in (len(axes), len(axes) + 2):
            raise ModelError(f"'output_shape' must have {len(axes)} values, not {len(wanted)}")
        places = []
        for index, (axis, extra) in enumerate(zip(axes, extras, strict=True)):
            full = (axis.length - 1) * axis.stride + axis.span + extra
            before, count = axis.before, full - axis.before - axis.after
            if wanted or padding.startswith("SAME"):
                same = min(axis.length * axis.stride, full)
                count = wanted[index - len(axes)] if wanted else same
                before, _ = _halves(max(full - count, 0), padding)
            windows, offsets = _grid(count, axis)
            pixels, rest = np.divmod(windows + before - offsets, axis.stride)
            places.append(np.where(rest == 0, pixels, -1))
        return cls._combined(image, places, [place >= 0 for place in places])

    @classmethod
    def _combined(
        cls, image: Shape, places: list[Indices], padded: list[NDArray[np.bool_]]
    ) -> Self:
        """From the windows along each axis to those on the flat image."""
        checked_width(tuple(place.size for place in places))
        taps, sizes = np.zeros((1, 1), np.intp), np.ones(1, np.intp)
        for length, place, counted in zip(image, places, padded, strict=True):
            outer, inner = taps[:, None, :, None], place[:, None, :]
            inside = (outer >= 0) & (inner >= 0) & (inner < length)
            taps = np.where(inside, outer * length + inner, -1).reshape(len(taps) * len(place), -1)
            sizes = np.outer(sizes, counted.sum(axis=1)).ravel()
        return cls(tuple(map(len, places)), math.prod(image), taps, sizes)


def _read_axes(node: Node, image: Shape, kernel: Shape) -> tuple[list[Axis], str]:
    rank = len(image)
    if not rank or len(kernel) != rank or min(*kernel, *image) < 1:
        raise ModelError(f"a kernel of shape {list(kernel)} does not fit an image of {list(image)}")
    padding = node.word("auto_pad", ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
    strides = _per_axis(node, "strides", rank, least=1)
    dilations = _per_axis(node, "dilations", rank, least=1)
    pads = _per_axis(node, "pads", 2 * rank, least=0)
    if padding != "NOTSET":
        pads = [0] * len(pads)
    return list(map(Axis, image, kernel, strides, dilations, pads[:rank], pads[rank:])), padding


def _per_axis(node: Node, name: str, count: int, least: int) -> list[int]:
    values = node.optional_integers(name) or [least] * count
    if len(values) != count or not least <= min(values) <= max(values) <= MOST_ELEMENTS:
        raise ModelError(f"{name!r} must be {count} numbers from {least} to {MOST_ELEMENTS:,}")
    return values


def _halves(total: int, padding: str) -> tuple[int, int]:
    less, more = total // 2, total - total // 2
    return (less, more) if padding == "SAME_UPPER" else (more, less)


def _grid(count: int, axis: Axis) -> tuple[Indices, Indices]:
    """The windows as a column, and the kernel's offsets as a row."""
    if count < 1:
        raise ModelError(f"no window of {axis.span} elements fits an axis of {axis.length}")
    checked_width((count, axis.kernel))
    return np.arange(count)[:, None], np.arange(axis.kernel) * axis.dilation
