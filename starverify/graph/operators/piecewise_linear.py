"""Piecewise-linear activations: ReLU, leaky ReLU, abs and clips, as breakpoints and slopes."""

from fractions import Fraction
from functools import cached_property
from math import inf

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import EXACT, Deviation, FloatType
from starverify.graph.operators.operator import Interval, Mask


@frozen(eq=True)
class PiecewiseLinear(Activation):
    """A continuous function that is `slopes[k] * z + intercepts[k]` on its k-th piece.

    >>> RELU.evaluate(np.array([-1.0, 2.0]))
    array([0., 2.])
    """

    name: str
    breakpoints: tuple[float, ...]
    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]

    def __post_init__(self) -> None:
        if not len(self.slopes) == len(self.intercepts) == len(self.breakpoints) + 1:
            raise ValueError("each piece needs one slope and one intercept")
        if len(self.breakpoints) > 2:
            raise ValueError("the kernel takes at most two breakpoints")
        if sorted(set(self.breakpoints)) != list(self.breakpoints):
            raise ValueError("the breakpoints must increase")
        for left, point in enumerate(map(Fraction, self.breakpoints)):
            if self._on_piece(left, point) != self._on_piece(left + 1, point):
                raise ValueError("the pieces must meet exactly")

    @cached_property
    def lipschitz(self) -> float:
        return max(map(abs, self.slopes))

    @property
    def largest_constant(self) -> float:
        return max(map(abs, self.breakpoints + self.intercepts))

    def piece_at(self, values: Vector) -> Indices:
        return self._points.searchsorted(values)

    def evaluate(self, *inputs: Matrix) -> Matrix:
        [values] = inputs
        # Choosing a piece for each element is many times slower than a maximum or a minimum.
        if self.is_identity:
            return values
        if limits := self._limits:
            lower, upper = limits
            return np.maximum(values, lower) if upper == inf else values.clip(lower, upper)
        pieces = zip(self.slopes, self.intercepts, strict=True)
        lines = [slope * values + offset if offset else slope * values for slope, offset in pieces]
        if len(lines) == 2:
            return (np.maximum if self.slopes[0] < self.slopes[1] else np.minimum)(*lines)
        return np.asarray(np.choose(self.piece_at(values), lines))

    def interval(self, *inputs: Interval) -> Interval:
        [(lower, upper)] = inputs
        if self._limits:
            return Interval(self.evaluate(lower), self.evaluate(upper))
        return super().interval(*inputs)

    def never_negative(self, *inputs: Mask) -> Mask:
        if not self._limits:
            return np.array(self == ABS)
        lower, upper = self._limits
        return (lower >= 0) | (inputs[0] & (upper >= 0))

    def rounding(self, float_type: FloatType) -> Deviation:
        """Only a leaky ReLU multiplies. The others pick their argument, its negative or a limit."""
        if set(self.slopes) <= {-1, 0, 1}:
            return EXACT
        return Deviation(
            float_type.after(2), constant=(1 + self.lipschitz) * float_type.smallest_normal
        )

    def evaluate_exactly(self, value: Fraction) -> Fraction:
        return self._on_piece(sum(value > point for point in self.breakpoints), value)

    def range_exactly(self, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
        inner = (Fraction(point) for point in self.breakpoints if lower < point < upper)
        values = [self.evaluate_exactly(value) for value in {lower, *inner, upper}]
        return min(values), max(values)

    def derivative(self, values: Vector) -> Vector:
        ends = (-inf, *self.breakpoints, inf)
        total = None
        for slope, start, end in zip(self.slopes, ends, ends[1:], strict=False):
            if slope:
                inside = values > start if end == inf else (values > start) & (values <= end)
                term = inside.astype(values.dtype)
                if slope != 1:
                    term *= slope
                total = term if total is None else total + term
        return np.zeros_like(values) if total is None else total

    def unstable(self, lower: Vector, upper: Vector) -> Indices:
        """The neurons whose range holds a breakpoint strictly inside."""
        return np.flatnonzero(self._points.searchsorted(lower, "right") < self.piece_at(upper))

    @cached_property
    def _points(self) -> Vector:
        return np.array(self.breakpoints)

    @cached_property
    def _limits(self) -> tuple[float, float] | None:
        """The limits, if the function only clips its argument."""
        sloped = [piece for piece, slope in enumerate(self.slopes) if slope]
        if len(sloped) != 1 or (self.slopes[sloped[0]], self.intercepts[sloped[0]]) != (1, 0):
            return None
        ends = (-inf, *self.breakpoints, inf)
        return ends[sloped[0]], ends[sloped[0] + 1]

    def _on_piece(self, piece: int, value: Fraction) -> Fraction:
        return Fraction(self.slopes[piece]) * value + Fraction(self.intercepts[piece])


def leaky_relu(slope: float) -> PiecewiseLinear:
    if slope == 1:
        return IDENTITY
    return PiecewiseLinear("leaky ReLU", (0.0,), (slope, 1.0), (0.0, 0.0))


def clip(lower: float, upper: float) -> PiecewiseLinear:
    """`min(max(z, lower), upper)`, where either limit may be infinite."""
    if lower >= upper:
        return PiecewiseLinear("clip", (), (0.0,), (upper,))
    below = (lower,) if np.isfinite(lower) else ()
    above = (upper,) if np.isfinite(upper) else ()
    slopes = (0.0,) * len(below) + (1.0,) + (0.0,) * len(above)
    return PiecewiseLinear("clip", below + above, slopes, (*below, 0.0, *above))


IDENTITY = PiecewiseLinear("identity", (), (1.0,), (0.0,))
RELU = PiecewiseLinear("ReLU", (0.0,), (0.0, 1.0), (0.0, 0.0))
ABS = PiecewiseLinear("abs", (0.0,), (-1.0, 1.0), (0.0, 0.0))
SATLIN = clip(0.0, 1.0)
SATLINS = clip(-1.0, 1.0)
