"""Smooth activations. To add one, add a row to the table at the end."""

from fractions import Fraction
from functools import cached_property
from math import inf

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import Deviation, FloatType
from starverify.graph.operators.formula import Formula
from starverify.graph.operators.operator import Interval

CONVEX, CONCAVE, UNDEFINED = 1, -1, 0
# The precision of exact enclosures, and that to which a preimage is narrowed.
_BITS, _PREIMAGE_BITS = 200, 96
_MAX_STEPS = 2000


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
    # In z. That of the derivative may also use the value, y.
    value_formula: str
    derivative_formula: str
    # From left to right, each stretch's curvature and then the point where the next one begins.
    # The derivative is continuous there. A pole is an UNDEFINED stretch with no length.
    stretches: tuple[float, ...]
    # The Lipschitz constant, for a function that has one on the whole line.
    steepest: float = inf
    # For a function that strictly increases on the whole line, the open interval of its values.
    image: tuple[float, float] | None = None
    # For a periodic function, `stretches` cover the period that begins at zero.
    period: float = 0.0
    # A runtime's relative and absolute error, in units of its float type's unit roundoff.
    runtime_error: tuple[int, int] = (8, 8)

    breakpoints = slopes = intercepts = ()

    @cached_property
    def formula(self) -> Formula:
        return Formula(self.value_formula, self.derivative_formula)

    @property
    def lipschitz(self) -> float:
        return self.steepest

    @cached_property
    def largest_constant(self) -> float:
        return max(1.0, float(self.interval(Interval(np.zeros(1), np.zeros(1))).magnitude[0]))

    def evaluate(self, *inputs: Matrix) -> Matrix:
        return self.formula.evaluate(inputs[0])

    def derivative(self, values: Vector) -> Vector:
        return self.formula.evaluate(values, derivative=True)

    def interval(self, *inputs: Interval) -> Interval:
        """Infinite where the argument may leave the function's domain."""
        return Interval(*np.clip(super().interval(*inputs), *(self.image or (-inf, inf))))

    def rounding(self, float_type: FloatType) -> Deviation:
        relative, absolute = map(float_type.after, self.runtime_error)
        return Deviation(relative, constant=absolute)

    def unstable(self, lower: Vector, upper: Vector) -> Indices:
        return np.flatnonzero(lower < upper)

    def range_exactly(self, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
        return self.formula.enclose(lower, upper, _BITS)

    def preimage(self, value: Fraction, side: int) -> Fraction | float:
        """Where an increasing function has this value, rounded down (-1) or up (1), by bisection.

        That is minus infinity for a value below all of the function's, and infinity for one above.
        """
        if self.image is None:
            raise ValueError(f"{self.name} has no inverse")
        if not self.image[0] < value < self.image[1]:
            return -inf if value <= self.image[0] else inf
        bits = _BITS + value.denominator.bit_length()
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


# fmt: off
SMOOTH_ACTIVATIONS = (
    SIGMOID := SmoothActivation("sigmoid", "Sigmoid", "1 / (1 + exp(-z))", "y * (1 - y)",
        (CONVEX, 0, CONCAVE), steepest=0.25, image=(0, 1)),
    TANH := SmoothActivation("tanh", "Tanh", "tanh(z)", "1 - y * y",
        (CONVEX, 0, CONCAVE), steepest=1, image=(-1, 1)),
    SOFTPLUS := SmoothActivation("softplus", "Softplus", "max(z, 0) + log1p(exp(-abs(z)))",
        "1 / (1 + exp(-z))", (CONVEX,), steepest=1, image=(0, inf)),
    # Elu plus one. Softmax uses it as exp, since its arguments are at most zero.
    EXP := SmoothActivation("exp", None, "exp(min(z, 0)) + max(z, 0)", "exp(min(z, 0))",
        (CONVEX,), steepest=1, image=(0, inf)),
)
# fmt: on
