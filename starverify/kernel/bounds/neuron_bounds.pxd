cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.base.layers cimport Layer, Link

@cython.final
cdef class NeuronBounds:
    cdef Arena arena
    cdef list layers
    cdef Py_ssize_t neurons
    cdef public double rounding

    # By neuron, of the activation's argument.
    cdef double* low
    cdef double* high
    cdef double* noise

    # By neuron, of the activation: an envelope if it is unstable, and else a line.
    cdef Envelope* envelopes
    cdef double* slope
    cdef double* intercept
    # The largest absolute value.
    cdef double* magnitude

    # From each layer's first neuron on, indices in the layer: the unstable, then the active.
    cdef Py_ssize_t* live
    cdef Py_ssize_t* active
    # At each layer's first neuron.
    cdef Py_ssize_t* unstable_count
    cdef Py_ssize_t* live_count
    cdef double* largest
    cdef double* peak

    cdef double* scratch

    cdef wide_void measure_noise(self, Layer layer) noexcept
    cdef void add_run_noise(self, Layer layer, double* target, double spare) noexcept
    cdef void bound_by_intervals(self, Layer layer) noexcept
    cdef bint relax(self, Layer layer) except -1
    cdef Py_ssize_t count_unstable(self) noexcept
