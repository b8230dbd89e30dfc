"""Smooth activations. Each is strictly increasing and Lipschitz on all of the real line."""

from abc import abstractmethod
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from math import inf
from typing import ClassVar

import numpy as np

from starverify.arithmetic import UNDERFLOW, Indices, Vector, rounding_error
from starverify.graph.operators.activation import Activation, Band, Edges
from starverify.graph.operators.deviation import Deviation, FloatType
from starverify.graph.operators.operator import Interval

# numpy's exp, log1p and tanh are good to about 2 ulps. This allows each several times as much, and
# pays for the few operations around them.
_ULPS = 30
# Over a shorter range the chord's slope is mostly rounding, and the tangent's is used.
_SHORTEST_CHORD = 1e-6
# Where the secants that guide `edges` meet the graph, as shares of the range.
_SECANT_SHARES = np.arange(1, 16)[:, None] / 16
# An edge whose slope is this close to the band's, as a share of it, cuts nothing worth a row.
_LEAST_TURN = 1e-3

_DIGITS = 60
_DOWN, _UP = Context(_DIGITS, ROUND_FLOOR), Context(_DIGITS, ROUND_CEILING)
# Below this argument, exp is less than any float64.
_VANISHING = -800


@dataclass(frozen=True)
class Curve(Activation):
    """A function that is convex below `inflection` and concave above it.

    >>> SIGMOID.evaluate(np.array([0.0, 1000.0]))
    array([0.5, 1. ])
    """

    name: ClassVar[str]
    steepness: ClassVar[float] = 1.0
    inflection: ClassVar[float] = inf

    is_identity = False
    largest_constant = 1.0
    bending_span = (-inf, inf)
    # A curve has no linear pieces.
    breakpoints = slopes = intercepts = ()

    @abstractmethod
    def evaluate(self, values: Vector) -> Vector: ...

    @abstractmethod
    def derivative(self, values: Vector) -> Vector: ...

    @abstractmethod
    def _touches(self, slope: Vector) -> Vector:
        """About where the convex part has this slope. The concave part has it at minus that."""

    @abstractmethod
    def _bound(self, value: Fraction, side: int) -> Fraction:
        """A number just below the function's value if `side` is -1, and just above if it is 1."""

    @abstractmethod
    def preimage(self, value: Fraction, side: int) -> Fraction | float:
        """Where the function has this value, rounded down if `side` is -1 and up if it is 1.

        That is minus infinity for a value below all of the function's, and infinity for one above.
        """

    def interval(self, *inputs: Interval) -> Interval:
        [(lower, upper)] = inputs
        return Interval(*self._offsets(lower, upper, np.zeros(len(lower))))

    def rounding(self, float_type: FloatType) -> Deviation:
        return Deviation(float_type.after(8), constant=float_type.after(8))

    def range_exactly(self, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
        return self._bound(lower, -1), self._bound(upper, 1)

    def bends_within(self, lower: Vector, upper: Vector) -> Indices:
        return np.flatnonzero(lower < upper)

    def band(self, lower: Vector, upper: Vector) -> Band:
        slope = self._secant(lower, upper)
        return Band(slope, *self._offsets(lower, upper, slope))

    def edges(self, lower: Vector, upper: Vector) -> Edges:
        """The hull's edges at the two ends of the graph. With the band, they come close to it."""
        inner = lower + _SECANT_SHARES * (upper - lower)
        inputs = np.vstack([lower, inner, upper])
        starts, ends = self._secant(lower, inputs), self._secant(inputs, upper)
        chord = starts[-1]
        found = []
        for side, slope in (
            (-1.0, starts.min(axis=0)),
            (-1.0, ends.max(axis=0)),
            (1.0, starts.max(axis=0)),
            (1.0, ends.min(axis=0)),
        ):
            neurons = np.flatnonzero(np.abs(slope - chord) > _LEAST_TURN * chord)
            least, most = self._offsets(lower[neurons], upper[neurons], slope[neurons])
            offset = most if side > 0 else -least
            found.append((neurons, np.full(len(neurons), side), slope[neurons], offset))
        return Edges(*(np.concatenate(column) for column in zip(*found, strict=True)))

    def _secant(self, start: Vector, end: Vector) -> Vector:
        length = end - start
        chord = (self.evaluate(end) - self.evaluate(start)) / np.maximum(length, _SHORTEST_CHORD)
        slope = np.where(length > _SHORTEST_CHORD, chord, self.derivative(start + length / 2))
        return np.clip(slope, 0, self.steepness)

    def _offsets(self, lower: Vector, upper: Vector, slope: Vector) -> tuple[Vector, Vector]:
        """The range of `f(z) - slope * z`. It is sound for any slope, and any point of contact.

        On each of the two parts, the graph lies between its chord and any one of its tangents.
        Both are lines, and so have their extremes at the part's ends.
        """
        middle = np.clip(self.inflection, lower, upper)
        with np.errstate(divide="ignore", over="ignore"):
            contact = self._touches(slope)
        least, most = np.full(len(slope), inf), np.full(len(slope), -inf)
        for start, end, touch in ((lower, middle, contact), (middle, upper, -contact)):
            inputs = np.stack([start, end, np.clip(touch, start, end)])
            outputs, tangent = self.evaluate(inputs), self.derivative(inputs[2])
            offsets = outputs - slope * inputs
            on_tangent = offsets[2] + (tangent - slope) * (inputs[:2] - inputs[2])
            candidates = np.vstack([offsets, on_tangent])
            size = (np.abs(outputs) + slope * np.abs(inputs)).max(axis=0)
            error = rounding_error(size + (tangent + slope + UNDERFLOW) * (end - start), _ULPS)
            least = np.minimum(least, candidates.min(axis=0) - error)
            most = np.maximum(most, candidates.max(axis=0) + error)
        return least, most


class _Sigmoid(Curve):
    name, steepness, inflection = "sigmoid", 0.25, 0.0

    def evaluate(self, values: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-values)))

    def derivative(self, values: Vector) -> Vector:
        small = np.exp(-np.abs(values))
        return np.asarray(small / np.square(1 + small))

    def _touches(self, slope: Vector) -> Vector:
        return np.asarray(-2 * np.arccosh(np.maximum(0.5 / np.sqrt(slope), 1)))

    def _bound(self, value: Fraction, side: int) -> Fraction:
        if value > 0:
            return 1 - self._bound(-value, -side)
        power = _exp_bound(value, side)
        return Fraction(_decimal(power / (1 + power), side))

    def preimage(self, value: Fraction, side: int) -> Fraction | float:
        return _log_bound(value / (1 - value), side) if value < 1 else inf


