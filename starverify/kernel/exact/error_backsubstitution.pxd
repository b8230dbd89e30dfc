cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.exact.affine_forms cimport AffineForms
from starverify.kernel.base.lanes cimport *
from starverify.kernel.base.layers cimport Layer, Link

@cython.final
cdef class ErrorBacksubstitution:
    cdef Arena arena
    cdef AffineForms forms

    # By neuron: how far it moves each of the neurons in hand.
    cdef Lanes* factors
    cdef double* bound

    # From each layer's first neuron on: the places that count, and how many they are.
    cdef Py_ssize_t* live
    cdef Py_ssize_t* live_count

    cdef wide_void tighten(self, Py_ssize_t index) noexcept
    cdef void list_live(self, Py_ssize_t top) noexcept
    cdef tiled_void trace(self, Py_ssize_t top, Py_ssize_t start, Py_ssize_t count) noexcept
