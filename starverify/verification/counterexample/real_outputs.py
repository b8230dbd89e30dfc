"""Enclose a network's output at one input over the real numbers, coarsely or exactly."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from math import lcm
from typing import NamedTuple, TypeAlias

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.graph import Graph, Node, bound_node
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import Bound, is_present, scaled, total
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import PiecewiseLinear
from starverify.graph.passes.expand import expand_composites
from starverify.graph.passes.merge import simplify
from starverify.verification.rational.arrays import Integers, Rationals

# Called between steps, it ends the work by raising an exception.
ClockCheck: TypeAlias = Callable[[], None]

_HALF = Fraction(1, 2)


class _Ball(NamedTuple):
    center: Rationals
    radius: Rationals


def in_floats(graph: Graph, point: Vector, check_clock: ClockCheck) -> Interval:
    """Where the output lies, given float64's rounding, for any input that rounds to this point."""

    def bound(node: Node, inputs: list[Interval]) -> Interval:
        check_clock()
        return bound_node(node, inputs)

    around = Interval(np.nextafter(point, -np.inf), np.nextafter(point, np.inf))
    # Outside a function's domain the bounds are infinite or NaN, and then confirm nothing.
    with np.errstate(all="ignore"):
        return simplify(graph).output(around, bound)


def in_fractions(
    graph: Graph, point: Sequence[Fraction], check_clock: ClockCheck
) -> tuple[list[Fraction], list[Fraction]]:
    """The lowest and highest that each output can be, with no rounding.

    They differ only after a smooth activation, or a constant that was rounded when it was folded.
    Raises OverflowError if the numbers grow too long.
    """

    def enclose(node: Node, inputs: list[_Ball]) -> _Ball:
        if isinstance(node.operator, Linear):
            return _linear(node.operator, inputs, check_clock)
        assert isinstance(node.operator, Activation)
        [(center, radius)] = inputs
        lower, upper = _range(node.operator, center - radius, center + radius, check_clock)
        return _Ball(*((end * _HALF).reduced() for end in (upper + lower, upper - lower)))

    start = Rationals.of(point)
    center, radius = expand_composites(graph).output(_Ball(start, start * Fraction(0)), enclose)
    return list((center - radius).fractions()), list((center + radius).fractions())


def _linear(operator: Linear, inputs: Sequence[_Ball], check_clock: ClockCheck) -> _Ball:
    def exactly(bound: Bound) -> Rationals:
        return Rationals.of(np.broadcast_to(bound, operator.size).tolist())

    error = operator.error
    center, radius = exactly(operator.bias), exactly(error.constant)
    if is_present(share := total(error.per_largest, scaled(error.relative, operator.row_norms))):
        radius += exactly(share) * max(
            (abs(each.center) + each.radius).largest() for each in inputs
        )
    for linear, ball in zip(operator.maps, inputs, strict=True):
        center += ball.center.mapped(linear, check_clock)
        if ball.radius.largest():
            radius += ball.radius.mapped(linear.entrywise(np.abs), check_clock)
    return _Ball(center, radius)


def _range(
    activation: Activation, lower: Rationals, upper: Rationals, check_clock: ClockCheck
) -> tuple[Rationals, Rationals]:
    if isinstance(activation, PiecewiseLinear):
        return _range_of_pieces(activation, lower, upper)
    ranges = []
    for ends in zip(lower.fractions(), upper.fractions(), strict=True):
        check_clock()
        ranges.append(activation.range_exactly(*ends))
    return Rationals.of(low for low, _ in ranges), Rationals.of(high for _, high in ranges)


def _range_of_pieces(
    activation: PiecewiseLinear, lower: Rationals, upper: Rationals
) -> tuple[Rationals, Rationals]:
    """`range_exactly` on whole vectors: the extremes are at the ends, or at breakpoints between."""
    breakpoints, slopes, intercepts = map(
        Rationals.of, (activation.breakpoints, activation.slopes, activation.intercepts)
    )
    before = lcm(*(each.denominator for each in (lower, upper, breakpoints, intercepts)))
    after = before * slopes.denominator
    low, high, turns = (each.over(before) for each in (lower, upper, breakpoints))

    def value_at(arguments: Integers) -> Integers:
        piece = np.searchsorted(turns, arguments)
        return np.asarray(slopes.numerators[piece] * arguments + intercepts.over(after)[piece])

    corners = [low]
    if (low != high).any():
        corners += [high, *(np.clip(np.array(turn, object), low, high) for turn in turns)]
    values = list(map(value_at, corners))
    return Rationals(reduce(np.minimum, values), after), Rationals(
        reduce(np.maximum, values), after
    )
