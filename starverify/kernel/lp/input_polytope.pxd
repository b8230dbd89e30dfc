cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.lp.simplex cimport Outcome, Simplex

cdef enum:
    MOST_POINTS = 32

@cython.final
cdef class InputPolytope:
    cdef Arena arena
    cdef Simplex simplex
    cdef Py_ssize_t variables, count
    # A row for each variable and a column for each point.
    cdef double* points
    cdef double* values
    cdef double least, most
    cdef double* direction

    cdef tiled_void evaluate(self, double* form) noexcept
    cdef double minimize(self, double* form, double enough) noexcept
    cdef int cut(self, double* form, double bound) except -1
    cdef bint touches(self, Py_ssize_t variable, double face) noexcept
    cdef bint shrink(self) noexcept
    cdef void drop_implied_rows(self) noexcept
    cdef Py_ssize_t saved_size(self) noexcept
    cdef void save(self, double* target) noexcept
    cdef int load(self, const double* source) except -1
    cdef tuple arrays(self)
