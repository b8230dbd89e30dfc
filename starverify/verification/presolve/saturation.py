"""Conditions that no output can meet, since a last ReLU or Clip holds it back.

The output may rest on its limit over much of the region, where no bound in floats can show that
it never passes the limit.
"""

from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import inf
from typing import TypeAlias

import numpy as np

from starverify.graph.network import Network
from starverify.graph.operators.piecewise_linear import PiecewiseLinear
from starverify.graph.property import Case, Constraint

# The only floats among these are the two infinities.
_Limit: TypeAlias = Fraction | float


def without_unreachable(network: Network, case: Case) -> Case:
    """The case without the alternatives that ask an output to pass its activation's limit."""

    @cache
    def copies(source: int) -> dict[int, tuple[int, int, Fraction]]:
        return _copies_in(network, source)

    def least(factor: Fraction, source: int, neuron: int) -> _Limit:
        """The least of this multiple of a neuron, or minus infinity."""
        if source == 0:
            return -inf
        layer = network.layers[source - 1]
        if neuron in copies(source):
            earlier, original, scale = copies(source)[neuron]
            rest = least(factor * scale, earlier, original)
            return -inf if rest == -inf else factor * Fraction(layer.bias[neuron]) + rest
        activation = layer.activation
        return _least(factor, activation) if isinstance(activation, PiecewiseLinear) else -inf

    def is_unreachable(constraint: Constraint) -> bool:
        terms = [least(factor, len(network.layers), i) for i, factor in constraint.outputs]
        if constraint.inputs or -inf in terms:
            return False
        total = sum(terms)
        return total >= constraint.bound if constraint.strict else total > constraint.bound

    if network.layers[-1].activation.is_identity and not copies(len(network.layers)):
        return case
    kept = (each for each in case.alternatives if not any(map(is_unreachable, each)))
    return replace(case, alternatives=tuple(kept))


def _copies_in(network: Network, source: int) -> dict[int, tuple[int, int, Fraction]]:
    """For each neuron that only scales and shifts another: that one's layer, place and factor."""
    layer = network.layers[source - 1]
    if not (layer.activation.is_identity and layer.is_exact):
        return {}
    counts = {earlier: (matrix != 0).sum(axis=1) for earlier, matrix in layer.weights.items()}
    is_copy = sum(counts.values()) == 1
    found: dict[int, tuple[int, int, Fraction]] = {}
    for earlier, matrix in layer.weights.items():
        if (neurons := np.flatnonzero(is_copy * counts[earlier])).size:
            originals, scales = abs(matrix).argmax(axis=1), matrix.sum(axis=1)
            found |= {int(i): (earlier, int(originals[i]), Fraction(scales[i])) for i in neurons}
    return found


def _least(factor: Fraction, activation: PiecewiseLinear) -> _Limit:
    if factor * Fraction(activation.slopes[0]) > 0 or factor * Fraction(activation.slopes[-1]) < 0:
        return -inf
    corners = activation.breakpoints or (0.0,)
    return min(factor * activation.evaluate_exactly(Fraction(corner)) for corner in corners)
