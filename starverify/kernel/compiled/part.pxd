cimport cython

from starverify.kernel.compiled.blocks cimport *
from starverify.kernel.compiled.cell cimport Cell
from starverify.kernel.compiled.envelopes cimport *
from starverify.kernel.compiled.curves cimport *
from starverify.kernel.compiled.layers cimport Layer
from starverify.kernel.compiled.ranges cimport Ranges
from starverify.kernel.compiled.simplex cimport Simplex
from starverify.kernel.compiled.substitution cimport Slopes, Substitution

@cython.final
cdef class Part:
    cdef Arena arena
    cdef Ranges ranges
    cdef Substitution substitution
    cdef readonly Cell cell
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
    cdef Py_ssize_t relax_layers(self, bint tightens, Py_ssize_t steps) noexcept
    cdef void tighten_layer(self, Py_ssize_t index, Py_ssize_t steps) noexcept
    cdef void bound_lanes(self, Py_ssize_t index, Py_ssize_t count, Py_ssize_t steps) noexcept
    cdef int bound_margins(self, tuple alternatives, Py_ssize_t steps) except -1
    cdef double bound_of(self, tuple alternative) except? -1
    cdef bint cut_to(self, tuple alternative) except -1
