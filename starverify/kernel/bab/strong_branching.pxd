cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.bab.subdomain cimport Subdomain
from starverify.kernel.bab.relaxed_star cimport UnstableNeuron, RelaxedStar
from starverify.kernel.lp.simplex cimport Simplex

@cython.final
cdef class StrongBranching:
    cdef Arena arena
    # By neuron: how often, and how lately, a split of it took subdomain in a proof.
    cdef double* credit
    cdef double award
    cdef Py_ssize_t neuron_count

    # By unstable neuron of the current star.
    cdef double* scores
    cdef double* arguments
    # By row of the star: its row in the tableau, or -1 less its column there.
    cdef Py_ssize_t* place_of
    cdef Py_ssize_t capacity

    cdef int locate(self, Simplex simplex) except -1
    cdef void score(self, RelaxedStar star, bint is_flat, bint any_unstable) noexcept
    cdef Py_ssize_t take_best(self, Py_ssize_t count) noexcept
    cdef double point_of(self, RelaxedStar star, Py_ssize_t k) noexcept
    cdef double penalty(self, RelaxedStar star, Py_ssize_t k, double low, double high) noexcept
