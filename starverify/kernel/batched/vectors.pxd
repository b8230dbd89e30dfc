# A row of a batch is one cache line: 16 lanes in float32, or 8 in float64. It is worked on as two
# vectors. As in base/lanes.pxd, a variable of a vector type needs its annotation.
from starverify.kernel.base.blocks cimport wide_void
from starverify.kernel.base.lanes cimport Half, absolute, each, lesser

cdef extern from *:
    """
    typedef float starverify_floats __attribute__((vector_size(32), aligned(4), may_alias));
    typedef __typeof__((starverify_floats){0} < 0.0f) starverify_flags;
    #define STARVERIFY_FLOATS(value) ((value) - (starverify_floats){0})
    #define STARVERIFY_EACH_FLOAT(value) STARVERIFY_FLOATS((float)(value))
    #define STARVERIFY_WHERE(flags, yes, no) ((starverify_floats)( \
        ((flags) & (starverify_flags)STARVERIFY_FLOATS(yes)) | \
        (~(flags) & (starverify_flags)STARVERIFY_FLOATS(no))))
    #define STARVERIFY_IF_ABOVE(a, b, yes, no) STARVERIFY_WHERE((a) > (b), yes, no)
    #define STARVERIFY_MAGNITUDE(a) ((starverify_floats)((starverify_flags)(a) & 0x7fffffff))
    static inline __attribute__((always_inline)) void starverify_roots(starverify_floats *a) {
        for (int lane = 0; lane < 8; lane++) (*a)[lane] = __builtin_sqrtf((*a)[lane]);
    }
    """
    ctypedef float Floats "starverify_floats"
    Floats floats "STARVERIFY_EACH_FLOAT"(float value) noexcept
    # `yes` where a > b, and `no` elsewhere, NaN included.
    Floats if_above "STARVERIFY_IF_ABOVE"(Floats a, float b, float yes, float no) noexcept
    Floats magnitude "STARVERIFY_MAGNITUDE"(Floats a) noexcept
    void take_roots "starverify_roots"(Floats* a) noexcept

cdef enum:
    LANES = 16
