cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.lp.input_polytope cimport MOST_POINTS
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.bab.subdomain cimport Subdomain
from starverify.kernel.bounds.neuron_bounds cimport NeuronBounds
from starverify.kernel.bounds.crown cimport Rule, Slopes, Crown

@cython.final
cdef class BranchingHeuristic:
    cdef Arena arena
    cdef Subdomain subdomain
    cdef NeuronBounds ranges
    cdef Crown crown
    cdef Py_ssize_t variables

    # By neuron: how much its relaxation loosens the bound on the margins.
    cdef double* gaps
    cdef Py_ssize_t widest_layer, widest_neuron

    # By variable.
    cdef double* gains
    cdef double* best_point

    cdef int measure_gaps(self, tuple alternatives) except -1
    cdef void share_gaps(self, Py_ssize_t start, Py_ssize_t lanes) noexcept
