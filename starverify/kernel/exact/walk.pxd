cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.lp.input_polytope cimport InputPolytope
from starverify.kernel.exact.error_backsubstitution cimport ErrorBacksubstitution
from starverify.kernel.exact.affine_forms cimport AffineForms
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.exact.unsafe cimport UnsafeSet

cpdef enum Pause:
    NEVER
    AT_SUSPECT
    AT_STAR

cdef enum Step:
    SPLIT
    SETTLED
    EMPTY

@cython.final
cdef class Walk:
    cdef Arena arena
    cdef AffineForms forms
    cdef ErrorBacksubstitution backsubstitution
    cdef InputPolytope polytope
    cdef UnsafeSet unsafe
    cdef Py_ssize_t last
    cdef bint prefilter, always_tightens

    # The current node.
    cdef Py_ssize_t index
    cdef double share
    # The number of layers whose forms agree with the ranges before them.
    cdef Py_ssize_t ready

    # The neurons of the current layer whose range may still cross a breakpoint.
    cdef Py_ssize_t* undecided
    cdef Py_ssize_t undecided_count
    cdef double* form
    cdef Py_ssize_t split_neuron
    cdef double split_point

    cdef Py_ssize_t stars
    cdef double settled, check_seconds
    cdef Buffer suspects

    cpdef bint run(self, list nodes, double until, double deadline, Pause pause) except -1
    cdef bytes save(self)
    cdef double* save_ranges(self, Layer layer, double* target) noexcept
    cdef int complete(self, list nodes) except -1
    cdef int load(self, bytes node) except -1
    cdef Step descend(self, list nodes, double until) except? EMPTY
    cdef Step settle(self, Layer layer) noexcept
    cdef void bound_over_box(self, Layer layer) noexcept
    cdef void list_undecided(self, Layer layer) noexcept
    cdef void drop_decided(self, Layer layer) noexcept
    cdef inline double overlap(self, Py_ssize_t neuron) noexcept
    cdef inline double crossed(self, Layer layer, Py_ssize_t neuron) noexcept
    cdef double tighten(self, Layer layer, Py_ssize_t neuron) noexcept
    cdef void enter(self, Py_ssize_t index) noexcept
    cdef int keep_side(self, double sign) except -1
    cdef bint is_suspect(self) except -1
    cdef bint is_within_error(self, Layer layer, double depth) noexcept
