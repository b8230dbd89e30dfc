"""A polygon around the graph of any function whose convex and concave stretches are known.

On a stretch, the graph lies in the triangle of its chord and the tangents at its ends. Splitting
the tallest triangle again and again is the sandwich algorithm (Rote, "The convergence rate of the
Sandwich algorithm for approximating convex functions").
"""

import cython
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.libc.math import floor

# Further from zero, multiples of a period are too inexact to locate a stretch.
MAX_PHASE = cython.declare(double, 1e8)


def enclose_smooth(
    activation: Activation,
    low: double,
    high: double,
    triangles: Index,
    polygon: cython.pointer[Polygon],
) -> cython.bint:
    """False if f may be undefined or too large. An inflection triples the count of `triangles`."""
    segments = cython.declare(Segment[MAX_SEGMENTS])
    period, reach = activation.period, max(-low, high)
    if not -INFINITY < low <= high < INFINITY:
        return False
    if activation.is_step:
        return enclose_steps(activation, low, high, polygon)
    is_whole_period: cython.bint = period > 0 and (high - low > period or reach > MAX_PHASE)
    if is_whole_period:
        count = list_stretches(activation, 0, 1.001 * period, segments)
    else:
        count = list_stretches(activation, low, high, segments)
    if count == 0:
        return False
    last = segments[count - 1].right
    polygon.curvature = segments[0].curvature if count == 1 and not is_whole_period else 0
    most: Index = min(triangles * (2 * count - 1), MAX_SEGMENTS)
    count = refine(activation.formula, segments, count, most)

    polygon.tangent = segments[min(count - 1, 1)].left.slope
    polygon.count, polygon.slopes = 0, Interval(low=last.slope, high=last.slope)
    for k in range(count):
        add_sample(polygon, segments[k].left)
        add_point(polygon, segments[k].apex_z, segments[k].apex_y)
    add_sample(polygon, last)
    limit, values = activation.max_slope, Interval(low=INFINITY, high=-INFINITY)
    for k in range(polygon.count):
        values.low, values.high = min(values.low, polygon.y[k]), max(values.high, polygon.y[k])
        if not fabs(polygon.y[k]) <= activation.max_value:
            return False
    values.low, values.high = max(values.low, activation.least), min(values.high, activation.most)
    polygon.values = values
    polygon.slopes.low = min(max(-limit, polygon.slopes.low), limit)
    polygon.slopes.high = max(min(limit, polygon.slopes.high), -limit)
    if is_whole_period:
        polygon.count, polygon.slopes = 0, Interval(low=0, high=0)
        for k in range(4):
            add_point(polygon, low if k < 2 else high, values.high if k % 2 else values.low)
    return True


def hull_slope(polygon: cython.pointer[Polygon], side: double, position: double) -> double:
    """The slope of the lower (-1) or upper (1) hull at this share of the range, or the chord (0).

    Each step swaps an end of the trial edge for the point that lies furthest outside it.
    """
    if position == 0.5 and side * polygon.curvature < 0:
        return min(max(polygon.slopes.low, polygon.tangent), polygon.slopes.high)
    # On its other side, the hull of a single stretch is the chord.
    side = 0 if side * polygon.curvature > 0 else side
    z, y = polygon.z, polygon.y
    left: Index = 0
    right = polygon.count - 1
    at = z[right] - (1 - position) * (z[right] - z[0])
    slope: double = 0
    for _ in range(polygon.count):
        slope = (y[right] - y[left]) / max(z[right] - z[left], underflow())
        furthest, distance = left, 0.0
        for k in range(polygon.count if side else 0):
            outside = side * (y[k] - y[left] - slope * (z[k] - z[left]))
            if outside > distance:
                furthest, distance = k, outside
        if furthest in (left, right):
            break
        if z[furthest] == z[0] or (position > 0 and z[furthest] < at):
            left = furthest
        else:
            right = furthest
    return min(max(polygon.slopes.low, slope), polygon.slopes.high)


