cimport cython

from starverify.kernel.base.blocks cimport Arena
from starverify.kernel.batched.plan cimport *

# A line in float32, with the bias and the noise folded in. An unstable ReLU has its chord here.
ctypedef struct Folded:
    float slope, intercept, bias, noise

ctypedef Floats Row[2]

# What every unstable neuron keeps: its slope as a share of the way from the first to the last,
# Adam's moments for that, and the coefficient of its value.
ctypedef struct Neuron:
    Row alpha, momentum, variance, coefficient

# A neuron that has its own polygon in each lane. The corners follow, as z, lower and upper.
ctypedef struct Polygon:
    Row beta, momentum, variance, scale
    # For the lower side and then the upper: the first slope and its turn to the last, and how far
    # the graph is from the chord.
    Row[4] slopes
    Row[2] heights
    Row slope, turn, hinge, offset

ctypedef struct Rates:
    Row alpha, beta

@cython.final
cdef class Optimiser:
    cdef Plan plan
    cdef Arena arena
    cdef float* weights
    cdef Floats* batch
    cdef Folded* folded
    cdef Neuron* neurons
    cdef Floats* polygons
    cdef int* polygon_of
    cdef int* row_of
    cdef int polygon_count, capacity, polygon_size
    cdef object buffers
    cdef readonly object state, values
    cdef int[:, ::1] objectives
    cdef double[:, ::1] factors
    cdef Row bound
    cdef public double deadline

    cdef Polygon* polygon(self, Py_ssize_t neuron) noexcept
    cdef void set_lane(
        self, Polygon* polygon, Py_ssize_t lane, Corner* corners, float beta, float scale
    ) noexcept

cdef inline float* lanes(Floats* row) noexcept:
    return <float*>row

cdef inline Floats* corners_of(Polygon* polygon) noexcept:
    return <Floats*>(polygon + 1)
