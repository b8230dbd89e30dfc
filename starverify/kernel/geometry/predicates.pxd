cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.lp.simplex cimport Outcome, Simplex

@cython.final
cdef class Predicates:
    cdef Arena arena
    cdef readonly Simplex simplex
    cdef Py_ssize_t count, variables
    cdef const double[::1] boxes, rows
    cdef const Py_ssize_t[::1] starts
    cdef double* objective

    cdef int load(self, Py_ssize_t index) except -1
    cdef double least_in_box(self, const double* form) noexcept
    cdef bint farthest(self, const double* pair, double x, double y, double* corner) noexcept
    cdef int refine(
        self, const double* pair, double* start, double* end, double tolerance, int depth, Buffer buffer
    ) except -1
