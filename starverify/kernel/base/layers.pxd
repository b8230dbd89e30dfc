cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.formulas cimport Formula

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

cdef class Activation:
    cdef Arena arena
    cdef bint is_smooth

    # Of a piecewise-linear function. `slope_jump` is the largest difference between two slopes.
    cdef public Py_ssize_t breakpoint_count
    cdef public double slope_jump
    cdef double* breakpoints
    cdef double* slopes
    cdef double* intercepts
    cdef double breakpoint_size, intercept_size

    # Of a smooth function. A curvature is 1 for convex, -1 for concave and 0 for undefined.
    cdef Formula formula
    cdef Py_ssize_t stretch_count
    cdef double* stretch_ends
    cdef double* curvatures
    cdef double period
    # It has no value outside `least` and `most`, and one larger than `max_value` is refused.
    cdef double least, most, max_value
    # A step function leaves the value y at `jump_spacing * y + jump_offset`.
    cdef bint is_step
    cdef double jump_spacing, jump_offset

    # No line of a relaxation is steeper. It is at least 1.
    cdef double max_slope

@cython.final
cdef class Layer(Activation):
    cdef readonly Py_ssize_t first, width, end
    cdef list links
    cdef double* bias
    cdef double* weight_size
    cdef double* weight_error
    cdef double* bias_error
    cdef double relative_error, summed_terms, unit_roundoff
