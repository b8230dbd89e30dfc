cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.layers cimport Layer, Link
from starverify.kernel.bounds.crown cimport Crown, Slopes
from starverify.kernel.bounds.neuron_bounds cimport NeuronBounds
from starverify.kernel.exact.affine_forms cimport AffineForms

@cython.final
cdef class ErrorBacksubstitution:
    cdef AffineForms forms
    cdef Crown crown
    cdef bint has_run_noise

    cdef bint has_grown(self, Py_ssize_t index) noexcept
    cdef wide_void tighten(self, Py_ssize_t index) noexcept
    cdef void own_errors(self, Layer layer) noexcept
    cdef double linearise(self, Py_ssize_t top) noexcept
