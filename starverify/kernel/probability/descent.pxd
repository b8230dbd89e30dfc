cimport cython

from starverify.kernel.bab.subdomain cimport Subdomain
from starverify.kernel.base.blocks cimport *
from starverify.kernel.bounds.polygons cimport Interval
from starverify.kernel.probability.marginals cimport Marginal, Marginals
from starverify.kernel.probability.reduced cimport *
from starverify.kernel.probability.shares cimport Shares

cdef enum:
    MOST_LEVELS = 32

# Over some boxes: the probabilities of being unsafe and in the region, the doubt that splitting can
# remove, and the most of that in one box.
cdef struct Totals:
    Interval unsafe, inside
    double open_doubt, largest_doubt

@cython.final
cdef class Descent:
    cdef Arena arena
    cdef Subdomain subdomain
    cdef Marginals marginals
    cdef Shares shares
    cdef Reducer reducer
    cdef ReducedCrown crown
    cdef double fineness
    cdef readonly Py_ssize_t boxes
    cdef Py_ssize_t last_box
    cdef bint noise_may_fall
    cdef Totals totals

    # By level: the network, and for each output 0 if it is above zero in the whole box, or else 1.
    cdef Reduced* networks
    cdef double* chances

    cdef double gains[MOST_VARIABLES]
    cdef double weights[ROOM]

    cdef Totals assess_whole(self) noexcept
    cdef int descend(self, bytes state, Totals* found) except -1
    cdef void add_box(self, Interval mass, double open_doubt) noexcept
    cdef Totals finish(self, Py_ssize_t boxes) noexcept
    cdef double doubt(self) noexcept
    cdef void hand_down(self, Py_ssize_t level) noexcept
    cdef void visit(self, Py_ssize_t level) noexcept
    cdef inline double slab_share(self, Py_ssize_t margin) noexcept
    cdef double open_share(self, Reduced* network) noexcept
    cdef Py_ssize_t choose(self, Reduced* network) noexcept
    cdef inline double measure_moves(self, Py_ssize_t row, double* moves) noexcept
