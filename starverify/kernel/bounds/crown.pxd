cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.base.lanes cimport *
from starverify.kernel.base.layers cimport Layer, Link
from starverify.kernel.bounds.neuron_bounds cimport NeuronBounds

cdef enum Slopes:
    ADAPTIVE
    ALPHA
    CHORDS

cdef enum Rule:
    RELAXED
    TRUE
    LINEARISED

@cython.final
cdef class Crown:
    cdef Arena arena
    cdef NeuronBounds ranges
    cdef Py_ssize_t variables

    # The objectives are sums over the `terms`, which are neurons of the top layer.
    cdef Py_ssize_t top, top_first, term_count
    cdef Py_ssize_t* terms
    cdef Py_ssize_t* used
    # The lowest layer whose coefficients `backward` has reset so far.
    cdef Py_ssize_t cleared

    # By neuron, with a lane for each objective. `on_` marks a coefficient.
    cdef Lanes* on_value
    cdef Lanes* on_argument
    cdef Lanes* argument
    cdef Lanes* value
    cdef Lanes* alpha
    cdef Lanes* momentum
    cdef Lanes* variance

    # By lane.
    cdef double* constant
    cdef double* error
    cdef double* bound

    cdef void begin(self, Py_ssize_t top) noexcept
    cdef void add_term(self, Py_ssize_t lane, Py_ssize_t place, double factor) noexcept
    cdef tiled_void backward(self, Slopes slopes) noexcept
    cdef inline void clear_down_to(self, Py_ssize_t neuron) noexcept
    cdef inline Py_ssize_t pass_activation(self, Layer layer, Slopes slopes) noexcept
    cdef inline void pass_weights(self, Layer layer, Py_ssize_t* used, Py_ssize_t count) noexcept
    cdef tiled_void minimize(self) noexcept
    cdef tiled_void forward(self, Py_ssize_t top, Rule rule) noexcept
    cdef inline void apply_activation(self, Layer layer, Rule rule) noexcept
    cdef void optimize(self, Py_ssize_t steps, double* enough) noexcept
    cdef tiled_void reset_alphas(self) noexcept
    cdef tiled_void step_alphas(self, Py_ssize_t step) noexcept
    cdef void read(self, Py_ssize_t lane, double* form) noexcept
