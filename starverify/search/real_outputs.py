"""Enclose a network's output at one input over the real numbers, coarsely or exactly."""

from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from starverify.arithmetic import LinearMap
from starverify.methods.problem import pre_activation
from starverify.methods.relaxation import enclose
from starverify.model.network import Layer, Network
from starverify.sets.box import Box
from starverify.sets.zonotope import Zonotope

Enclosure: TypeAlias = tuple[list[Fraction], list[Fraction]]


def in_floats(network: Network, point: Sequence[Fraction]) -> Enclosure:
    """The lowest and highest that each output can be, given float64's rounding."""
    nearest = np.array(point, np.float64)
    values = [Zonotope.from_box(Box(nearest, nearest))]
    for layer in network.layers:
        values.append(enclose(layer.activation, pre_activation(layer, values)))
    ranges = values[-1].ranges()
    return list(map(Fraction, ranges.lower)), list(map(Fraction, ranges.upper))


def in_fractions(network: Network, point: Sequence[Fraction]) -> Enclosure:
    """The same without rounding. The two ends differ only if merging the layers was inexact."""
    values = [list(point)]
    errors = [[Fraction(0)] * len(point)]
    for layer in network.layers:
        arguments = list(map(Fraction, layer.bias))
        strays = _merging_error(layer, values, errors)
        for source, matrix in layer.weights.items():
            for row, column, weight in _entries(matrix):
                if values[source][column]:
                    arguments[row] += Fraction(weight) * values[source][column]
                if errors[source][column]:
                    strays[row] += Fraction(abs(weight)) * errors[source][column]
        ranges = [
            layer.activation.range_exactly(argument - stray, argument + stray)
            for argument, stray in zip(arguments, strays, strict=True)
        ]
        values.append([(low + high) / 2 for low, high in ranges])
        errors.append([(high - low) / 2 for low, high in ranges])
    return [low for low, _ in ranges], [high for _, high in ranges]


def _merging_error(
    layer: Layer, values: list[list[Fraction]], errors: list[list[Fraction]]
) -> list[Fraction]:
    sizes = (
        abs(value) + error
        for source in layer.weights
        for value, error in zip(values[source], errors[source], strict=True)
    )
    largest = max(sizes, default=Fraction(0))
    return [
        Fraction(weight_error) * largest + Fraction(bias_error)
        for weight_error, bias_error in zip(layer.weight_error, layer.bias_error, strict=True)
    ]


def _entries(matrix: LinearMap) -> list[tuple[int, int, float]]:
    rows, columns = matrix.nonzero()
    weights = matrix[rows, columns].tolist() if len(rows) else []
    return list(zip(rows.tolist(), columns.tolist(), weights, strict=True))
