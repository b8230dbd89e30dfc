"""The relaxation of a neuron: four corners whose convex hull holds its activation's graph.

Soundness rests on the corners alone. The sides and the chord only suggest good slopes.
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double

# A search relaxes each neuron at every node, so its polygons have this few triangles a stretch.
TRIANGLES = cython.declare(Index, 2)


def enclose(
    activation: Activation, low: double, high: double, envelope: cython.pointer[Envelope]
) -> None:
    if activation.is_smooth:
        enclose_between_lines(activation, low, high, envelope)
        return
    list_corners(activation, low, high, envelope.z, envelope.y)
    envelope.chord = slope_between(envelope, 0, CORNERS - 1, activation.max_slope)
    envelope.below = hull_side(envelope, 1, activation.max_slope)
    envelope.above = hull_side(envelope, -1, activation.max_slope)


def bands(
    activation: Activation,
    lower: cython.const[double][::1],
    upper: cython.const[double][::1],
    lines: cython.const[double][:, ::1],
):
    """For each line and neuron, a slope and the two offsets.

    A row of `lines` is a side of the hull and a position in [0, 1], or else CHORD or FLAT.
    """
    found: double[:, :, ::1] = np.empty((len(lines), 3, len(lower)))
    polygon = cython.declare(Polygon)
    for i in range(lower.shape[0]):
        low, high = lower[i], upper[i]
        is_bounded: cython.bint = -INFINITY < low <= high < INFINITY
        if activation.is_smooth:
            is_bounded = enclose_smooth(
                activation, low, high, MAX_SEGMENTS, cython.address(polygon)
            )
        else:
            list_corners(activation, low, high, polygon.z, polygon.y)
            polygon.count, polygon.curvature = CORNERS, 0
            polygon.slopes = Interval(low=-activation.max_slope, high=activation.max_slope)
        for k in range(lines.shape[0]):
            side, position = lines[k, 0], lines[k, 1]
            if not is_bounded:
                slope, band = 0.0, Interval(low=-INFINITY, high=INFINITY)
            elif position >= 0 and not is_unstable(activation, low, high):
                piece = piece_above(activation, low)
                slope, intercept = activation.slopes[piece], activation.intercepts[piece]
                band = Interval(low=intercept, high=intercept)
            else:
                slope = hull_slope(cython.address(polygon), side, position) if position >= 0 else 0
                band = offsets_of(activation, polygon.z, polygon.y, polygon.count, slope)
            found[k, 0, i], found[k, 1, i], found[k, 2, i] = slope, band.low, band.high
    return np.asarray(found)


def split_point(activation: Activation, low: double, high: double, near: double) -> double:
    """The breakpoint within the range that is closest to `near`, or else the middle."""
    point, distance = (low + high) / 2, INFINITY
    for k in range(activation.breakpoint_count):
        breakpoint = activation.breakpoints[k]
        if low < breakpoint < high and fabs(breakpoint - near) < distance:
            point, distance = breakpoint, fabs(breakpoint - near)
    return point


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def list_corners(
    activation: Activation, low: double, high: double, z: cython.p_double, y: cython.p_double
) -> cython.void:
    """The corners of a piecewise-linear graph. A breakpoint out of range repeats an end."""
    z[0] = low
    for k in range(1, CORNERS):
        z[k] = high
        if k <= activation.breakpoint_count:
            z[k] = min(max(activation.breakpoints[k - 1], low), high)
    for k in range(CORNERS):
        y[k] = activate(activation, z[k])


@cython.cfunc
@cython.exceptval(check=False)
def enclose_between_lines(
    activation: Activation, low: double, high: double, envelope: cython.pointer[Envelope]
) -> cython.void:
    """A smooth graph lies between the two lines that leave the least area."""
    polygon = cython.declare(Polygon)
    is_bounded = enclose_smooth(activation, low, high, TRIANGLES, cython.address(polygon))
    envelope.values = polygon.values if is_bounded else Interval(low=-INFINITY, high=INFINITY)
    for is_above in range(2):
        slope, band = 0.0, envelope.values
        if is_bounded:
            slope = hull_slope(cython.address(polygon), 2 * is_above - 1, 0.5)
            band = offsets_of(activation, polygon.z, polygon.y, polygon.count, slope)
        offset = band.high if is_above else band.low
        z, y = envelope.z + 2 * is_above, envelope.y + 2 * is_above
        for k in range(2):
            z[k] = high if k else low
            error = rounding_share(2) * (fabs(slope * z[k]) + fabs(offset))
            y[k] = slope * z[k] + offset + (error if is_above else -error)
        line = Side(z=low, y=y[0], slope=slope, turn=0)
        if is_above:
            envelope.above = line
        else:
            envelope.below = line
    envelope.chord = (envelope.below.slope + envelope.above.slope) / 2


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def hull_side(envelope: cython.pointer[Envelope], sign: double, max_slope: double) -> Side:
    """The two edges at the corner that is furthest below (1) or above (-1) the chord, if any is."""
    z, y = envelope.z, envelope.y
    hinge: Index = 0
    furthest: double = 0
    for k in range(1, CORNERS - 1):
        distance = sign * (y[0] + envelope.chord * (z[k] - z[0]) - y[k])
        if distance > furthest and z[0] < z[k] < z[CORNERS - 1]:
            hinge, furthest = k, distance
    if hinge == 0:
        return Side(z=z[0], y=y[0], slope=envelope.chord, turn=0)
    longer = slope_between(envelope, 0, hinge, max_slope)
    shorter = slope_between(envelope, hinge, CORNERS - 1, max_slope)
    if z[CORNERS - 1] - z[hinge] > z[hinge] - z[0]:
        longer, shorter = shorter, longer
    return Side(z=z[hinge], y=y[hinge], slope=longer, turn=shorter - longer)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def slope_between(
    envelope: cython.pointer[Envelope], start: Index, end: Index, max_slope: double
) -> double:
    run = max(envelope.z[end] - envelope.z[start], underflow())
    return min(max((envelope.y[end] - envelope.y[start]) / run, -max_slope), max_slope)