@cython.cfunc
@cython.exceptval(check=False)
def enclose_steps(
    activation: Activation, low: double, high: double, polygon: cython.pointer[Polygon]
) -> cython.bint:
    """The hull of a staircase has its corners at the ends, and at the first and the last jump."""
    first, last = sample(activation.formula, low).y, sample(activation.formula, high).y
    polygon.count, polygon.curvature = 0, 0
    polygon.values = Interval(low=first, high=last)
    polygon.slopes = Interval(low=0, high=activation.max_slope)
    add_point(polygon, low, first)
    for k in range(2 if first < last else 0):
        y = last - 1 if k else first
        z = min(max(activation.jump_spacing * y + activation.jump_offset, low), high)
        add_point(polygon, z, y)
        add_point(polygon, z, y + 1)
    add_point(polygon, high, last)
    return max(-first, last) <= activation.max_value


@cython.cfunc
@cython.exceptval(check=False)
def list_stretches(
    activation: Activation, low: double, high: double, segments: cython.pointer[Segment]
) -> Index:
    """A segment for each stretch in the range. Returns their count, or 0 if one is undefined."""
    period, left = activation.period, sample(activation.formula, low)
    shift = (floor(low / period) - 1) * period if period else 0.0
    count: Index = 0
    while True:
        for k in range(activation.stretch_count):
            end = activation.stretch_ends[k] + shift
            if end <= low:
                continue
            if activation.curvatures[k] == 0 or count == MAX_SEGMENTS:
                return 0
            right = sample(activation.formula, min(end, high))
            segments[count], left = segment_between(left, right, activation.curvatures[k]), right
            count += 1
            if end >= high:
                return count
        shift += period


@cython.cfunc
@cython.exceptval(check=False)
def refine(formula: Formula, segments: cython.pointer[Segment], count: Index, most: Index) -> Index:
    while count < most:
        tallest = segments
        for k in range(1, count):
            tallest = segments + k if segments[k].height > tallest.height else tallest
        left, right, z = tallest.left, tallest.right, tallest.apex_z
        if not tallest.height > 0:
            break
        is_inside: cython.bint = left.z < z < right.z
        # The tangent in the middle of a single stretch is the line that leaves the least area.
        middle = sample(formula, z if is_inside and count > 1 else (left.z + right.z) / 2)
        segments[count] = segment_between(middle, right, tallest.curvature)
        tallest[0] = segment_between(left, middle, tallest.curvature)
        count += 1
    return count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def sample(formula: Formula, z: double) -> Sample:
    """The errors are twice what `SmoothActivation` allows, which pays for a tangent's rounding."""
    formula.run(z, max(formula.value, formula.derivative))
    y, slope = formula.registers[formula.value], formula.registers[formula.derivative]
    y_error = rounding_share(30) * (fabs(y) + (fabs(z * slope) if z else 0.0)) + underflow()
    slope_error = y_error + rounding_share(30) * fabs(slope)
    return Sample(z=z, y=y, slope=slope, y_error=y_error, slope_error=slope_error)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def segment_between(left: Sample, right: Sample, curvature: double) -> Segment:
    """The apex is about where the tangents cross. Any z is sound, with the outer tangent's y."""
    width, rise = right.z - left.z, right.y - left.y
    share = (rise / width - right.slope) / (left.slope - right.slope)
    share = share if 0 <= share <= 1 else 0.5
    z = min(left.z + share * width, right.z)
    first, second = under_tangent(left, z, curvature), under_tangent(right, z, curvature)
    depth = first if first < second or first != first else second
    height = curvature * (left.y + share * rise) - depth - 2 * (left.y_error + right.y_error)
    return Segment(
        left=left, right=right, curvature=curvature,
        apex_z=z, apex_y=curvature * depth, height=height,
    )  # fmt: skip


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def under_tangent(at: Sample, z: double, curvature: double) -> double:
    """A lower bound at z on the tangent of `curvature * f`."""
    run = z - at.z
    rise = curvature * at.slope * run - at.slope_error * fabs(run) if run else 0.0
    return curvature * at.y - at.y_error + rise


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def add_sample(polygon: cython.pointer[Polygon], at: Sample) -> cython.void:
    add_point(polygon, at.z, at.y - at.y_error)
    add_point(polygon, at.z, at.y + at.y_error)
    polygon.slopes.low = min(polygon.slopes.low, at.slope)
    polygon.slopes.high = max(polygon.slopes.high, at.slope)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def add_point(polygon: cython.pointer[Polygon], z: double, y: double) -> cython.void:
    polygon.z[polygon.count], polygon.y[polygon.count] = z, y
    polygon.count += 1
