# A block as one value, on which arithmetic goes lane by lane and a plain number stands for all
# lanes. Cython takes it for a double, so a variable of this type needs its annotation.
cdef extern from *:
    """
    typedef double starverify_lanes __attribute__((vector_size(64), may_alias));
    typedef __typeof__((starverify_lanes){0} < 0.0) starverify_mask;
    #define STARVERIFY_EACH(value) ((value) - (starverify_lanes){0})
    #define STARVERIFY_PICK(mask, yes, no) ((starverify_lanes)( \
        ((mask) & (starverify_mask)STARVERIFY_EACH(yes)) | \
        (~(mask) & (starverify_mask)STARVERIFY_EACH(no))))
    #define STARVERIFY_BY_SIGN(test, yes, no) STARVERIFY_PICK((test) > 0.0, yes, no)
    #define STARVERIFY_LESSER(a, b) STARVERIFY_PICK((a) < (b), a, b)
    #define STARVERIFY_ABSOLUTE(a) ((starverify_lanes)((starverify_mask)(a) & 0x7fffffffffffffff))
    """
    ctypedef double Lanes "starverify_lanes"
    Lanes each "STARVERIFY_EACH"(double value) noexcept
    # `yes` where `test` is above zero, and `no` elsewhere, NaN included.
    Lanes by_sign "STARVERIFY_BY_SIGN"(double test, double yes, double no) noexcept
    Lanes lesser "STARVERIFY_LESSER"(double a, double b) noexcept
    Lanes absolute "STARVERIFY_ABSOLUTE"(double a) noexcept

cdef inline double* lanes_of(Lanes* block) noexcept:
    return <double*>block

cdef inline Lanes* as_lanes(double* block) noexcept:
    return <Lanes*>block
