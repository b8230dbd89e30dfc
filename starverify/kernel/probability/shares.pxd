cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.bounds.polygons cimport Interval
from starverify.kernel.probability.marginals cimport Marginal

cdef enum:
    # A half-space's volume has a term for each corner, so only this many variables take part.
    MOST_EDGES = 8
    EDGE_ROOM = MOST_EDGES + 1
    MOST_SQUARES = 1 << (MOST_EDGES - 2)

@cython.final
cdef class Shares:
    cdef Arena arena
    cdef Py_ssize_t variables, margins, alternatives
    # The margins of each alternative, and last of the region.
    cdef Py_ssize_t* starts
    cdef Py_ssize_t* members

    # The box, by variable.
    cdef Marginal* sides

    # By output: its plane, and at least the probability that it is at most zero.
    cdef double* planes
    cdef double* chances

    # What `combine` finds. A margin is marked if deciding it would narrow the bounds.
    cdef Interval unsafe, inside
    cdef Py_ssize_t* is_marked

    cdef Py_ssize_t* listed
    cdef Py_ssize_t* rarest
    cdef double* merged

    cdef inline double* plane(self, Py_ssize_t output) noexcept:
        return self.planes + output * (self.variables + 1)

    cdef void bound_output(
        self, Py_ssize_t output, const double* slopes, Py_ssize_t stride, double offset
    ) noexcept
    cdef void combine(self) noexcept
    cdef Interval all_hold(self, Py_ssize_t alternative) noexcept
    cdef double any_of(self, Py_ssize_t* outputs, Py_ssize_t count) noexcept
    cdef void merge(self, double* other) noexcept
    cdef Interval mass(self) noexcept

cdef tiled_void volume_below(double* edges, Py_ssize_t count, double limit, double* volume) noexcept
