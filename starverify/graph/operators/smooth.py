"""Smooth activations and steps. To add one, add a row to the table at the end."""

from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property
from math import inf, pi, sqrt

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import Deviation, FloatType
from starverify.graph.operators.formula import Formula
from starverify.graph.operators.operator import Interval, Mask

CONVEX, CONCAVE, UNDEFINED = 1, -1, 0
# The precision of exact enclosures, and that to which a preimage is narrowed.
_BITS, _PREIMAGE_BITS = 200, 96
_MAX_STEPS, _NEWTON_STEPS = 2000, 10


@frozen(eq=True)
class SmoothActivation(Activation):
    """A function that is given by formulas, and by the stretches where it is convex or concave.

    In float64 the two formulas must be accurate to `16 * 2^-52` times `|f| + |z f'|` and
    `|f| + |z f'| + |f'|`, which the tests check for each row.

    >>> SIGMOID.evaluate(np.array([0.0, 1000.0]))
    array([0.5, 1. ])
    """

    name: str
    onnx_operator: str | None
    # Formulas in z. The derivative's may also use y = f(z).
    value_formula: str
    derivative_formula: str
    # From left to right, each stretch's curvature and then the point where the next one begins.
    # At a kink, the derivative must give a tangent that holds for the stretches on both sides.
    # A pole is an UNDEFINED stretch, which may have no length.
    stretches: tuple[float, ...]
    # The Lipschitz constant, for a function that has one on the whole line.
    lipschitz: float = inf
    # For a function that strictly increases on the whole line, the open interval of its values.
    image: tuple[float, float] | None = None
    # For another function, limits on its values.
    limits: tuple[float, float] = (-inf, inf)
    # For a periodic function, `stretches` cover the period that begins at zero.
    period: float = 0.0
    # (a, b) for a staircase that rises from each value y to y + 1 at `z = a * y + b`. It has no
    # stretches, and its derivative only guides the falsifier.
    jumps: tuple[float, float] | None = None
    # For a power of z.
    exponent: float | None = None
    # A runtime's error in unit roundoffs: of the value, of the argument's size, and of 1.
    runtime_error: tuple[float, float, float] = (8, 0, 8)

    breakpoints = slopes = intercepts = ()

    @cached_property
    def formula(self) -> Formula:
        return Formula(self.value_formula, self.derivative_formula)

    @property
    def is_partial(self) -> bool:
        return UNDEFINED in self.stretches[::2]

    @cached_property
    def largest_constant(self) -> float:
        return max(1.0, float(self.interval(Interval(np.zeros(1), np.zeros(1))).magnitude[0]))

    def evaluate(self, *inputs: Matrix) -> Matrix:
        return self.formula.evaluate(inputs[0])

    def derivative(self, values: Vector) -> Vector:
        return self.formula.evaluate(values, derivative=True)

    def interval(self, *inputs: Interval) -> Interval:
        """Infinite where the argument may leave the function's domain."""
        ends = np.array(super().interval(*inputs))
        is_undefined = np.isinf(ends) & self.is_partial
        return Interval(*np.where(is_undefined, ends, ends.clip(*(self.image or self.limits))))

    def never_negative(self, *inputs: Mask) -> Mask:
        return np.array(self.limits[0] >= 0)

    def rounding(self, float_type: FloatType) -> Deviation:
        relative, per_largest, absolute = (
            float_type.after(1) * units for units in self.runtime_error
        )
        flushed = 4 * float_type.smallest_normal if relative else 0.0
        return Deviation(relative, per_largest, absolute + flushed)

    def unstable(self, lower: Vector, upper: Vector) -> Indices:
        return np.flatnonzero(lower < upper)

    def range_exactly(self, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
        return self.formula.enclose(lower, upper, _BITS)

    def preimage(self, value: Fraction, side: int) -> Fraction | float:
        """Where an increasing function has this value, rounded down (-1) or up (1).

        That is minus infinity for a value below all of the function's, and infinity for one above.
        """
        if self.image is None:
            raise ValueError(f"{self.name} has no inverse")
        if not self.image[0] < value < self.image[1]:
            return -inf if value <= self.image[0] else inf
        bits = _BITS + value.denominator.bit_length()
        if (near := self._preimage_by_newton(value, side, bits)) is not None:
            return near
        below: Fraction | float = -inf
        above: Fraction | float = inf
        z = Fraction(0)
        for _ in range(_MAX_STEPS):
            if abs(z) > 2**1000 or above - below <= abs(z) / 2**_PREIMAGE_BITS:
                break
            least, most = self.formula.enclose(z, z, bits)
            below, above = z if most <= value else below, z if least >= value else above
            if least < value < most:
                # The enclosure cannot tell the side, so step off the root.
                z += Fraction(min(above - z, abs(z) + 1)) / 4
            elif below == -inf or above == inf:
                z = 2 * z + (1 if above == inf else -1)
            else:
                z = Fraction(below + above) / 2
        return above if side > 0 else below

    def _preimage_by_newton(self, value: Fraction, side: int, bits: int) -> Fraction | None:
        """Far quicker than bisection, but it needs a start from float64, and may fail."""
        grid = np.linspace(-64, 64, 4097)
        target = float(min(value, Fraction(2**1000)))
        z = Fraction(grid[np.searchsorted(self.evaluate(grid)[:-1], target)])
        for _ in range(_NEWTON_STEPS):
            least, most = self.formula.enclose(z, z, bits)
            slope = float(self.derivative(np.array([float(z)]))[0])
            if least == value == most:
                return z
            if not (slope > 0 and abs(step := (value - least) / Fraction(slope)) < 1):
                return None
            z = Fraction(round((z + step) * 2**_BITS), 2**_BITS)
            if abs(step) <= (spare := abs(z) / 2 ** (_PREIMAGE_BITS + 2)):
                least, most = self.formula.enclose(z := z + side * spare, z, bits)
                return z if (least >= value if side > 0 else most <= value) else None
        return None


def _exactly(number: float) -> str:
    """A decimal in a formula would be another number in exact arithmetic."""
    return "({} / {})".format(*number.as_integer_ratio())


def _step(
    name: str, operator: str | None, formula: str, guide: str, *jumps: float
) -> SmoothActivation:
    spacing, offset = jumps
    return SmoothActivation(
        name, operator, formula, guide, (), jumps=(spacing, offset), runtime_error=(0, 0, 0)
    )


def _gelu_by_tanh(a: str, b: str) -> SmoothActivation:
    """`z (1 + tanh(a z + b z^3)) / 2`, for a and b within float32's rounding of GELU's."""
    w = f"2 * z * ({a} + {b} * z * z)"
    return SmoothActivation(
        "GELU", None, f"z / (1 + exp(-({w})))",
        f"1 / (1 + exp(-({w}))) + y / (1 + exp({w})) * 2 * ({a} + 3 * {b} * z * z)",
        (CONCAVE, -1.4185040087908283, CONVEX, 1.4185040087908283, CONCAVE),
        lipschitz=1.13, runtime_error=_GATED,
    )  # fmt: skip


@cache
def gelu_by_tanh(linear: float, cubic: float) -> SmoothActivation | None:
    """The function with a file's own coefficients, if they are GELU's."""
    usual = sqrt(2 / pi) * np.array([1, 0.044715])
    if np.abs(np.array([linear, cubic]) / usual - 1).max() > 2.0**-23:
        return None
    return _gelu_by_tanh(_exactly(linear), _exactly(cubic))


@cache
def elu(alpha: float) -> SmoothActivation:
    left, right = CONVEX if alpha > 0 else CONCAVE, CONCAVE if alpha > 1 else CONVEX
    factor, is_above = _exactly(alpha), "max(sign(z), 0)"
    return SmoothActivation(
        "ELU", None, f"max(z, 0) + {factor} * expm1(min(z, 0))",
        f"{is_above} + (1 - {is_above}) * {factor} * exp(min(z, 0))",
        (left,) if left == right else (left, 0, right), lipschitz=max(1, abs(alpha)),
        image=(-alpha, inf) if alpha > 0 else None, runtime_error=(8, 0, 8 * abs(alpha)),
    )  # fmt: skip


@cache
def power(exponent: float) -> SmoothActivation:
    """For any exponent but 0 and 1."""
    if known := {2: SQUARE, 0.5: SQRT, -1: RECIPROCAL}.get(exponent):
        return known
    left = {0: CONVEX, 1: CONCAVE}.get(exponent % 2, UNDEFINED)  # type: ignore[call-overload]
    pole = (UNDEFINED, 0) if exponent < 0 else ()
    p = _exactly(exponent)
    return SmoothActivation(
        f"power {exponent:g}", None, f"z ** {p}",
        f"{p} * z ** ({p} - 1)" if exponent > 1 else f"{p} * y / z",
        (left, 0, *pole, CONCAVE if 0 < exponent < 1 else CONVEX),
        limits=(-inf if left == CONCAVE else 0, inf), runtime_error=(16 + abs(exponent), 0, 0),
        exponent=exponent,
    )  # fmt: skip


@cache
def extended_root(row: SmoothActivation) -> SmoothActivation | None:
    """A power whose domain begins at zero, continued by zero. Its slope there is finite."""
    if row == SQRT:
        return NORM
    if not (row.is_partial and row.exponent and row.exponent > 0):
        return None
    p = _exactly(row.exponent)
    concave = f"min(sign(z) + 1, 1) * {p} * max(z, 1e-300) ** {p} / max(z, 1e-300)"
    return replace(
        row, value_formula=f"max(z, 0) ** {p}",
        derivative_formula=concave if row.exponent < 1 else f"{p} * max(z, 0) ** ({p} - 1)",
        stretches=(CONVEX, 0, CONCAVE) if row.exponent < 1 else (CONVEX,),
    )  # fmt: skip


# For z times a gate between 0 and 1, whether a run takes that in one step or in several.
_GATED = (8, 32, 8)
_MISH_GATE = "tanh(max(z, 0) + log1p(exp(-abs(z))))"
_IS_OUTSIDE = "max(sign(abs(z) - 3), 0)"

# fmt: off
SMOOTH_ACTIVATIONS = (
    SIGMOID := SmoothActivation("sigmoid", "Sigmoid", "1 / (1 + exp(-z))", "y * (1 - y)",
        (CONVEX, 0, CONCAVE), lipschitz=0.25, image=(0, 1)),
    TANH := SmoothActivation("tanh", "Tanh", "tanh(z)", "1 - y * y",
        (CONVEX, 0, CONCAVE), lipschitz=1, image=(-1, 1)),
    SOFTPLUS := SmoothActivation("softplus", "Softplus", "max(z, 0) + log1p(exp(-abs(z)))",
        "1 / (1 + exp(-z))", (CONVEX,), lipschitz=1, image=(0, inf)),
    # In its recurrent layers, onnxruntime takes log(1 + exp(z)), which overflows in float32.
    PLAIN_SOFTPLUS := replace(SOFTPLUS, onnx_operator=None, stretches=(CONVEX, 88, UNDEFINED),
        lipschitz=inf, image=None, limits=(0, inf)),
    SOFTSIGN := SmoothActivation("softsign", "Softsign", "z / (1 + abs(z))", "(1 + abs(z)) ** -2",
        (CONVEX, 0, CONCAVE), lipschitz=1, image=(-1, 1)),
    ERF := SmoothActivation("erf", "Erf", "erf(z)", "2 / sqrt(pi) * exp(-z * z)",
        (CONVEX, 0, CONCAVE), lipschitz=1.13, image=(-1, 1)),
    SmoothActivation("atan", "Atan", "atan(z)", "1 / (1 + z * z)", (CONVEX, 0, CONCAVE), 1),

    GELU := SmoothActivation("GELU", None, "z * (erfc(-z / sqrt(2)) / 2)",
        "erfc(-z / sqrt(2)) / 2 + z * exp(-z * z / 2) / sqrt(2 * pi)",
        (CONCAVE, -sqrt(2), CONVEX, sqrt(2), CONCAVE), lipschitz=1.13, runtime_error=_GATED),
    GELU_BY_TANH := _gelu_by_tanh("sqrt(2 / pi)", "(0.044715 * sqrt(2 / pi))"),
    SILU := SmoothActivation("SiLU", None, "z / (1 + exp(-z))",
        "1 / (1 + exp(-z)) + y / (1 + exp(z))",
        (CONCAVE, -2.3993572805154675, CONVEX, 2.3993572805154675, CONCAVE), lipschitz=1.1,
        runtime_error=_GATED),
    MISH := SmoothActivation("Mish", "Mish", f"z * {_MISH_GATE}",
        f"{_MISH_GATE} + (z - y * {_MISH_GATE}) / (1 + exp(-z))",
        (CONCAVE, -2.256376396360793, CONVEX, 1.4905711794854284, CONCAVE), lipschitz=1.09,
        runtime_error=_GATED),
    HARD_SWISH := SmoothActivation("HardSwish", "HardSwish", "z * min(max(z + 3, 0), 6) / 6",
        f"(1 - {_IS_OUTSIDE}) * (z / 3 + 0.5) + {_IS_OUTSIDE} * max(sign(z), 0)",
        (CONCAVE, -3, CONVEX, 3, CONCAVE), lipschitz=1.5, runtime_error=_GATED),

    EXP := SmoothActivation("exp", "Exp", "exp(z)", "y", (CONVEX,), limits=(0, inf),
        runtime_error=(8, 0, 0)),
    # Softmax's arguments are at most zero, but their bounds may be far above it.
    EXP_BELOW_ZERO := SmoothActivation("softmax", None, "exp(min(z, 0)) + max(z, 0)",
        "exp(min(z, 0))", (CONVEX,), lipschitz=1, image=(0, inf)),
    LOG := SmoothActivation("log", "Log", "log(z)", "1 / z", (UNDEFINED, 0, CONCAVE)),
    SQUARE := SmoothActivation("square", None, "z ** 2", "2 * z", (CONVEX,), limits=(0, inf),
        runtime_error=(2, 0, 0)),
    SQRT := SmoothActivation("sqrt", None, "sqrt(z)", "0.5 / y", (UNDEFINED, 0, CONCAVE),
        limits=(0, inf), runtime_error=(8, 0, 2.0**-30)),
    # For an argument that is never negative, though its bounds may be. Its slope at 0 is finite.
    NORM := replace(SQRT, value_formula="sqrt(max(z, 0))", stretches=(CONVEX, 0, CONCAVE),
        derivative_formula="min(sign(z) + 1, 1) * 0.5 / max(y, 1e-200)"),
    RECIPROCAL := SmoothActivation("reciprocal", None, "1 / z", "-y * y",
        (CONCAVE, 0, UNDEFINED, 0, CONVEX), runtime_error=(8, 0, 0)),

    SmoothActivation("sin", "Sin", "sin(z)", "cos(z)", (CONCAVE, pi, CONVEX), lipschitz=1,
        limits=(-1, 1), period=2 * pi),
    SmoothActivation("cos", "Cos", "cos(z)", "-sin(z)",
        (CONCAVE, pi / 2, CONVEX, 3 * pi / 2, CONCAVE), lipschitz=1, limits=(-1, 1), period=2 * pi),
    # No float is at the pole, so the stretch around it is wider than the error of its place.
    SmoothActivation("tan", "Tan", "sin(z) / cos(z)", "1 + y * y",
        (CONVEX, pi / 2 - 1e-6, UNDEFINED, pi / 2 + 1e-6, CONCAVE), period=pi),

    SIGN := _step("sign", "Sign", "sign(z)", "1 / (1 + z * z)", 0, 0),
    IS_POSITIVE := _step("comparison", None, "max(sign(z), 0)", "1 / (1 + z * z)", 0, 0),
    ROUND := _step("rounding", "Round", "rint(z)", "z ** 0", 1, 0.5),
    FLOOR := _step("floor", "Floor", "floor(z)", "0 * z", 1, 1),
    CEIL := _step("ceil", "Ceil", "-floor(-z)", "0 * z", 1, 0),
)
# fmt: on
