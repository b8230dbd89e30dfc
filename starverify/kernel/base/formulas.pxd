cimport cython

from starverify.kernel.base.blocks cimport Arena

cpdef enum Operation:
    ADD, SUB, MULT, DIV, POW, USUB, ABS, MAX, MIN, SQRT, EXP, LOG, LOG1P, TANH, ERFC, SIN, COS, ATAN,
    EXPM1, ERF, SIGN, FLOOR, RINT

@cython.final
cdef class Formula:
    cdef Arena arena
    # The argument, the constants, and from `first` on the result of each step.
    cdef double* registers
    # Three for each step: the operation, and the registers of its operands.
    cdef Py_ssize_t* steps
    cdef Py_ssize_t first, value, derivative

    cdef void run(self, double z, Py_ssize_t last) noexcept
