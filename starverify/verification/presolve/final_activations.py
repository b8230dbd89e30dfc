"""Conditions on a final Sigmoid, Tanh or Softmax, restated on what goes into it.

Each step gives a question with every counterexample of the one before, so that SAFE carries over.
It has no others, but for the outward rounding of thresholds.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import TypeAlias

from starverify.graph.building.builder import GraphBuilder
from starverify.graph.composites.composite import RowOperator
from starverify.graph.composites.softmax import LogSoftmax, Softmax
from starverify.graph.graph import Graph, once_per_graph
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Selection
from starverify.graph.operators.smooth import SmoothActivation
from starverify.graph.passes.merge import merge_linear, simplify
from starverify.graph.property import Case, Constraint, collected

Question: TypeAlias = tuple[Graph, Case]


def without_final_activations(graph: Graph, case: Case) -> Question:
    """The question with as many of the last smooth steps taken off as its conditions allow."""
    question = merge_linear(graph), case
    steps = _before_scaling, _before_activation, _before_softmax, _through_pair
    while shorter := next(filter(None, (step(*question) for step in steps)), None):
        question = shorter
    return question


def _before_scaling(graph: Graph, case: Case) -> Question | None:
    """The outputs may pick, scale and shift an activation's values, as a controller's do."""
    last, sources = graph.nodes[-1].operator, graph.nodes[-1].inputs
    if not (isinstance(last, Linear) and len(sources) == 1 and not last.error):
        return None
    [picks], inner = last.maps, graph.nodes[sources[0]].operator
    if not (
        isinstance(picks, Selection) and isinstance(inner, SmoothActivation | Softmax | LogSoftmax)
    ):
        return None
    columns, scales = picks.columns.tolist(), picks.entries.tolist()

    def restated(constraint: Constraint) -> Constraint:
        terms = constraint.outputs
        outputs = collected((columns[i], factor * Fraction(scales[i])) for i, factor in terms)
        shift = sum(factor * Fraction(last.bias[i]) for i, factor in terms)
        return replace(constraint, outputs=outputs, bound=constraint.bound - shift)

    return _without_last_node(graph), _restated(case, restated)


def _before_activation(graph: Graph, case: Case) -> Question | None:
    """A strictly increasing function keeps order, and a threshold has one preimage."""
    last = graph.nodes[-1].operator
    if not (isinstance(last, SmoothActivation) and last.image) or not all(
        _is_threshold(each) or _is_comparison(each) for each in _on_outputs(case)
    ):
        return None
    preimage = cache(last.preimage)

    def restated(constraint: Constraint) -> Constraint | bool:
        if not _is_threshold(constraint):
            return constraint
        [(index, factor)] = constraint.outputs
        side = 1 if factor > 0 else -1
        bound = side * preimage(constraint.bound / factor, side)
        if not isinstance(bound, Fraction):
            return bound > 0
        return replace(constraint, outputs=((index, Fraction(side)),), bound=bound)

    return _without_last_node(graph), _restated(case, restated)


def _before_softmax(graph: Graph, case: Case) -> Question | None:
    """Softmax keeps the order within a row. LogSoftmax subtracts one number from all of it."""
    if not isinstance(last := graph.nodes[-1].operator, Softmax | LogSoftmax):
        return None
    for each in _on_outputs(case):
        rows = {index // last.length for index, _ in each.outputs}
        cancels = not sum(factor for _, factor in each.outputs)
        if len(rows) > 1 or not (cancels if isinstance(last, LogSoftmax) else _is_comparison(each)):
            return None
    return _without_last_node(graph), case


def _through_pair(graph: Graph, case: Case) -> Question | None:
    """A softmax of two scores is an activation of their difference, so thresholds pass too."""
    last = graph.nodes[-1].operator
    return (simplify(graph), case) if isinstance(last, RowOperator) and last.length == 2 else None


@once_per_graph
def _without_last_node(graph: Graph) -> Graph:
    builder = GraphBuilder(graph.input_size)
    builder.nodes = list(graph.nodes)
    return builder.finish(replace(builder.input, index=graph.nodes[-1].inputs[0]))


def _on_outputs(case: Case) -> list[Constraint]:
    distinct = {id(each): each for alternative in case.alternatives for each in alternative}
    return [constraint for constraint in distinct.values() if constraint.outputs]


def _is_threshold(constraint: Constraint) -> bool:
    return len(constraint.outputs) == 1 and not constraint.inputs


def _is_comparison(constraint: Constraint) -> bool:
    factors = [factor for _, factor in constraint.outputs]
    return len(factors) == 2 and not (sum(factors) or constraint.bound or constraint.inputs)


def _restated(case: Case, restate: Callable[[Constraint], Constraint | bool]) -> Case:
    new = {id(constraint): restate(constraint) for constraint in _on_outputs(case)}
    alternatives = ([new.get(id(each), each) for each in old] for old in case.alternatives)
    possible = (parts for parts in alternatives if all(parts))
    kept = (tuple(each for each in parts if isinstance(each, Constraint)) for parts in possible)
    return Case(case.region, tuple(kept))
