"""Decides a small network in exact fractions. It shares no code with the product, and has no LP.

A cell is a polytope of inputs on which the network is affine, held as the list of its corners.
A plane cuts it by the double description method.
"""

from fractions import Fraction
from itertools import count, product
from typing import NamedTuple

_planes = count()


class Dense(NamedTuple):
    """`function(sum(weights[s] @ values[s]) + bias)`. The function is linear between its kinks."""

    weights: dict
    bias: list
    kinks: tuple
    function: object


class Inequality(NamedTuple):
    """`inputs . x + outputs . y <= bound`, or `<` if strict."""

    inputs: list
    outputs: list
    bound: Fraction
    strict: bool

    def excess(self, corner):
        inputs, *_, outputs = corner.values
        return _dot(self.inputs, inputs) + _dot(self.outputs, outputs) - self.bound


class Corner(NamedTuple):
    """The input and then each layer's values, and the planes that the corner lies on."""

    values: tuple
    planes: frozenset


def linear_cells(lower, upper, layers):
    """Closed cells that cover the box."""
    corners = sorted(set(product(*zip(lower, upper, strict=True))))
    cells = [[Corner((list(point),), frozenset(enumerate(point))) for point in corners]]
    for layer in layers:
        cells = [[_appended(each, _arguments(layer, each)) for each in cell] for cell in cells]
        for neuron, kink in product(range(len(layer.bias)), layer.kinks):
            cells = [half for cell in cells for half in _halves(cell, neuron, kink)]
        cells = [[_activated(each, layer.function) for each in cell] for cell in cells]
    return cells


def closure(cell, inequalities):
    """The part of the cell that meets the inequalities, taken as closed."""
    for inequality in inequalities:
        cell = _cut(cell, [inequality.excess(corner) for corner in cell])
    return cell


def can_meet(cells, inequalities):
    """If each strict one holds at some corner of the closure, all hold at its centroid."""
    return any(
        all(min(map(each.excess, part)) < 0 for each in inequalities if each.strict)
        for cell in cells
        if (part := closure(cell, inequalities))
    )


def _halves(cell, neuron, kink):
    heights = [corner.values[-1][neuron] - kink for corner in cell]
    if not min(heights) < 0 < max(heights):
        return [cell]
    return [_cut(cell, heights), _cut(cell, [-height for height in heights])]


def _cut(cell, heights):
    """The part where an affine function, with these values at the corners, is at most zero."""
    plane, pairs = {next(_planes)}, list(zip(cell, heights, strict=True))
    kept = [
        corner if height else Corner(corner.values, corner.planes | plane)
        for corner, height in pairs
        if height <= 0
    ]
    inside, outside = ([pair for pair in pairs if side * pair[1] > 0] for side in (-1, 1))
    for (start, below), (end, above) in product(inside, outside):
        shared = start.planes & end.planes
        is_edge = sum(shared <= corner.planes for corner in cell) == 2
        if is_edge:
            share = below / (below - above)
            values = tuple(
                [a if a == b else a + share * (b - a) for a, b in zip(first, last, strict=True)]
                for first, last in zip(start.values, end.values, strict=True)
            )
            kept.append(Corner(values, shared | plane))
    return kept


def _arguments(layer, corner):
    return [
        bias + sum(_dot(rows[i], corner.values[source]) for source, rows in layer.weights.items())
        for i, bias in enumerate(layer.bias)
    ]


def _appended(corner, values):
    return Corner((*corner.values, values), corner.planes)


def _activated(corner, function):
    return Corner((*corner.values[:-1], list(map(function, corner.values[-1]))), corner.planes)


def _dot(factors, values):
    return sum(factor * value for factor, value in zip(factors, values, strict=True) if factor)
