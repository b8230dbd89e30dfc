"""Conditions that no output can meet, since a last ReLU or Clip holds it back.

The output may rest on its limit over much of the region, where no bound in floats can show that
it never passes the limit.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from math import prod
from typing import Any

import numpy as np

from starverify.graph.building.builder import ElementType
from starverify.graph.graph import Graph, Node
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.piecewise_linear import PiecewiseLinear
from starverify.graph.passes.merge import merge_linear
from starverify.graph.property import Case, Constraint


def without_unreachable(graph: Graph, case: Case, *, in_floats: bool = False) -> Case:
    """The case without the alternatives that ask an output to pass its activation's limit.

    With `in_floats`, `graph` has the file's own steps, and no run of them passes the limit either.
    """
    nodes = (graph if in_floats else merge_linear(graph)).nodes

    least = partial(_least_multiple, nodes, in_floats)

    def is_unreachable(constraint: Constraint) -> bool:
        if constraint.inputs:
            return False
        terms = [least(factor, i) for i, factor in constraint.outputs]
        if None in terms:
            return False
        total = sum(filter(None, terms))
        return total >= constraint.bound if constraint.strict else total > constraint.bound

    kept = (each for each in case.alternatives if not any(map(is_unreachable, each)))
    return replace(case, alternatives=tuple(kept))


def _least_multiple(
    nodes: Sequence[Node], in_floats: bool, factor: Fraction, element: int
) -> Fraction | None:
    """The least of this multiple of an output, if that only scales and shifts a clipped value."""
    # `roundings` spells the steps that round, in the run's order: * for a product, + for a sum.
    node, roundings = nodes[-1], ""
    # From the output backward: each step's scale, its bias, and the type that it rounds to.
    steps: list[tuple[Fraction, Fraction, ElementType]] = []
    while isinstance(operator := node.operator, Linear):
        if not (term := _single_terms(operator).get(element)):
            return None
        bias = Fraction(operator.bias[element])
        kind = node.element_type if in_floats and operator.roundings else None
        roundings = ("+" if bias else "*") * (kind is not None) + roundings
        # Rounding is monotonic, so a limit survives one product and then one sum, fused or not.
        # A longer chain could be folded or reordered.
        if roundings not in ("", "+", "*", "*+") or (in_floats and operator.folding):
            return None
        place, element, scale = term
        steps.append((scale, bias, kind))
        node = nodes[node.inputs[place]]
    if not isinstance(operator, PiecewiseLinear):
        return None
    if in_floats and not set(operator.slopes) <= {-1, 0, 1}:
        return None
    direction = factor * prod(scale for scale, _, _ in steps)
    if (least := _least(direction, operator)) is None:
        return None
    value = least / direction
    for scale, bias, kind in reversed(steps):
        value = scale * value + bias
        if kind is not None and not _is_normal(value, kind):
            return None
    return factor * value


@lru_cache(4)
def _single_terms(operator: Linear) -> dict[int, tuple[int, int, Fraction]]:
    """For each element that only scales and shifts another: that one's input, place and factor."""
    if operator.error or any(isinstance(each, Convolution) for each in operator.maps):
        return {}
    patterns = [each.entrywise(lambda entries: 1.0 * (entries != 0)) for each in operator.maps]
    counts = [each.apply(np.ones(each.shape[1])) for each in patterns]
    found: dict[int, tuple[int, int, Fraction]] = {}
    for place, linear in enumerate(operator.maps):
        if (elements := np.flatnonzero((sum(counts) == 1) * counts[place])).size:
            sources = patterns[place].apply(np.arange(float(linear.shape[1])))
            scales = linear.apply(np.ones(linear.shape[1]))
            found |= {int(i): (place, int(sources[i]), Fraction(scales[i])) for i in elements}
    return found


def _is_normal(value: Fraction, element_type: np.dtype[Any] | None) -> bool:
    """Whether the type holds this number, and no runtime flushes it."""
    limits = np.finfo(element_type)
    is_in_range = float(limits.smallest_normal) <= abs(value) <= float(limits.max)
    return not value or (is_in_range and float(limits.dtype.type(float(value))) == value)


def _least(factor: Fraction, activation: PiecewiseLinear) -> Fraction | None:
    if factor * Fraction(activation.slopes[0]) > 0 or factor * Fraction(activation.slopes[-1]) < 0:
        return None
    corners = activation.breakpoints or (0.0,)
    return min(factor * activation.evaluate_exactly(Fraction(corner)) for corner in corners)
