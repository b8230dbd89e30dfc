cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.curves cimport Curve, curve_named

@cython.final
cdef class Weights:
    cdef Arena arena
    cdef Py_ssize_t width
    cdef double* entries
    cdef double** chosen_rows
    # Compressed rows, or NULL where the matrix is dense.
    cdef Py_ssize_t* starts
    cdef Py_ssize_t* columns

    cdef void choose(self, Py_ssize_t* rows, Py_ssize_t count) noexcept
    cdef void add_products(
        self, double* target, Py_ssize_t target_stride, Py_ssize_t height,
        double* factors, Py_ssize_t factor_stride, Py_ssize_t* rows, Py_ssize_t count,
    ) noexcept
    cdef void add_absolute_rows(
        self, double* target, double* factors, Py_ssize_t* rows, Py_ssize_t count
    ) noexcept
    cdef tiled_void add_to_lanes(
        self, Weights transposed, Lanes* target, Py_ssize_t* rows, Py_ssize_t row_count,
        Lanes* source, Py_ssize_t* columns, Py_ssize_t column_count,
    ) noexcept
    cdef inline void add_to_wholes(
        self, Lanes* target, Py_ssize_t* places,
        Lanes* source, Py_ssize_t* columns, Py_ssize_t column_count,
    ) noexcept
    cdef inline void add_to_halves(
        self, Lanes* target, Py_ssize_t* places,
        Lanes* source, Py_ssize_t* columns, Py_ssize_t column_count,
    ) noexcept

@cython.final
cdef class Link:
    cdef Layer source
    cdef Weights by_source, by_target

@cython.final
cdef class Layer:
    cdef Arena arena
    cdef readonly Py_ssize_t first, width, end
    cdef list links
    cdef double* bias
    cdef double* weight_size
    cdef double* weight_error
    cdef double* bias_error

    cdef Curve curve
    cdef Py_ssize_t breakpoint_count
    cdef double* breakpoints
    cdef double* slopes
    cdef double* intercepts
    cdef double slope_jump, lipschitz, breakpoint_size, intercept_size
