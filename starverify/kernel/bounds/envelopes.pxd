from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.layers cimport Activation
from starverify.kernel.bounds.polygons cimport *

cdef enum:
    CORNERS = 4

# Each line through `(z, y)` with a slope of `slope + alpha * turn`, for alpha in [0, 1], bounds
# the graph on this side.
cdef struct Side:
    double z, y, slope, turn

cdef struct Envelope:
    double z[CORNERS]
    double y[CORNERS]
    Side below, above
    double chord
    # The range of a smooth function's values, which is infinite where it cannot be bounded.
    Interval values

cdef inline Py_ssize_t piece_above(Activation activation, double z) noexcept:
    cdef Py_ssize_t k, piece = 0
    for k in range(activation.breakpoint_count):
        piece += z >= activation.breakpoints[k]
    return piece

cdef inline bint is_unstable(Activation activation, double low, double high) noexcept:
    cdef Py_ssize_t piece = piece_above(activation, low)
    return activation.is_smooth or (
        piece < activation.breakpoint_count and activation.breakpoints[piece] < high
    )

cdef inline double activate(Activation activation, double z) noexcept:
    if activation.is_smooth:
        activation.formula.run(z, activation.formula.value)
        return activation.formula.registers[activation.formula.value]
    cdef Py_ssize_t piece = piece_above(activation, z)
    return activation.slopes[piece] * z + activation.intercepts[piece]

cdef inline Interval offsets(Activation activation, Envelope* envelope, double slope) noexcept:
    return offsets_of(activation, envelope.z, envelope.y, CORNERS, slope)

cdef void enclose(Activation activation, double low, double high, Envelope* envelope) noexcept
cdef double split_point(Activation activation, double low, double high, double near) noexcept
