cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.bounds.envelopes cimport *
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.bab.subdomain cimport Subdomain
from starverify.kernel.lp.simplex cimport Outcome, Simplex
from starverify.kernel.bounds.crown cimport Slopes

# An unstable neuron. Its value is `chord * z + middle + radius * a` for its own variable a, and its
# argument z is within `error` of `center` plus its form.
cdef struct UnstableNeuron:
    Py_ssize_t layer, index, first_row, end_row
    double chord, middle, radius, center, error, size

# A row holds `f(z) - slope * z - shift`, within `error`.
cdef struct Row:
    double slope, shift, error

# For one neuron: its pieces, and two edges on each side.
cdef enum:
    MOST_ROWS = 7

@cython.final
cdef class RelaxedStar:
    cdef Arena arena
    cdef list layers
    cdef readonly Simplex simplex
    cdef Py_ssize_t inputs, stride
    cdef readonly Py_ssize_t count
    cdef UnstableNeuron* neurons
    cdef Row* rows
    cdef double* forms
    cdef double* objective
    cdef double offset
    # The part of `offset` that pays for rounding, that of a run included.
    cdef readonly double noise
    cdef double* row
    # Two for each neuron: the ends of the range that its rows now stand for.
    cdef double* ends
    cdef readonly bytes whole

    cdef int add_layer(self, Subdomain subdomain, Py_ssize_t index) except -1
    cdef int add_earlier_splits(self, Subdomain subdomain, Py_ssize_t index) except -1
    cdef int add_margins(self, Subdomain subdomain, tuple alternative) except -1
    cdef double read_form(self, Subdomain subdomain, Py_ssize_t lane, Py_ssize_t neurons, double* form) noexcept
    cdef int add_rows(self, Py_ssize_t k, Envelope* envelope) except -1
    cdef int add_row(self, Py_ssize_t k, double slope) except -1
    cdef void narrow(self, Py_ssize_t k, double low, double high) noexcept
    cdef Interval row_bounds(self, Py_ssize_t r, Layer layer, Envelope* envelope) noexcept
    cpdef double resolution(self) noexcept
    cdef bytes node(self)
