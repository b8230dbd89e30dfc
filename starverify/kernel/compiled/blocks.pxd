cimport cython
from libc.math cimport fabs
from libc.string cimport memcpy

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define STARVERIFY_WIDE __attribute__((target_clones("avx512f", "fma", "default")))
    #else
    #define STARVERIFY_WIDE
    #endif
    """
    # A function of this type is compiled for each vector width; the loader picks the widest.
    ctypedef void wide_void "STARVERIFY_WIDE void"
    ctypedef double* unaliased "double* __restrict"

# Vectors are padded with zeros to whole blocks, so that their loops need no remainder.
cdef enum:
    BLOCK = 8
    TILE = 4
    TILE_SIZE = TILE * BLOCK

cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept:
    return (size + BLOCK - 1) // BLOCK * BLOCK

cdef inline double rounding_share(Py_ssize_t terms) noexcept:
    """The relative part of `arithmetic.rounding_error`."""
    return (terms + 2) * 2.220446049250313e-16

cdef inline double underflow() noexcept:
    return 2.409919865102884e-181

cdef inline void copy(double* target, const double* source, Py_ssize_t count) noexcept:
    memcpy(target, source, count * sizeof(double))

cdef inline void add_scaled(
    unaliased target, double factor, unaliased source, Py_ssize_t size
) noexcept:
    cdef Py_ssize_t start, lane
    for start in range(0, size, BLOCK):
        for lane in range(BLOCK):
            target[start + lane] += factor * source[start + lane]

cdef inline void add_absolute(
    unaliased target, double factor, unaliased source, Py_ssize_t size
) noexcept:
    cdef Py_ssize_t start, lane
    for start in range(0, size, BLOCK):
        for lane in range(BLOCK):
            target[start + lane] += factor * fabs(source[start + lane])

cdef inline void fill(double* target, double value, Py_ssize_t size) noexcept:
    cdef Py_ssize_t start, lane
    for start in range(0, size, BLOCK):
        for lane in range(BLOCK):
            target[start + lane] = value

cdef inline void scale(double* target, double factor, Py_ssize_t size) noexcept:
    cdef Py_ssize_t start, lane
    for start in range(0, size, BLOCK):
        for lane in range(BLOCK):
            target[start + lane] *= factor

cdef inline double dot(double* left, double* right, Py_ssize_t size) noexcept:
    cdef Py_ssize_t start, lane
    cdef double[BLOCK] sums
    for lane in range(BLOCK):
        sums[lane] = 0
    for start in range(0, size, BLOCK):
        for lane in range(BLOCK):
            sums[lane] += left[start + lane] * right[start + lane]
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))

@cython.final
cdef class Arena:
    cdef list arrays
    cdef void* allocate(self, Py_ssize_t size) except NULL
    cdef double* doubles(self, Py_ssize_t count) except NULL
    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL
    cdef double* doubles_of(self, values) except NULL
    cdef Py_ssize_t* indices_of(self, values) except NULL

cdef object to_array(double* values, Py_ssize_t count)

cdef wide_void add_products(
    double* target, Py_ssize_t target_stride, Py_ssize_t height, Py_ssize_t width,
    double* factors, Py_ssize_t factor_stride, double** rows, Py_ssize_t count,
) noexcept

cdef wide_void add_absolute_rows(
    double* target, Py_ssize_t width, double* factors, double** rows, Py_ssize_t count
) noexcept
