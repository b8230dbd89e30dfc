cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.layers cimport Layer, Link

@cython.final
cdef class AffineForms:
    cdef Arena arena
    cdef list layers
    cdef Py_ssize_t variables, height, stride
    cdef double rounding

    # A row for each variable and then one for the center; a column for each neuron.
    cdef double* basis
    cdef double* center

    # By neuron, of the activation's argument.
    cdef double* error
    # A bound on the part of `error` that comes neither from earlier layers nor from the layer's
    # `relative_error`.
    cdef double* added
    cdef double* size
    cdef double* low
    cdef double* high

    # By neuron, of the activation's value.
    cdef double* slope
    cdef double* intercept
    # The value's error, which is zero only where the value is exactly zero.
    cdef double* carried
    # The largest absolute value.
    cdef double* magnitude
    # By layer: the largest absolute value.
    cdef double* largest

    cdef Py_ssize_t* live
    cdef double* factors
    cdef double* spread
    cdef double* box

    cdef void assign(self, Py_ssize_t index, const double* forms) noexcept
    cdef tiled_void activate(self, Py_ssize_t index) noexcept
    cdef wide_void propagate(self, Py_ssize_t index) noexcept
    cdef tiled_void measure(self, Layer layer) noexcept
    cdef tiled_void bound_over_box(self, Layer layer, double* lower, double* upper) noexcept
    cdef void read(self, Py_ssize_t neuron, double sign, double* target) noexcept
    cdef void read_activated(self, Layer layer, double* target) noexcept
