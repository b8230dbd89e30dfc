"""A function and its derivative as a list of steps, which numpy, mpmath or the kernel can run.

A formula is Python's arithmetic on `z`, `pi` and numbers, with the functions that `_in_numpy` has.
"""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from starverify.arithmetic import Matrix

# Exact results are rounded outward to this many binary places, which is past the least float64.
_PLACES = 1200
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add, "sub": operator.sub, "mult": operator.mul, "div": operator.truediv,
    "pow": operator.pow, "usub": operator.neg, "abs": abs,
}  # fmt: skip
_BINARY = {"add", "sub", "mult", "div", "pow", "max", "min"}


class Formula:
    """Register 0 is z. The constants follow, and then the result of each step.

    >>> Formula("z * z", "2 * z").evaluate(np.array([3.0]))
    array([9.])
    """

    def __init__(self, value: str, derivative: str) -> None:
        """`derivative` may call the value `y`."""
        trees = [ast.parse(text, mode="eval").body for text in (value, derivative)]
        nodes = (node for tree in trees for node in ast.walk(tree))
        numbers = {ast.unparse(node) for node in nodes if isinstance(node, ast.Constant)}
        self._numbers = sorted(numbers)
        self.constants = [math.pi, *map(float, self._numbers)]
        self.steps: list[tuple[str, int, int]] = []
        self._registers = {name: k for k, name in enumerate(["z", "pi", *self._numbers])}
        self.value = self._registers["y"] = self._compile(trees[0])
        self.derivative = self._compile(trees[1])

    def evaluate(self, z: Matrix, derivative: bool = False) -> Matrix:
        with np.errstate(all="ignore"):
            last = self.derivative if derivative else self.value
            return np.asarray(self._run(_in_numpy(), [z, *self.constants], last))

    def enclose(self, lower: Fraction, upper: Fraction, bits: int) -> tuple[Fraction, Fraction]:
        """Bounds on the value by interval arithmetic. Raises OverflowError if they are infinite."""
        intervals, functions = _in_intervals()
        intervals.prec = bits
        low, high = (intervals.mpf(end.numerator) / end.denominator for end in (lower, upper))
        start = [intervals.mpf([low.a, high.b]), +intervals.pi, *map(intervals.mpf, self._numbers)]
        try:
            least, most = self._run(functions, start, self.value)._mpi_
        except (ValueError, AttributeError):
            # Outside a function's domain, mpmath raises or gives a complex number.
            raise OverflowError from None
        return _fraction(least, math.floor), _fraction(most, math.ceil)

    def _run(self, functions: dict[str, Any], start: Sequence[Any], last: int) -> Any:
        registers = list(start)
        for name, left, right in self.steps[: max(last + 1 - len(start), 0)]:
            operands = (left, right) if name in _BINARY else (left,)
            registers.append(functions[name](*(registers[each] for each in operands)))
        return registers[last]

    def _compile(self, node: ast.expr) -> int:
        """Add the steps that compute this expression, and return its register."""
        text = ast.unparse(node)
        if text not in self._registers:
            match node:
                case ast.BinOp(left, sign, right):
                    name, operands = type(sign).__name__.lower(), [left, right]
                case ast.UnaryOp(ast.USub(), operand):
                    name, operands = "usub", [operand]
                case ast.Call(ast.Name(name), operands) if len(operands) == 1 + (name in _BINARY):
                    pass
                case _:
                    raise ValueError(f"a formula cannot hold {text}")
            registers = list(map(self._compile, operands))
            self.steps.append((name, registers[0], registers[-1]))
            self._registers[text] = len(self.constants) + len(self.steps)
        return self._registers[text]


@cache
def _in_numpy() -> dict[str, Any]:
    def special(name: str, z: Matrix) -> Any:
        # Importing scipy.special takes longer than verifying a small network does.
        if np.size(z) < 2**12:
            return np.vectorize(getattr(math, name), otypes=[float])(z)
        import scipy.special

        return getattr(scipy.special, name)(z)

    same = "sqrt", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "sign", "floor", "rint"
    others: dict[str, Any] = {"atan": np.arctan, "max": np.maximum, "min": np.minimum}
    others |= {name: partial(special, name) for name in ("erf", "erfc")}
    return _ARITHMETIC | {name: getattr(np, name) for name in same} | others


@cache
def _in_intervals() -> tuple[Any, dict[str, Any]]:
    import mpmath

    intervals = type(mpmath.iv)()

    def monotone(function: Any, x: Any, is_exact: bool = True) -> Any:
        """For what mpmath cannot enclose itself: its plain function gets 64 bits to spare."""
        with mpmath.workprec(intervals.prec + 64):
            ends = intervals.mpf(sorted(function(mpmath.mpf(end)) for end in x._mpi_))
        return ends if is_exact else ends * (1 + intervals.mpf([-1, 1]) / 2**intervals.prec)

    same = {name: getattr(intervals, name) for name in ("sqrt", "exp", "log", "sin", "cos")}
    return intervals, _ARITHMETIC | same | {
        "log1p": lambda x: intervals.log(1 + x),
        "tanh": lambda x: 1 - 2 / (intervals.exp(2 * x) + 1),
        "atan": partial(monotone, mpmath.atan, is_exact=False),
        "max": lambda x, y: intervals.mpf([max(x.a, y.a), max(x.b, y.b)]),
        "min": lambda x, y: intervals.mpf([min(x.a, y.a), min(x.b, y.b)]),
        "expm1": lambda x: intervals.exp(x) - 1,
        "erf": partial(monotone, mpmath.erf, is_exact=False),
        "erfc": partial(monotone, mpmath.erfc, is_exact=False),
        "sign": partial(monotone, mpmath.sign),
        "floor": partial(monotone, mpmath.floor),
        "rint": partial(monotone, mpmath.nint),
    }


def _fraction(number: tuple[int, int, int, int], rounded: Callable[[Fraction], int]) -> Fraction:
    """From mpmath's raw form, in which the infinities and NaN have a negative count of bits."""
    sign, mantissa, exponent, bits = number
    if bits < 0 or exponent + bits > _PLACES:
        raise OverflowError
    places = max(exponent + _PLACES, -bits - 1)
    return Fraction(rounded((-1) ** sign * int(mantissa) * Fraction(2) ** places), 2**_PLACES)
