cimport cython

from starverify.kernel.bab.subdomain cimport Subdomain
from starverify.kernel.base.blocks cimport *
from starverify.kernel.bounds.crown cimport Slopes
from starverify.kernel.bounds.taylor cimport MOST_VARIABLES, TaylorModels
from starverify.kernel.probability.shares cimport Shares

cdef enum:
    MOST_LEVELS = 32
    MOST_FORM = MOST_VARIABLES + 1

cdef class PartBounder:
    cdef Arena arena
    cdef Subdomain subdomain
    cdef Shares shares
    cdef double* pad
    # A descent with about this many parts takes some milliseconds. With none, there is no descent.
    cdef Py_ssize_t usual_parts
    # By margin: how much further apart the noise puts its two planes.
    cdef double* errors

    cdef bint begin(self) noexcept
    cdef void bound(self, Py_ssize_t level) noexcept
    cdef void add_gains(self, Py_ssize_t level, double* weights, double* gains) noexcept
    cdef void hand_down(self, Py_ssize_t level) noexcept

@cython.final
cdef class TaylorBounder(PartBounder):
    cdef TaylorModels models
    # The outputs that are to be bounded together.
    cdef Py_ssize_t lanes[BLOCK]
    cdef Py_ssize_t count

    cdef void bound_lanes(self) noexcept
