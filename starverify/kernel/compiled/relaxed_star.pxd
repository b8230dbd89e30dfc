cimport cython

from starverify.kernel.compiled.blocks cimport *
from starverify.kernel.compiled.curves cimport *
from starverify.kernel.compiled.envelopes cimport *
from starverify.kernel.compiled.layers cimport Layer
from starverify.kernel.compiled.part cimport Part
from starverify.kernel.compiled.simplex cimport Outcome, Simplex
from starverify.kernel.compiled.substitution cimport Slopes

# A bent neuron. Its value is `chord * z + middle + radius * a` for its own variable a, and its
# argument z is within `error` of `center` plus its form.
cdef struct Bend:
    Py_ssize_t layer, neuron, first_row, end_row
    double chord, middle, radius, center, error, size

# A row holds `f(z) - slope * z - shift`, within `error`.
cdef struct Row:
    double slope, shift, error

# For one bend: its pieces, and two edges on each side.
cdef enum:
    MOST_ROWS = 7

@cython.final
cdef class RelaxedStar:
    cdef Arena arena
    cdef list layers
    cdef readonly Simplex simplex
    cdef Py_ssize_t inputs, stride
    cdef readonly Py_ssize_t count
    cdef Bend* bends
    cdef Row* rows
    cdef double* forms
    cdef double* objective
    cdef double offset
    cdef double* row
    # Two for each bend: the ends of the range that its rows now stand for.
    cdef double* ends
    cdef readonly bytes whole

    cdef int add_layer(self, Part part, Py_ssize_t index) except -1
    cdef int add_held(self, Part part, Py_ssize_t index) except -1
    cdef int add_margins(self, Part part, tuple alternative) except -1
    cdef double read_form(self, Part part, Py_ssize_t lane, Py_ssize_t bends, double* form) noexcept
    cdef int add_rows(self, Py_ssize_t k, Envelope* envelope) except -1
    cdef int add_row(self, Py_ssize_t k, double slope) except -1
    cdef void narrow(self, Py_ssize_t k, double low, double high) noexcept
    cdef Interval row_bounds(self, Py_ssize_t r, Layer layer, Envelope* envelope) noexcept
    cpdef double resolution(self) noexcept
    cdef bytes node(self)
