from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.curves cimport *
from starverify.kernel.base.layers cimport Layer

cdef enum:
    CORNERS = 4

# The lines through `(z, y)` with slopes from `slope` to `slope + turn` all keep to one side.
cdef struct Side:
    double z, y, slope, turn

cdef struct Envelope:
    double z[CORNERS]
    double y[CORNERS]
    Side below, above
    double chord

cdef struct Interval:
    double low, high

cdef inline Py_ssize_t piece_above(Layer layer, double z) noexcept:
    cdef Py_ssize_t bend, piece = 0
    for bend in range(layer.breakpoint_count):
        piece += z >= layer.breakpoints[bend]
    return piece

cdef inline bint is_unstable(Layer layer, double low, double high) noexcept:
    cdef Py_ssize_t piece = piece_above(layer, low)
    return layer.curve != NO_CURVE or (piece < layer.breakpoint_count and layer.breakpoints[piece] < high)

cdef inline double activate(Layer layer, double z) noexcept:
    if layer.curve != NO_CURVE:
        return curve_value(layer.curve, z)
    cdef Py_ssize_t piece = piece_above(layer, z)
    return layer.slopes[piece] * z + layer.intercepts[piece]

cdef void enclose(Layer layer, double low, double high, Envelope* envelope) noexcept
cdef double split_point(Layer layer, double low, double high, double near) noexcept
cdef Interval offsets(Layer layer, Envelope* envelope, double slope) noexcept
