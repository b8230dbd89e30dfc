cimport cython

from starverify.kernel.compiled.blocks cimport *
from starverify.kernel.compiled.envelopes cimport *
from starverify.kernel.compiled.lanes cimport *
from starverify.kernel.compiled.layers cimport Layer, Link
from starverify.kernel.compiled.ranges cimport Ranges

cdef enum Slopes:
    USUAL
    TURNED
    CHORDS

cdef enum Rule:
    RELAXED
    TRUE
    LINEARISED

@cython.final
cdef class Substitution:
    cdef Arena arena
    cdef Ranges ranges
    cdef Py_ssize_t variables

    # The objectives have factors for the aimed places of the top layer.
    cdef Py_ssize_t top, top_first, aimed_count
    cdef Py_ssize_t* aimed
    cdef Py_ssize_t* used

    # By neuron, with a lane for each objective.
    cdef Lanes* on_value
    cdef Lanes* on_argument
    cdef Lanes* argument
    cdef Lanes* value
    cdef Lanes* turned
    cdef Lanes* momentum
    cdef Lanes* variance

    # By lane.
    cdef double* constant
    cdef double* error
    cdef double* bound

    cdef void begin(self, Py_ssize_t top) noexcept
    cdef void aim(self, Py_ssize_t lane, Py_ssize_t place, double factor) noexcept
    cdef tiled_void backward(self, Slopes slopes) noexcept
    cdef inline Py_ssize_t pass_activation(self, Layer layer, Slopes slopes) noexcept
    cdef inline void pass_weights(self, Layer layer, Py_ssize_t* used, Py_ssize_t count) noexcept
    cdef tiled_void minimize(self) noexcept
    cdef tiled_void forward(self, Py_ssize_t top, Rule rule) noexcept
    cdef inline void apply_activation(self, Layer layer, Rule rule) noexcept
    cdef void optimize(self, Py_ssize_t steps, double* enough) noexcept
    cdef tiled_void reset_turns(self) noexcept
    cdef tiled_void turn_slopes(self, Py_ssize_t step) noexcept
    cdef void read(self, Py_ssize_t lane, double* form) noexcept
