cimport cython
from libc.math cimport INFINITY, frexp, ldexp, rint

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.bab.subdomain cimport Subdomain
from starverify.kernel.bounds.crown cimport Crown, Rule, Slopes
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.bounds.neuron_bounds cimport NeuronBounds
from starverify.kernel.lp.simplex cimport Outcome, Simplex

cdef enum:
    BY_CROWN_BELOW = 1
    BY_CROWN_ABOVE = 2
    BY_INTERVALS = 4
    STEEPEST = 255
    # The face of a lane that is to show the whole box empty.
    NO_FACE = -1

@cython.final
cdef class Justifier:
    cdef Arena arena
    cdef Subdomain subdomain
    cdef NeuronBounds ranges
    cdef Crown crown
    cdef Simplex simplex
    cdef Py_ssize_t variables, margins
    cdef readonly Py_ssize_t neurons
    cdef bint uses_intervals
    cdef double slack
    cdef double* radii
    cdef double* before
    cdef double* direction
    cdef double* of_rows
    cdef unsigned char* slopes

    # By goal. The face 2j is the lower one of variable j, and 2j + 1 the upper.
    cdef Py_ssize_t goals
    cdef Py_ssize_t* faces
    cdef Py_ssize_t* targets
    cdef double* multipliers
    cdef double* bounds
    cdef double* errors
    cdef unsigned char* own_slopes

    cdef void tighten(self, Py_ssize_t index, unsigned char* flags) noexcept
    cdef int plan_goals(self, tuple alternative) except -1
    cdef int add_goal(self, Py_ssize_t face, tuple alternative) except -1
    cdef void bound_goals(self, Py_ssize_t first) noexcept
    cdef void keep_better(self, Py_ssize_t first, bint has_alphas) noexcept
    cdef void round_alphas(self) noexcept
    cdef double unit(self, Py_ssize_t goal) noexcept
    cdef bytes record(self, Py_ssize_t goal)
