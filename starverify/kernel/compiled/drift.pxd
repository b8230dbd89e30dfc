cimport cython

from starverify.kernel.compiled.blocks cimport *
from starverify.kernel.compiled.forms cimport Forms
from starverify.kernel.compiled.lanes cimport *
from starverify.kernel.compiled.layers cimport Layer, Link

@cython.final
cdef class Drift:
    cdef Arena arena
    cdef Forms forms

    # By neuron: how far it moves each of the neurons in hand.
    cdef Lanes* factors
    cdef double* bound

    # From each layer's first neuron on: the places that count, and how many they are.
    cdef Py_ssize_t* live
    cdef Py_ssize_t* live_count

    cdef wide_void rein_in(self, Py_ssize_t index) noexcept
    cdef void list_live(self, Py_ssize_t top) noexcept
    cdef tiled_void trace(self, Py_ssize_t top, Py_ssize_t start, Py_ssize_t count) noexcept
