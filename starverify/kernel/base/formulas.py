"""An interpreter for the formulas of a smooth activation and of its derivative."""

# ruff: noqa: E701

from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.libc import math


class Formula:
    def __init__(self, formula) -> None:
        self.arena = Arena()
        self.first = 1 + len(formula.constants)
        self.registers = self.arena.doubles_of([0, *formula.constants] + [0] * len(formula.steps))
        steps = [(Operation[name.upper()], left, right) for name, left, right in formula.steps]
        self.steps = self.arena.indices_of([number for step in steps for number in step])
        self.value, self.derivative = formula.value, formula.derivative

    def run(self, z: double, last: Index) -> None:
        """Compute the registers up to `last`."""
        registers, step = self.registers, self.steps
        registers[0] = z
        for target in range(self.first, last + 1):
            operation, a, b = step[0], registers[step[1]], registers[step[2]]
            step += 3
            # fmt: off
            if operation == Operation.ADD: a += b
            elif operation == Operation.SUB: a -= b
            elif operation == Operation.MULT: a *= b
            elif operation == Operation.DIV: a /= b
            elif operation == Operation.POW: a = math.pow(a, b)
            elif operation == Operation.USUB: a = -a
            elif operation == Operation.ABS: a = math.fabs(a)
            elif operation == Operation.MAX: a = max(a, b)
            elif operation == Operation.MIN: a = min(a, b)
            elif operation == Operation.SQRT: a = math.sqrt(a)
            elif operation == Operation.EXP: a = math.exp(a)
            elif operation == Operation.LOG: a = math.log(a)
            elif operation == Operation.LOG1P: a = math.log1p(a)
            elif operation == Operation.TANH: a = math.tanh(a)
            elif operation == Operation.ERFC: a = math.erfc(a)
            elif operation == Operation.SIN: a = math.sin(a)
            elif operation == Operation.COS: a = math.cos(a)
            elif operation == Operation.ATAN: a = math.atan(a)
            elif operation == Operation.EXPM1: a = math.expm1(a)
            elif operation == Operation.ERF: a = math.erf(a)
            elif operation == Operation.SIGN: a = 1.0 if a > 0 else -1.0 if a < 0 else a
            elif operation == Operation.FLOOR: a = math.floor(a)
            elif operation == Operation.RINT: a = math.rint(a)
            # fmt: on
            registers[target] = a
