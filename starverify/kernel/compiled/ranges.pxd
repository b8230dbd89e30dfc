cimport cython

from starverify.kernel.compiled.blocks cimport *
from starverify.kernel.compiled.envelopes cimport *
from starverify.kernel.compiled.curves cimport *
from starverify.kernel.compiled.layers cimport Layer, Link

@cython.final
cdef class Ranges:
    cdef Arena arena
    cdef list layers
    cdef Py_ssize_t neurons
    cdef double rounding

    # By neuron, of the activation's argument.
    cdef double* low
    cdef double* high
    cdef double* noise

    # By neuron, of the activation: an envelope if it is bent, and else a line.
    cdef Envelope* envelopes
    cdef double* slope
    cdef double* intercept

    # From each layer's first neuron on, places in the layer: the bent, then the other live ones.
    cdef Py_ssize_t* live
    cdef Py_ssize_t* straight
    # At each layer's first neuron.
    cdef Py_ssize_t* bent_count
    cdef Py_ssize_t* live_count
    cdef double* largest

    cdef double* scratch

    cdef wide_void measure_noise(self, Layer layer) noexcept
    cdef void bound_by_intervals(self, Layer layer) noexcept
    cdef bint relax(self, Layer layer) noexcept
    cdef Py_ssize_t count_bent(self) noexcept
