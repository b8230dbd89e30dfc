cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.lp.input_polytope cimport InputPolytope
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.bounds.neuron_bounds cimport NeuronBounds
from starverify.kernel.lp.simplex cimport Simplex
from starverify.kernel.bounds.crown cimport Slopes, Crown

@cython.final
cdef class Subdomain:
    cdef Arena arena
    cdef readonly NeuronBounds ranges
    cdef Crown crown
    cdef readonly InputPolytope polytope
    cdef Layer margins
    cdef Py_ssize_t last
    cdef public double deadline
    cdef bint by_lp

    # By lane.
    cdef Py_ssize_t* places
    cdef double* signs
    cdef double* enough

    # By margin, a cut: the margin can be at most zero only where `form . x <= limit`.
    cdef double* forms
    cdef double* limits
    cdef Py_ssize_t* wanted

    cdef double* form
    cdef double* hull

    cpdef bytes save(self)
    cdef int hold(self, Py_ssize_t index, Py_ssize_t place, double sign, double limit) except -1
    cpdef bint shrink(self)
    cdef void take_box(self) noexcept
    cdef Py_ssize_t relax_layers(self, bint tightens, Py_ssize_t steps) except -2
    cdef void tighten_layer(self, Py_ssize_t index, Py_ssize_t steps) noexcept
    cdef void bound_lanes(self, Py_ssize_t index, Py_ssize_t count, Py_ssize_t steps) noexcept
    cdef int bound_margins(self, tuple alternatives, Py_ssize_t steps) except -1
    cdef double bound_of(self, tuple alternative) except? -1
    cdef bint cut_to(self, tuple alternative) except -1
