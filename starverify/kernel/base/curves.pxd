cdef enum Curve:
    NO_CURVE
    SIGMOID
    TANH
    SOFTPLUS
    EXP

cdef struct Line:
    double slope, offset

cdef Curve curve_named(str name) except? NO_CURVE
cdef double curve_value(Curve curve, double z) noexcept
cdef double curve_slope(Curve curve, double z) noexcept
cdef double curve_error(double low, double high) noexcept
cdef Line line_below(Curve curve, double sign, double low, double high) noexcept
