# Vectors, on which arithmetic goes lane by lane and a plain number stands for all lanes. Cython
# takes each for a double, so a variable of these types needs its annotation.
#
# The work is done on halves of a block. GCC keeps a vector that no register holds in memory, and
# copies it in small pieces, so a whole block is several times slower without AVX-512.
cdef extern from *:
    """
    typedef double starverify_half __attribute__((vector_size(32), aligned(8), may_alias));
    typedef double starverify_whole __attribute__((vector_size(64), may_alias));
    typedef __typeof__((starverify_half){0} < 0.0) starverify_mask;
    #define STARVERIFY_EACH(value) ((value) - (starverify_half){0})
    #define STARVERIFY_PICK(mask, yes, no) ((starverify_half)( \
        ((mask) & (starverify_mask)STARVERIFY_EACH(yes)) | \
        (~(mask) & (starverify_mask)STARVERIFY_EACH(no))))
    #define STARVERIFY_BY_SIGN(test, yes, no) STARVERIFY_PICK((test) > 0.0, yes, no)
    #define STARVERIFY_LESSER(a, b) STARVERIFY_PICK((a) < (b), a, b)
    #define STARVERIFY_GREATER(a, b) STARVERIFY_PICK((a) > (b), a, b)
    #define STARVERIFY_ABSOLUTE(a) ((starverify_half)((starverify_mask)(a) & 0x7fffffffffffffff))
    #define STARVERIFY_LANE_SUM(a) (((a)[0] + (a)[2]) + ((a)[1] + (a)[3]))
    #define STARVERIFY_LANE_NUMBERS() ((starverify_half){0, 1, 2, 3})
    #define STARVERIFY_AT_LEAST_LANE(keys, values) ({ \
        starverify_half k = (keys), v = (values), other = {k[2], k[3], k[0], k[1]}; \
        v = STARVERIFY_PICK(other < k, ((starverify_half){v[2], v[3], v[0], v[1]}), v); \
        k = STARVERIFY_LESSER(other, k); \
        other = (starverify_half){k[1], k[0], k[3], k[2]}; \
        STARVERIFY_PICK(other < k, ((starverify_half){v[1], v[0], v[3], v[2]}), v)[0]; })
    #ifdef __x86_64__
    #define STARVERIFY_HAS_WIDE_REGISTERS() (__builtin_cpu_supports("avx512f") != 0)
    #else
    #define STARVERIFY_HAS_WIDE_REGISTERS() 0
    #endif
    """
    ctypedef double Half "starverify_half"
    ctypedef double Whole "starverify_whole"
    bint has_wide_registers "STARVERIFY_HAS_WIDE_REGISTERS"() noexcept
    Half each "STARVERIFY_EACH"(double value) noexcept
    # `yes` where `test` is above zero, and `no` elsewhere, NaN included.
    Half by_sign "STARVERIFY_BY_SIGN"(double test, double yes, double no) noexcept
    Half lesser "STARVERIFY_LESSER"(double a, double b) noexcept
    Half greater "STARVERIFY_GREATER"(double a, double b) noexcept
    Half absolute "STARVERIFY_ABSOLUTE"(double a) noexcept
    double lane_sum "STARVERIFY_LANE_SUM"(double a) noexcept
    Half lane_numbers "STARVERIFY_LANE_NUMBERS"() noexcept
    # The value in the lane that has the least key.
    double at_least_lane "STARVERIFY_AT_LEAST_LANE"(double keys, double values) noexcept

cdef enum:
    HALVES = 2

# A block, with a lane for each of several objectives.
ctypedef Half Lanes[HALVES]

cdef inline double* lanes_of(Lanes* block) noexcept:
    return <double*>block

cdef inline Half* halves_of(double* block) noexcept:
    return <Half*>block

cdef inline void set_lanes(Half* block, double value) noexcept:
    block[0] = block[1] = each(value)