class _Tanh(Curve):
    name, inflection = "tanh", 0.0

    def evaluate(self, values: Vector) -> Vector:
        return np.tanh(values)

    def derivative(self, values: Vector) -> Vector:
        return 4 * SIGMOID.derivative(2 * values)

    def _touches(self, slope: Vector) -> Vector:
        return SIGMOID._touches(slope / 4) / 2

    def _bound(self, value: Fraction, side: int) -> Fraction:
        return 2 * SIGMOID._bound(2 * value, side) - 1

    def preimage(self, value: Fraction, side: int) -> Fraction | float:
        return SIGMOID.preimage((value + 1) / 2, side) / 2


class _Softplus(Curve):
    """`log(1 + exp(z))`."""

    name = "softplus"

    def evaluate(self, values: Vector) -> Vector:
        return np.asarray(np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))))

    def derivative(self, values: Vector) -> Vector:
        return SIGMOID.evaluate(values)

    def _touches(self, slope: Vector) -> Vector:
        return np.asarray(np.log(slope) - np.log1p(-slope))

    def _bound(self, value: Fraction, side: int) -> Fraction:
        logarithm = _log_bound(1 + _exp_bound(-abs(value), side), side)
        return max(value, Fraction(0)) + Fraction(logarithm)

    def preimage(self, value: Fraction, side: int) -> Fraction | float:
        return value + _log_bound(1 - _exp_bound(-value, -side), side) if value > 0 else -inf


class _Exp(Curve):
    """`exp(z)` up to zero and `1 + z` above it, so that no bound on it overflows."""

    name = "exp"

    def evaluate(self, values: Vector) -> Vector:
        return np.asarray(self.derivative(values) + np.maximum(values, 0))

    def derivative(self, values: Vector) -> Vector:
        return np.exp(np.minimum(values, 0))

    def _touches(self, slope: Vector) -> Vector:
        return np.log(slope)

    def _bound(self, value: Fraction, side: int) -> Fraction:
        return 1 + value if value > 0 else _exp_bound(value, side)

    def preimage(self, value: Fraction, side: int) -> Fraction | float:
        return value - 1 if value > 1 else _log_bound(value, side)


def _exp_bound(value: Fraction, side: int) -> Fraction:
    """A bound on exp, for a value that is at most zero."""
    if value == 0:
        return Fraction(1)
    if value < _VANISHING and side < 0:
        return Fraction(0)
    return _beyond(_DOWN.exp(_decimal(max(value, Fraction(_VANISHING)), side)), side)


def _log_bound(value: Fraction, side: int) -> Fraction | float:
    if value <= 0:
        return -inf
    argument = _decimal(value, side)
    return Fraction(0) if argument == 1 else _beyond(_DOWN.ln(argument), side)


def _decimal(value: Fraction, side: int) -> Decimal:
    return (_UP if side > 0 else _DOWN).divide(value.numerator, value.denominator)


def _beyond(nearest: Decimal, side: int) -> Fraction:
    """Decimal's exp and ln are correctly rounded, so the next number is past the true value."""
    return Fraction(_UP.next_plus(nearest) if side > 0 else _DOWN.next_minus(nearest))


SIGMOID: Curve = _Sigmoid()
TANH: Curve = _Tanh()
SOFTPLUS: Curve = _Softplus()
EXP: Curve = _Exp()
