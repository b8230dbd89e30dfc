cimport cython

from starverify.kernel.base.blocks cimport *

cpdef enum Outcome:
    OPTIMAL
    ENOUGH
    INFEASIBLE
    STALLED

cdef struct Candidate:
    double ratio
    Py_ssize_t column

@cython.final
cdef class Simplex:
    cdef Arena arena
    cdef readonly Py_ssize_t columns, rows, solves, pivots
    cdef Py_ssize_t stride, capacity
    cdef public double deadline
    cdef double objective_size
    cdef double* matrix
    cdef double* objective

    # By variable: first the columns, then the rows' activities.
    cdef double* lower
    cdef double* upper
    cdef double* size

    # By row of the tableau. The objective's row comes after the last.
    cdef double* tableau
    cdef double* value
    cdef Py_ssize_t* basic
    # The basic variable's bounds and `1 / size`, side by side for `worst_row`.
    cdef double* least
    cdef double* most
    cdef double* weight

    # By column of the tableau.
    cdef Py_ssize_t* nonbasic
    cdef double* position
    cdef double* move

    cdef Candidate* candidates
    cdef Py_ssize_t* flipped
    cdef Py_ssize_t flips
    cdef double* residual

    cdef readonly double bound
    cdef readonly Outcome outcome
    cdef double* point

    cdef int reserve(self, Py_ssize_t capacity) except -1
    cdef int add_row(self, const double* coefficients, double upper) except -1
    cdef void remove_row(self, Py_ssize_t row) noexcept
    cdef double minimize(self, const double* objective, double enough) noexcept
    cdef tiled_void start(self, const double* objective) noexcept
    cdef tiled_void resume(self) noexcept
    cdef tiled_void solve(self, double enough) noexcept
    cdef inline void set_basic(self, Py_ssize_t row, Py_ssize_t variable) noexcept
    cdef inline void evaluate_rows(self) noexcept
    cdef inline Py_ssize_t choose_row(self) noexcept
    cdef inline Py_ssize_t worst_row(self) noexcept
    cdef inline Py_ssize_t choose_among_few(self, Py_ssize_t row, double shortfall) noexcept
    cdef inline void eliminate_narrow(self, Py_ssize_t row, Py_ssize_t column, double step) noexcept
    cdef inline Py_ssize_t choose_column(self, Py_ssize_t row, double shortfall) noexcept
    cdef double gain(self, Py_ssize_t row, double shortfall) noexcept
    cdef inline void pivot(self, Py_ssize_t row, Py_ssize_t column, double target) noexcept
    cdef inline void read_point(self) noexcept
    cdef void read_multipliers(self, double* target) noexcept
    cdef bint proves_empty(self, Py_ssize_t row, double sign) noexcept
    cdef inline double certify(
        self, double* multipliers, double sign, double total, double size
    ) noexcept
