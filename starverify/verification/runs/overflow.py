"""Whether a run of the file may overflow, in a value or in any partial sum."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import NamedTuple

import numpy as np

from starverify.bounds.stages import has_stages
from starverify.graph.composites.composite import Composite
from starverify.graph.graph import Graph, Node, bound_node
from starverify.graph.limits import TooLargeError
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import FloatType
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.expand import expand_composites
from starverify.graph.passes.merge import simplify
from starverify.graph.property import Case, Region
from starverify.methods.problem import Problem

# This pays for the float64 rounding of the sizes, in up to a million nodes.
_SPARE = 1 + 2.0**-30


class _Size(NamedTuple):
    """A bound on a node's terms and values, and the largest number of its type.

    `unscaled` also holds if a run puts off a scaling until after the next matrix product.
    """

    bound: float
    unscaled: float
    limit: float


def may_overflow(graph: Graph, region: Region) -> bool:
    """`graph` has the file's own steps, and their rounding."""
    box = Interval(*np.array([region.lower, region.upper], np.float64))
    largest_input = float(box.magnitude.max(initial=0))
    expanded = expand_composites(graph, keep_products=True)
    with np.errstate(all="ignore"):
        bounds = _bounds_on_activations(graph, region, box)
        return not any(_fits(expanded, largest_input, each) for each in bounds)


def _fits(graph: Graph, largest_input: float, largest_activation: float) -> bool:
    def size(node: Node, inputs: list[_Size]) -> _Size:
        bound, limit = max(each.bound for each in inputs), min(each.limit for each in inputs)
        limit = _limit(node, limit)
        if isinstance(operator := node.operator, Linear):
            return _linear_size(operator, bound, max(each.unscaled for each in inputs), limit)
        if isinstance(operator, Composite):
            bound = operator.largest_value(*(each.bound for each in inputs))
        else:
            assert isinstance(operator, Activation)
            bound = min(operator.largest_value(bound), largest_activation)
        return _Size(bound * _SPARE, bound * _SPARE, limit)

    start = _Size(largest_input, largest_input, _limit(graph.nodes[0], inf))
    return all(each.bound < each.limit for _, each in graph.walk(start, size))


def _linear_size(operator: Linear, bound: float, unscaled: float, limit: float) -> _Size:
    gain, offset = (each * _SPARE for each in operator.growth)
    bound = gain * bound + offset
    if not (operator.is_elementwise or gain * unscaled + offset < limit):
        return _Size(inf, inf, limit)
    only_scales = operator.is_elementwise and len(operator.maps) == 1 and not operator.bias.any()
    return _Size(bound, max(gain, 1) * unscaled + offset if only_scales else bound, limit)


def _limit(node: Node, inherited: float) -> float:
    return inherited if node.element_type is None else FloatType.of(node.element_type).largest


def _bounds_on_activations(graph: Graph, region: Region, box: Interval) -> Iterator[float]:
    """Ever tighter bounds on all the activations' values: none, by intervals, and by CROWN."""
    yield inf
    expanded = expand_composites(graph)
    activations = _activations(expanded)
    sizes = [each.magnitude.max() for i, each in expanded.walk(box, bound_node) if i in activations]
    if np.isfinite(largest := np.max(sizes, initial=0)):
        yield float(largest)
    # Merging drops an activation whose weights are all zero, but zero times infinity is NaN.
    if len(_activations(simplify(graph))) == len(activations):
        with suppress(OverflowError, TooLargeError):
            yield _largest_by_crown(Problem.from_case(graph, Case(region, ())))


def _activations(graph: Graph) -> set[int]:
    return {i for i, node in enumerate(graph.nodes) if isinstance(node.operator, Activation)}


def _largest_by_crown(problem: Problem) -> float:
    # Few networks get this far, and the import takes time.
    from starverify.verification.beta_crown.problems import largest_activation

    return largest_activation(problem) if has_stages(problem.graph) else inf
