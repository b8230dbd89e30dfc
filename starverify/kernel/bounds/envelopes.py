"""A polygon around an activation's graph over a range.

Soundness rests on the corners alone. The sides and the chord only suggest good slopes.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.libc.math import INFINITY, fabs


def enclose(layer: Layer, low: double, high: double, envelope: cython.pointer[Envelope]) -> None:
    if layer.curve != Curve.NO_CURVE:
        enclose_curve(layer.curve, low, high, envelope)
        return
    envelope.z[0] = low
    for k in range(1, CORNERS):
        envelope.z[k] = (
            min(max(layer.breakpoints[k - 1], low), high) if k <= layer.breakpoint_count else high
        )
    for k in range(CORNERS):
        envelope.y[k] = activate(layer, envelope.z[k])
    envelope.chord = slope_between(envelope, 0, CORNERS - 1, layer.lipschitz)
    envelope.below = hull_side(envelope, 1, layer.lipschitz)
    envelope.above = hull_side(envelope, -1, layer.lipschitz)


def split_point(layer: Layer, low: double, high: double, near: double) -> double:
    """The breakpoint within the range that is closest to `near`, or else the middle."""
    point, distance = (low + high) / 2, INFINITY
    for bend in range(layer.breakpoint_count):
        breakpoint = layer.breakpoints[bend]
        if low < breakpoint < high and fabs(breakpoint - near) < distance:
            point, distance = breakpoint, fabs(breakpoint - near)
    return point


def offsets(layer: Layer, envelope: cython.pointer[Envelope], slope: double) -> Interval:
    """The range of `f(z) - slope * z`, rounded outward."""
    low, high, size = INFINITY, -INFINITY, layer.intercept_size
    for k in range(CORNERS):
        offset = envelope.y[k] - slope * envelope.z[k]
        low, high = min(low, offset), max(high, offset)
        size = max(size, fabs(envelope.y[k]) + layer.lipschitz * fabs(envelope.z[k]))
    error = rounding_share(8) * size + underflow()
    return Interval(low=low - error, high=high + error)


@cython.cfunc
@cython.exceptval(check=False)
def enclose_curve(
    curve: Curve, low: double, high: double, envelope: cython.pointer[Envelope]
) -> cython.void:
    below, above = line_below(curve, 1, low, high), line_below(curve, -1, -high, -low)
    for k in range(2):
        z = high if k else low
        envelope.z[k], envelope.y[k] = z, below.slope * z + below.offset
        envelope.z[2 + k], envelope.y[2 + k] = z, above.slope * z - above.offset
    envelope.below = Side(z=low, y=envelope.y[0], slope=below.slope, turn=0)
    envelope.above = Side(z=low, y=envelope.y[2], slope=above.slope, turn=0)
    envelope.chord = (below.slope + above.slope) / 2


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def hull_side(envelope: cython.pointer[Envelope], sign: double, lipschitz: double) -> Side:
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
    longer = slope_between(envelope, 0, hinge, lipschitz)
    shorter = slope_between(envelope, hinge, CORNERS - 1, lipschitz)
    if z[CORNERS - 1] - z[hinge] > z[hinge] - z[0]:
        longer, shorter = shorter, longer
    return Side(z=z[hinge], y=y[hinge], slope=longer, turn=shorter - longer)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def slope_between(
    envelope: cython.pointer[Envelope], start: Index, end: Index, lipschitz: double
) -> double:
    run = max(envelope.z[end] - envelope.z[start], underflow())
    return min(max((envelope.y[end] - envelope.y[start]) / run, -lipschitz), lipschitz)
