"""Enclose a network's output at one input over the real numbers, coarsely or exactly."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from math import lcm
from typing import NamedTuple, TypeAlias

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.network import Layer, Network
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.piecewise_linear import PiecewiseLinear
from starverify.methods.problem import pre_activation
from starverify.methods.relaxation import enclose
from starverify.sets.convex import Box, Zonotope
from starverify.verification.rational.arrays import Integers, Rationals

# Called between steps, it ends the work by raising an exception.
ClockCheck: TypeAlias = Callable[[], None]

_HALF = Fraction(1, 2)


class _Ball(NamedTuple):
    center: Rationals
    radius: Rationals


def in_floats(network: Network, point: Vector, check_clock: ClockCheck) -> Box:
    """Where the output lies, given float64's rounding, for any input that rounds to this point."""
    values = [Zonotope.from_box(Box(point, point))]
    for layer in network.layers:
        check_clock()
        values.append(enclose(layer.activation, pre_activation(layer, values)))
    return values[-1].ranges()


def in_fractions(
    network: Network, point: Sequence[Fraction], check_clock: ClockCheck
) -> tuple[list[Fraction], list[Fraction]]:
    """The lowest and highest that each output can be, with no rounding.

    They differ only after a curve, or where merging the file's operators was inexact. Raises
    OverflowError if the numbers grow too long.
    """
    inputs = Rationals.of(point)
    values = [_Ball(inputs, inputs * Fraction(0))]
    for layer in network.layers:
        center, radius = _argument(layer, values, check_clock)
        lower, upper = _range(layer.activation, center - radius, center + radius, check_clock)
        values.append(_Ball(*((end * _HALF).reduced() for end in (upper + lower, upper - lower))))
    return list(lower.fractions()), list(upper.fractions())


def _argument(layer: Layer, values: Sequence[_Ball], check_clock: ClockCheck) -> _Ball:
    center, radius = Rationals.of(layer.bias.tolist()), Rationals.of(layer.bias_error.tolist())
    if layer.weight_error.any():
        sizes = (abs(values[source].center) + values[source].radius for source in layer.weights)
        largest = max((size.largest() for size in sizes), default=Fraction(0))
        radius += Rationals.of(layer.weight_error.tolist()) * largest
    for source, matrix in layer.weights.items():
        center += values[source].center.mapped(matrix, check_clock)
        if values[source].radius.largest():
            radius += values[source].radius.mapped(abs(matrix), check_clock)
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
