cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.layers cimport Layer, Link
from starverify.kernel.bounds.crown cimport Crown, Slopes
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.bounds.neuron_bounds cimport NeuronBounds

cdef enum:
    MOST_VARIABLES = BLOCK
    MOST_TERMS = 48
    PARABOLA_BITS = 14

# From `low` to `high`, a layer's activation is within `error` of this polynomial in `z - center`.
cdef struct Parabola:
    Py_ssize_t layer
    double low, high, center, value, slope, bend, error

# In the box, a polynomial's linear part is within `linear` of zero, and its second-order part is
# within `radius` of `middle`.
cdef struct Spread:
    double linear, middle, radius

cdef inline Py_ssize_t hashed(unsigned long long key, int bits) noexcept:
    """A place in a cache, by Fibonacci hashing."""
    return (key ^ (key >> 29)) * 0x9E3779B97F4A7C15ULL >> (64 - bits)

@cython.final
cdef class TaylorModels:
    cdef Arena arena
    cdef Crown crown
    cdef NeuronBounds ranges
    cdef Py_ssize_t variables, terms
    cdef Parabola* parabolas

    # The box's centre, and the largest size of each term in it. The terms are the constant, the
    # variables' distances from the centre, and the products of the jth with each up to the jth.
    cdef double center[MOST_VARIABLES]
    cdef double sizes[MOST_TERMS]

    # By neuron: its argument's noise, what its step loses, and each variable's share of its move.
    cdef double* noise
    cdef double* losses
    cdef Lanes* moves

    # By place in the list of live neurons: the value's terms, and a bound on the rest.
    cdef double* values
    cdef double* remainders

    # By term, for each neuron of the latest layer; and a bound on the rest.
    cdef double* arguments
    cdef double* radii

    cdef void begin(self) noexcept
    cdef wide_void expand(self, double* lower, double* upper) noexcept
    cdef void add_up(self, Layer layer) noexcept
    cdef inline Spread read(self, Layer layer, Py_ssize_t place, double* terms) noexcept
    cdef inline void apply(self, Layer layer, Py_ssize_t k) noexcept
    cdef Parabola parabola(self, Layer layer, double low, double high) noexcept
    cdef void bound_errors(self, Py_ssize_t* places, Py_ssize_t count) noexcept
    cdef void plane(self, Py_ssize_t place, double error, double* form) noexcept
    cdef void add_gains(self, Py_ssize_t place, double weight, double* gains) noexcept

cdef Parabola fitted(Layer layer, double low, double high) noexcept
