cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.bounds.polygons cimport Interval
from starverify.kernel.bounds.taylor cimport hashed

cdef enum:
    CACHE_BITS = 12

# A variable lies from `lower` to `upper` with a probability in `mass`. Its place there, from 0 to 1,
# is then a uniform number plus at least `-behind` and at most `ahead`.
cdef struct Marginal:
    Py_ssize_t variable
    double lower, upper, behind, ahead
    Interval mass

@cython.final
cdef class Marginals:
    cdef Arena arena
    cdef bint is_uniform
    cdef double* scale
    cdef double* shift
    cdef Interval* totals
    cdef Marginal* cache

    cdef Marginal of(self, Py_ssize_t variable, double lower, double upper) noexcept
    cdef void measure(self, Marginal* side) noexcept
    cdef Interval between(self, Py_ssize_t variable, double lower, double upper) noexcept
    cdef double error(self, Py_ssize_t variable) noexcept
