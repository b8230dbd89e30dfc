cimport cython
from libc.stdint cimport uint64_t

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.layers cimport Layer, Link
from starverify.kernel.bab.subdomain cimport Subdomain
from starverify.kernel.bounds.envelopes cimport activate
from starverify.kernel.lp.simplex cimport Simplex

@cython.final
cdef class PGD:
    cdef Arena arena
    cdef list layers
    cdef Layer margins
    cdef Simplex polytope
    cdef Py_ssize_t variables
    cdef uint64_t state

    # By neuron, with a lane for each descent. The first neurons are the variables.
    cdef Lanes* argument
    cdef Lanes* value
    cdef Lanes* gradient
    # 0, 1, 2 and so on.
    cdef Py_ssize_t* every
    # From each layer's first neuron on, those whose value is not zero in all lanes.
    cdef Py_ssize_t* nonzero
    cdef Py_ssize_t* nonzero_count
    cdef Py_ssize_t* used

    # By variable.
    cdef Lanes* start
    cdef Lanes* direction
    cdef double* best_point

    # By lane: the alternative that it aims at, and that one's largest margin.
    cdef list targets
    cdef double* largest

    cdef double random(self) noexcept
    cdef int choose_starts(self, tuple alternatives) except -1
    cdef void sample(self) noexcept
    cdef int aim(self, tuple alternatives) except -1
    cdef double descend(self, double smoothing) except? -1
    cdef double largest_margin(self, tuple alternative, Py_ssize_t lane) except? -1
    cdef int measure(self) except -1
    cdef double excess(self, Py_ssize_t row, Py_ssize_t lane) noexcept
    cdef int seed_gradient(self) except -1
    cdef tiled_void forward(self) noexcept
    cdef tiled_void backward(self, double span) noexcept
    cdef tiled_void move(self, double* steps) noexcept

cdef inline void activate_lanes(Layer layer, Half* target, Half* source) noexcept:
    cdef Py_ssize_t lane, half, k
    cdef Half z, value
    if layer.is_smooth:
        for lane in range(BLOCK):
            (<double*>target)[lane] = activate(layer, (<double*>source)[lane])
        return
    for half in range(HALVES):
        z = source[half]
        value = layer.slopes[0] * z + layer.intercepts[0]
        for k in range(layer.breakpoint_count):
            value = by_sign(
                z - layer.breakpoints[k], layer.slopes[k + 1] * z + layer.intercepts[k + 1], value
            )
        target[half] = value
