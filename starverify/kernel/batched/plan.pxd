cimport cython

from starverify.kernel.base.blocks cimport Arena
from starverify.kernel.batched.tiles cimport *

# These three mirror the interface's `Kind`, `LINE` and `Tables`.
cdef enum:
    DEAD, FLAT, LINEAR, RELU, UNSTABLE

ctypedef struct Line:
    double slope, center, radius, value_center, value_radius, bias, noise, alpha

ctypedef struct Target:
    int first, last, offset

ctypedef struct Corner:
    double z, center, radius

# One stage's part of the plan, as ranges in the lists of rows and of tiles.
ctypedef struct Step:
    int leaves, linear, unstable, end, neuron
    int forward, backward, last

@cython.final
cdef class Plan:
    cdef Arena arena
    cdef object tables
    cdef int[::1] starts, link_starts
    cdef int[:, ::1] links
    cdef Target* targets
    cdef Entry* all_entries
    cdef double* weights
    cdef unsigned char* kinds
    cdef Line* lines
    cdef Corner* polygons
    cdef readonly int stages, corners, size, neurons
    cdef int* rows
    cdef int* scratch
    cdef int* open_rows
    cdef int* spans
    cdef unsigned char* is_reached
    cdef unsigned char* is_open
    cdef Step* steps
    cdef Tile* tiles
    cdef Entry* entries
    cdef int tile_count, entry_count, row_count

    cdef int list_rows(self, int stage, bint is_leaf) noexcept
    cdef int list_reached(self, int stage) noexcept
    cdef int list_kinds(self, int count, int first, int last) noexcept
    cdef void add_tiles(self, int* rows, int count, Target* targets, unsigned char* keep) noexcept
    cdef void reach(self, int stage, int first_entry) noexcept

cdef void* address_of(array) except NULL
