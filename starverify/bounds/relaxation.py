"""What the certificate takes on trust: each neuron's line or polygon, and its noise.

A bound is a sum of at most `terms` products. Each radius and noise here is widened by the rounding
of all the products that it is weighed with, so the certificate need not track their sizes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Matrix, Vector, rounding_error
from starverify.bounds.stages import Affine
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import total
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import RELU
from starverify.kernel.batched import LINE, Kind

# The error of a smooth function's polygon falls with the square of the number of its corners.
_SMOOTH_CORNERS = 8


def corner_count(activation: Activation) -> int:
    return len(activation.breakpoints) + 2 if activation.slopes else _SMOOTH_CORNERS


def noise_of(linear: Affine, inputs: Sequence[Interval], terms: int) -> Vector:
    """The operator's own deviation, and the rounding of its products, its bias and its sum."""
    pairs = zip(linear.maps, inputs, strict=True)
    size = total(*(each.carry(bounds.magnitude) for each, bounds in pairs))
    deviation = linear.deviation_on(*inputs)
    return deviation + rounding_error(3 * (size + np.abs(linear.bias) + deviation), terms)


def lines_of(
    activation: Activation, ranges: Interval, terms: int
) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    """The kind and the line of each neuron, without its bias and noise."""
    band, lines = activation.band(*ranges), np.zeros(len(ranges.lower), LINE)
    lines["slope"] = band.slope
    lines["center"], lines["radius"] = _centred(band.lower, band.upper, terms)
    # A stable neuron's multiplier is a rounded product with its slope.
    lines["radius"] += rounding_error(np.abs(band.slope) * ranges.magnitude, terms=1)
    lines["value_center"], lines["value_radius"] = _centred(*activation.interval(ranges), terms)
    kinds = np.where(band.slope == 0, Kind.FLAT, Kind.LINEAR).astype(np.uint8)
    kinds[(band.slope == 0) & (band.lower == 0) & (band.upper == 0)] = Kind.DEAD
    kinds[activation.unstable(*ranges)] = Kind.RELU if activation == RELU else Kind.UNSTABLE
    return kinds, lines


def polygons_of(activation: Activation, ranges: Interval, corners: int, terms: int) -> Matrix:
    """For each range, corners (z, center, radius) whose convex hull holds the graph over it."""
    lower, upper = ranges.lower[:, None], ranges.upper[:, None]
    polygons = np.empty((len(lower), corners, 3))
    if activation.slopes:
        knots = np.full(corners, np.inf)
        knots[: len(activation.breakpoints) + 1] = -np.inf, *activation.breakpoints
        knots = np.minimum(np.maximum(knots, lower), upper)
        center = activation.evaluate(knots)
        size = activation.lipschitz * np.abs(knots) + max(map(abs, activation.intercepts))
        radius = rounding_error(size, terms + 2)
    else:
        knots = np.minimum(lower + np.linspace(0, 1, corners) * (upper - lower), upper)
        knots[:, -1:] = upper
        # The lanes of a batch share most of their splits, and a curve's bands are slow to find.
        ends = np.hstack([lower, upper]).view("V16").ravel()
        _, firsts, copies = np.unique(ends, return_index=True, return_inverse=True)
        center, radius = (a[copies] for a in _around_segments(activation, knots[firsts], terms))
    polygons[..., 0], polygons[..., 1], polygons[..., 2] = knots, center, radius
    # One unknown corner must spoil the bound, and not only be passed over.
    polygons[~np.isfinite(polygons).all(axis=(1, 2))] = np.nan
    return polygons


def _around_segments(activation: Activation, knots: Matrix, terms: int) -> tuple[Matrix, Matrix]:
    """At each knot, an interval that holds the bands of the segments on both sides of it."""
    ends = np.array([knots[:, :-1], knots[:, 1:]])
    band = activation.band(ends[0].ravel(), ends[1].ravel())
    slope, least, most = (
        each.reshape(ends[0].shape) for each in (band.slope, band.lower, band.upper)
    )
    error = rounding_error(np.abs(slope * ends) + np.abs(least) + np.abs(most), terms=2)
    below, above = slope * ends + least - error, slope * ends + most + error
    lower, upper = np.full(knots.shape, np.inf), np.full(knots.shape, -np.inf)
    for side, place in enumerate((np.s_[:, :-1], np.s_[:, 1:])):
        lower[place] = np.minimum(lower[place], below[side])
        upper[place] = np.maximum(upper[place], above[side])
    return _centred(lower, upper, terms)


def _centred(lower: Vector, upper: Vector, terms: int) -> tuple[Vector, Vector]:
    error = rounding_error(np.abs(lower) + np.abs(upper), terms + 2)
    return lower / 2 + upper / 2, upper / 2 - lower / 2 + error
