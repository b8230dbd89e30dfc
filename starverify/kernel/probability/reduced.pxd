cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.lanes cimport *
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.bounds.crown cimport Crown, Slopes
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.bounds.neuron_bounds cimport NeuronBounds
from starverify.kernel.probability.parts cimport *

cdef enum:
    MOST_ROWS = 64
    # A `Half` may be read from any row on.
    LANES = 4
    ROOM = MOST_ROWS + LANES

# The rows are the ReLUs' arguments, and then some margins. Each is within its noise of its bias plus
# a weighted sum of the variables and the earlier ReLUs. The columns of `weights` are `stride` apart:
# the biases, one for each variable, and one for each ReLU.
cdef struct Reduced:
    Py_ssize_t relus, rows, stride
    Py_ssize_t margins[MOST_ROWS]
    double low[ROOM]
    double high[ROOM]
    double noise[ROOM]
    double weights[(1 + MOST_VARIABLES + MOST_ROWS) * MOST_ROWS + LANES]

# An activation is a line plus `jump * relu(sign * (z - breakpoint))` on its neuron's range.
cdef struct Kink:
    Py_ssize_t layer, neuron
    double sign, breakpoint, jump, intercept

@cython.final
cdef class Reducer:
    cdef NeuronBounds ranges
    cdef Crown crown
    cdef Py_ssize_t variables
    cdef double* pad
    cdef Kink kinks[MOST_ROWS]

    cdef bint reduce(self, Py_ssize_t* is_wanted, Reduced* network) noexcept
    cdef bint list_kinks(self, Reduced* network) noexcept
    cdef void keep_line_noise(self, Kink* kink) noexcept
    cdef void read_row(self, Reduced* network, Py_ssize_t row, Py_ssize_t lane) noexcept

@cython.final
cdef class ReducedCrown:
    cdef Py_ssize_t variables
    cdef double lower[MOST_VARIABLES]
    cdef double upper[MOST_VARIABLES]

    # By ReLU: its range in the box, and the lines `below * z` and `above * z + lift` around it.
    cdef double low[ROOM]
    cdef double high[ROOM]
    cdef double below[ROOM]
    cdef double above[ROOM]
    cdef double lift[ROOM]
    cdef Lanes passed[MOST_ROWS]

    # By sign and row: the signed row is at least `slopes . x + offsets`, which has lost `errors`.
    cdef double slopes[2][MOST_VARIABLES][ROOM]
    cdef double offsets[2][ROOM]
    cdef double errors[2][ROOM]
    # By ReLU and row, the sizes of its two coefficients together.
    cdef double influence[MOST_ROWS][ROOM]

    cdef tiled_void bound(self, Reduced* network) noexcept
    cdef inline void relax(self, Py_ssize_t start) noexcept
    cdef inline void backward(self, Reduced* network, Py_ssize_t start, Py_ssize_t top) noexcept
    cdef tiled_void fold(self, Reduced* network, Py_ssize_t* is_wanted, Reduced* target) noexcept

@cython.final
cdef class ReducedBounder(PartBounder):
    cdef Reducer reducer
    cdef ReducedCrown crown
    # By level.
    cdef Reduced* networks
