"""Resize in the mode `linear`, one axis after another."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from math import floor

import numpy as np

from starverify.graph.building.builder import Constant, Signal, Tensor
from starverify.graph.building.tensors import added, multiplied, rearranged
from starverify.graph.composites.rounded import rounded, unrounded
from starverify.graph.limits import ModelError, checked_width

_HALF = Fraction(1, 2)


def interpolated(image: Signal, scales: Sequence[Fraction], placing: str) -> Tensor:
    if len(scales) != image.ndim or min(scales) <= 0:
        raise ModelError(f"it needs {image.ndim} positive scales")
    # A runtime takes the new lengths in float32.
    pairs = list(zip(image.shape, scales, strict=True))
    shape = tuple(floor(np.float32(float(length * scale))) for length, scale in pairs)
    checked_width(shape)
    result, roundings = unrounded(image, image.builder), 0
    for axis, ((length, scale), count) in enumerate(zip(pairs, shape, strict=True)):
        if scale == 1:
            continue
        if count != length * scale and (placing == "align_corners" or count == length):
            raise ModelError("runtimes differ where a scale gives no whole length; give 'sizes'")
        places = [_place(new, length, count, scale, placing) for new in range(count)]
        places = [min(max(place, Fraction(0)), Fraction(length - 1)) for place in places]
        before = np.array(list(map(floor, places)), np.intp)
        sides = (before, [1 - p % 1 for p in places]), (before + 1, [p % 1 for p in places])
        result = added(*(
            multiplied(
                rearranged(result, partial(np.take, indices=pixels, axis=axis, mode="clip")),
                _weights(shares, image.ndim - axis),
            )
            for pixels, shares in sides
        ))  # fmt: skip
        # A run's place is off by a few roundings of the length, and two pixels differ by twice
        # the largest.
        roundings += 8 * (length + 2)
    # The places are taken in float32, whatever the image's type.
    kind = min(image.element_type or np.dtype(np.float32), np.dtype(np.float32))
    return image.at(rounded(result, roundings, kind, image).index).reshape(shape)


def _place(new: int, length: int, count: int, scale: Fraction, placing: str) -> Fraction:
    match placing:
        case "asymmetric":
            return new / scale
        case "align_corners":
            return Fraction(new * (length - 1), max(count - 1, 1))
        case "pytorch_half_pixel" if count == 1:
            return Fraction(0)
        case "half_pixel_symmetric":
            return (length - count / scale) / 2 + (new + _HALF) / scale - _HALF
    return (new + _HALF) / scale - _HALF


def _weights(shares: list[Fraction], rank: int) -> Constant:
    values = np.array(shares, np.float64)
    error = np.where(values == np.array(shares), 0.0, 2.0**-53)
    return Constant((len(shares), *(1,) * (rank - 1)), None, values, error)
