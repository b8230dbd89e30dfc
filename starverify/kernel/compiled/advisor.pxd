cimport cython

from starverify.kernel.compiled.blocks cimport *
from starverify.kernel.compiled.cell cimport MOST_POINTS
from starverify.kernel.compiled.envelopes cimport *
from starverify.kernel.compiled.layers cimport Layer
from starverify.kernel.compiled.part cimport Part
from starverify.kernel.compiled.ranges cimport Ranges
from starverify.kernel.compiled.substitution cimport Rule, Slopes, Substitution

@cython.final
cdef class Advisor:
    cdef Arena arena
    cdef Part part
    cdef Ranges ranges
    cdef Substitution substitution
    cdef Py_ssize_t variables

    # By neuron: how much of the margins' bound its relaxation gives away.
    cdef double* gaps
    cdef Py_ssize_t widest_layer, widest_neuron

    # By variable.
    cdef double* gains
    cdef double* best_point

    cdef int measure_gaps(self, tuple alternatives) except -1
    cdef void share_gaps(self, Py_ssize_t start, Py_ssize_t lanes) noexcept
