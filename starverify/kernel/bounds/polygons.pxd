from libc.math cimport INFINITY, fabs

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.formulas cimport Formula
from starverify.kernel.base.layers cimport Activation

cdef enum:
    MAX_SEGMENTS = 32
    MAX_POINTS = 3 * MAX_SEGMENTS + 2

cdef struct Interval:
    double low, high

# Points whose convex hull holds the graph. The first and the last are at the ends of the range.
cdef struct Polygon:
    double z[MAX_POINTS]
    double y[MAX_POINTS]
    Py_ssize_t count
    Interval values, slopes
    # If the range is a single stretch: its curvature, and the slope in its middle.
    double curvature, tangent

cdef struct Sample:
    double z, y, slope, y_error, slope_error

# The graph between two samples is convex (1) or concave (-1), and so lies in a triangle with them.
cdef struct Segment:
    Sample left, right
    double curvature, apex_z, apex_y, height

cdef inline Interval offsets_of(
    Activation activation, double* z, double* y, Py_ssize_t count, double slope
) noexcept:
    """The range of `f(z) - slope * z`, rounded outward. It is sound for any slope."""
    cdef double low = INFINITY, high = -INFINITY, offset, error
    cdef Py_ssize_t k
    for k in range(count):
        offset = y[k] - slope * z[k]
        error = rounding_share(8) * (fabs(y[k]) + fabs(slope * z[k]) + activation.intercept_size)
        low, high = min(low, offset - error), max(high, offset + error)
    return Interval(low - underflow(), high + underflow())

cdef bint enclose_smooth(
    Activation activation, double low, double high, Py_ssize_t refinement, Polygon* polygon
) noexcept
cdef double hull_slope(Polygon* polygon, double side, double position) noexcept
