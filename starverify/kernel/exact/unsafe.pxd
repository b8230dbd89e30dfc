cimport cython

from starverify.kernel.base.blocks cimport *
from starverify.kernel.exact.affine_forms cimport AffineForms
from starverify.kernel.base.layers cimport Layer
from starverify.kernel.lp.simplex cimport Simplex

@cython.final
cdef class UnsafeSet:
    cdef Arena arena
    cdef Py_ssize_t count
    # The margins of alternative k are `margins[starts[k]:starts[k + 1]]`.
    cdef Py_ssize_t* starts
    cdef Py_ssize_t* margins
    cdef readonly Simplex simplex
    cdef double* row

    cdef double depth_in(
        self, Py_ssize_t alternative, AffineForms forms, Layer layer, Simplex predicate
    ) except? -1
    cdef int begin(self, Simplex predicate) except -1
    cdef int require(self, double* form, double bound, double size) except -1
    cdef double depth(self) noexcept
