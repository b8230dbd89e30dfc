cimport cython
from libc.math cimport fabs
from libc.string cimport memcpy

from starverify.kernel.base.lanes cimport *

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define STARVERIFY_WIDE __attribute__((flatten, target_clones("avx512f", "fma", "default")))
    #define STARVERIFY_TILED STARVERIFY_WIDE __attribute__((optimize("no-tree-loop-vectorize")))
    #else
    #define STARVERIFY_WIDE
    #define STARVERIFY_TILED
    #endif
    """
    # A function of this type is compiled for each vector width; the loader picks the widest.
    ctypedef void wide_void "STARVERIFY_WIDE void"
    # The same, vectorised only along its blocks. Across them, GCC fills the loop with shuffles.
    ctypedef void tiled_void "STARVERIFY_TILED void"

# Vectors are padded with zeros to whole blocks, so that their loops need no remainder. The types of
# lanes.pxd have the same size.
cdef enum:
    BLOCK = 8
    TILE = 4
    # The rows of a product with lanes, which is as many sums as narrow vector registers can hold.
    BUNDLE = 6

cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept:
    return (size + BLOCK - 1) // BLOCK * BLOCK

cdef inline double rounding_share(Py_ssize_t terms) noexcept:
    """The relative part of `arithmetic.rounding_error`."""
    return (terms + 2) * 2.220446049250313e-16

cdef inline double underflow() noexcept:
    return 2.409919865102884e-181

cdef inline void copy(double* target, const double* source, Py_ssize_t count) noexcept:
    memcpy(target, source, count * sizeof(double))

# A block is read whole before it is written, so the compiler need not fear that the two overlap.
cdef inline void add_scaled(
    double* target, double factor, double* source, Py_ssize_t size
) noexcept:
    cdef Py_ssize_t block, lane
    cdef double[BLOCK] sums
    for block in range(size // BLOCK):
        for lane in range(BLOCK):
            sums[lane] = target[lane] + factor * source[lane]
        for lane in range(BLOCK):
            target[lane] = sums[lane]
        target += BLOCK
        source += BLOCK

cdef inline void add_absolute(
    double* target, double factor, double* source, Py_ssize_t size
) noexcept:
    cdef Py_ssize_t block, lane
    cdef double[BLOCK] sums
    for block in range(size // BLOCK):
        for lane in range(BLOCK):
            sums[lane] = target[lane] + factor * fabs(source[lane])
        for lane in range(BLOCK):
            target[lane] = sums[lane]
        target += BLOCK
        source += BLOCK

cdef inline void fill(double* target, double value, Py_ssize_t size) noexcept:
    cdef Py_ssize_t block, lane
    for block in range(size // BLOCK):
        for lane in range(BLOCK):
            target[block * BLOCK + lane] = value

cdef inline void scale(double* target, double factor, Py_ssize_t size) noexcept:
    cdef Py_ssize_t block, lane
    for block in range(size // BLOCK):
        for lane in range(BLOCK):
            target[block * BLOCK + lane] *= factor

cdef inline bint is_zero(double* block) noexcept:
    cdef Py_ssize_t lane
    for lane in range(BLOCK):
        if block[lane] != 0:
            return False
    return True

cdef inline double dot(double* left, double* right, Py_ssize_t size) noexcept:
    cdef Py_ssize_t block
    cdef Half front = each(0.0), back = each(0.0)
    for block in range(size // BLOCK):
        front += halves_of(left)[2 * block] * halves_of(right)[2 * block]
        back += halves_of(left)[2 * block + 1] * halves_of(right)[2 * block + 1]
    return lane_sum(front + back)

cdef inline double absolute_sum(double* values, Py_ssize_t size) noexcept:
    cdef Py_ssize_t block
    cdef Half front = each(0.0), back = each(0.0)
    for block in range(size // BLOCK):
        front += absolute(halves_of(values)[2 * block])
        back += absolute(halves_of(values)[2 * block + 1])
    return lane_sum(front + back)

@cython.final
cdef class Arena:
    cdef list arrays
    cdef void* allocate(self, Py_ssize_t size) except NULL
    cdef double* doubles(self, Py_ssize_t count) except NULL
    cdef Lanes* lanes(self, Py_ssize_t count) except NULL
    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL
    cdef double* doubles_of(self, values) except NULL
    cdef Py_ssize_t* indices_of(self, values) except NULL

@cython.final
cdef class Buffer:
    cdef bytearray memory
    cdef Py_ssize_t size

    cdef double* grow(self, Py_ssize_t count) except NULL
    cdef int add(self, const double* values, Py_ssize_t count) except -1
    cdef int push(self, double value) except -1
    cdef object array(self)

cdef object to_array(double* values, Py_ssize_t count)

cdef tiled_void add_products(
    double* target, Py_ssize_t target_stride, Py_ssize_t height, Py_ssize_t width,
    double* factors, Py_ssize_t factor_stride, double** rows, Py_ssize_t count,
) noexcept

cdef tiled_void add_absolute_rows(
    double* target, Py_ssize_t width, double* factors, double** rows, Py_ssize_t count
) noexcept
