cimport cython

from starverify.kernel.bab.subdomain cimport Subdomain
from starverify.kernel.base.blocks cimport *
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.bounds.polygons cimport Interval
from starverify.kernel.probability.marginals cimport Marginal, Marginals
from starverify.kernel.probability.parts cimport *
from starverify.kernel.probability.reduced cimport ReducedBounder
from starverify.kernel.probability.shares cimport Shares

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
    cdef PartBounder bounder
    cdef double fineness
    cdef readonly Py_ssize_t boxes
    cdef Py_ssize_t last_box
    cdef bint noise_may_fall
    cdef Totals totals

    # By level and output: 0 if it is above zero in the whole box, or else 1.
    cdef double* chances

    # By margin: what turns a change in it into a share of the box.
    cdef double* weights

    cdef Totals assess_whole(self) noexcept
    cdef int descend(self, bytes state, Totals* found) except -1
    cdef void add_box(self, Interval mass, double open_doubt) noexcept
    cdef Totals finish(self, Py_ssize_t boxes) noexcept
    cdef double doubt(self) noexcept
    cdef void hand_down(self, Py_ssize_t level) noexcept
    cdef void visit(self, Py_ssize_t level) noexcept
    cdef inline double slab_share(self, Py_ssize_t margin) noexcept
    cdef double open_share(self) noexcept
    cdef Py_ssize_t choose(self, Py_ssize_t level) noexcept
