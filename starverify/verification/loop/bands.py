"""`Activation.band`, with a faster way for tanh and sigmoid, which most controllers use."""

import numpy as np

from starverify.arithmetic import Matrix, rounding_error
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.smooth import SIGMOID, TANH
from starverify.kernel.bounds import Band

# Each of these is `tanh(z / stretch) / stretch`, plus a constant.
_STRETCHES: dict[Activation, int] = {TANH: 1, SIGMOID: 2}


def band_of(activation: Activation, lower: Matrix, upper: Matrix) -> Band:
    """Left of zero the function is convex, so it is above any tangent and below its chord. Right of
    zero it is the reverse. The tangents are taken where they are about parallel to the band."""
    if not (stretch := _STRETCHES.get(activation)):
        return activation.band(lower, upper)
    left, right, width = activation.evaluate(lower), activation.evaluate(upper), upper - lower
    slope = np.where(width > 1e-6, (right - left) / width, activation.derivative(lower))
    parallel = stretch * np.arctanh(np.sqrt((1 - stretch**2 * slope).clip(0, 1)))
    middle = np.minimum(np.maximum(lower, 0), upper)

    def tangent(knot: Matrix, start: Matrix, end: Matrix) -> tuple[Matrix, Matrix]:
        """The tangent of `f(z) - slope * z` at the knot, at both ends of a stretch."""
        knot = np.minimum(np.maximum(knot, start), end)
        value, tilt = activation.evaluate(knot) - slope * knot, activation.derivative(knot) - slope
        return value + tilt * (start - knot), value + tilt * (end - knot)

    least = np.minimum(np.minimum(*tangent(-parallel, lower, middle)), right - slope * upper)
    most = np.maximum(np.maximum(*tangent(parallel, middle, upper)), left - slope * lower)
    # This covers the formulas' stated error too, since |f|, |f'| and |z f'| are at most 1.
    size = np.abs(left) + np.abs(right) + 3 * (np.abs(lower) + np.abs(upper))
    error = rounding_error(size, terms=64)
    return Band(slope, least - error, most + error)
