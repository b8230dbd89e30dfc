cimport cython
from libc.stdint cimport uint64_t

cpdef enum:
    MOST_VARIABLES = 6

cdef struct Vertex:
    double[MOST_VARIABLES] point
    # The numbers of the facets that meet here, in increasing order.
    int[MOST_VARIABLES] facets
    # Each facet flips one bit of this, so that most pairs are seen at once to be no edge.
    uint64_t signature
    double height

@cython.final
cdef class VertexPolytope:
    cdef bytearray memory
    cdef Vertex* vertices
    cdef readonly Py_ssize_t count
    cdef int variables, facets

    cdef Vertex* add_vertex(self) except NULL
    cdef int keep_below(self, const double* row) except -1
    cdef int leaving_facet(self, Vertex* start, Vertex* end) noexcept

@cython.final
cdef class Triangulation:
    cdef VertexPolytope polytope
    # By level of the recursion: the face's vertices, the facets done, and a unit vector.
    cdef Py_ssize_t[:, ::1] faces, seen
    cdef double[MOST_VARIABLES][MOST_VARIABLES] directions
    cdef Py_ssize_t visits

    cdef double cones(self, int level, Py_ssize_t count) noexcept
    cdef double height(self, int level, Vertex* apex) noexcept

cdef uint64_t bit(int facet) noexcept
cdef bint lies_on(Vertex* vertex, int facet, int variables) noexcept
cdef double inner_product(const double* left, const double* right, int size) noexcept
