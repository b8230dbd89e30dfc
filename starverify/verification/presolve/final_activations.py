"""Conditions on a final Sigmoid, Tanh, Softmax or ArgMax, restated on what goes into it.

Each step gives a question with every counterexample of the one before, so that SAFE carries over.
It has no others, but for rounding.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import chain, product
from math import inf
from typing import TypeAlias

import numpy as np

from starverify.graph.building.builder import GraphBuilder
from starverify.graph.composites.softmax import LogSoftmax, Softmax
from starverify.graph.graph import Graph, once_per_graph
from starverify.graph.operators.deviation import scaled
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Selection
from starverify.graph.operators.operator import Operator
from starverify.graph.operators.smooth import SmoothActivation
from starverify.graph.passes.expand import expand_composites
from starverify.graph.passes.merge import merge_linear
from starverify.graph.property import Case, Constraint, collected
from starverify.verification.presolve.comparisons import (
    Alternative,
    Comparison,
    through_saturating,
    through_softmax,
)

Question: TypeAlias = tuple[Graph, Case]
# What a constraint becomes: wherever it held, all the constraints of one of these hold.
Choices: TypeAlias = list[Alternative]


def without_final_activations(graph: Graph, case: Case) -> Question:
    """The question with as many of the last smooth steps taken off as its conditions allow."""
    question = merge_linear(graph), case
    steps = _before_scaling, _before_activation, _before_softmax, _through_pair, _before_argmax
    while shorter := next(filter(None, (step(*question) for step in steps)), None):
        question = shorter
    return question


def _before_scaling(graph: Graph, case: Case) -> Question | None:
    """The outputs may pick, scale and shift an activation's values, and carry a run's rounding."""
    last, sources = graph.nodes[-1].operator, graph.nodes[-1].inputs
    if not (isinstance(last, Linear) and len(sources) == 1):
        return None
    [picks], image, error = last.maps, _image(graph.nodes[sources[0]].operator), last.error
    if not (isinstance(picks, Selection) and image):
        return None
    # Where the values have one sign, an error in proportion to them only changes their factors.
    sign, largest = (image[0] >= 0) - (image[1] <= 0), max(-image[0], image[1])
    with np.errstate(all="ignore"):
        size = 0.0 if sign else scaled(largest, np.abs(picks.entries))
        noise = np.broadcast_to(error.at(size, largest), last.size)
    if not np.isfinite(noise).all():
        return None
    columns, scales = picks.columns.tolist(), picks.entries.tolist()
    share = sign * Fraction(error.relative)

    def restated(constraint: Constraint) -> Choices:
        terms = constraint.outputs
        factors = ((columns[i], factor * Fraction(scales[i])) for i, factor in terms)
        outputs = collected((i, factor - share * abs(factor)) for i, factor in factors)
        shift = sum(f * Fraction(last.bias[i]) - abs(f) * Fraction(noise[i]) for i, f in terms)
        return [(replace(constraint, outputs=outputs, bound=constraint.bound - shift),)]

    return _restated(graph, case, restated)


def _image(operator: Operator) -> tuple[float, float] | None:
    """Bounds on the values of an operator that a later step may take off."""
    if isinstance(operator, Softmax | LogSoftmax):
        return (0, 1) if isinstance(operator, Softmax) else (-inf, 0)
    if operator.name == "argmax":
        return 0, inf
    return operator.image if isinstance(operator, SmoothActivation) else None


def _before_activation(graph: Graph, case: Case) -> Question | None:
    """A strictly increasing function keeps order, and a threshold has one preimage."""
    last = graph.nodes[-1].operator
    if not (isinstance(last, SmoothActivation) and last.image):
        return None
    preimage = cache(last.preimage)

    def restated(constraint: Constraint) -> Choices | None:
        if comparison := Comparison.of(constraint):
            return [(constraint,)] if comparison.is_exact else through_saturating(last, comparison)
        if len(constraint.outputs) > 1 or constraint.inputs:
            return None
        [(index, factor)] = constraint.outputs
        side = 1 if factor > 0 else -1
        bound = side * preimage(constraint.bound / factor, side)
        if not isinstance(bound, Fraction):
            return [()] if bound > 0 else []
        return [(replace(constraint, outputs=((index, Fraction(side)),), bound=bound),)]

    return _restated(graph, case, restated)


def _before_softmax(graph: Graph, case: Case) -> Question | None:
    """Softmax keeps the order within a row. LogSoftmax subtracts one number from all of it."""
    if not isinstance(last := graph.nodes[-1].operator, Softmax | LogSoftmax):
        return None

    def is_kept(constraint: Constraint) -> bool:
        if len({index // last.length for index, _ in constraint.outputs}) > 1:
            return False
        if isinstance(last, LogSoftmax):
            return not sum(factor for _, factor in constraint.outputs)
        return bool((comparison := Comparison.of(constraint)) and comparison.is_exact)

    if all(map(is_kept, _on_outputs(case))):
        return _without_last_node(graph), case
    if (alternatives := through_softmax(last, case.alternatives)) is None:
        return None
    return _without_last_node(graph), Case(case.region, tuple(alternatives))


def _through_pair(graph: Graph, case: Case) -> Question | None:
    """A softmax of two scores is an activation of their difference, so thresholds pass too."""
    last = graph.nodes[-1].operator
    if not (isinstance(last, Softmax | LogSoftmax) and last.length == 2):
        return None
    return merge_linear(expand_composites(graph, keep_products=True)), case


def _before_argmax(graph: Graph, case: Case) -> Question | None:
    """One index is unsafe if the score of some unsafe place beats those of all the safe ones."""
    last = graph.nodes[-1]
    if last.operator.name != "argmax" or last.size > 1 or any(c.inputs for c in _on_outputs(case)):
        return None
    places = range(graph.nodes[last.inputs[0]].size)
    # By the conditions on the inputs that go with them.
    unsafe: dict[Alternative, set[int]] = defaultdict(set)
    for alternative in case.alternatives:
        unsafe[tuple(each for each in alternative if not each.outputs)].update(
            place
            for place, value in enumerate([Fraction(k)] for k in places)
            if all(each.holds((), value, value) for each in alternative if each.outputs)
        )

    def beats(place: int, other: int) -> Constraint:
        lead = collected([(other, Fraction(1)), (place, Fraction(-1))])
        return Constraint((), lead, Fraction(0), strict=other < place)

    alternatives = (
        (*on_inputs, *(beats(place, other) for other in places if other not in chosen))
        for on_inputs, chosen in unsafe.items()
        for place in sorted(chosen)
    )
    return _without_last_node(graph), Case(case.region, tuple(alternatives))


@once_per_graph
def _without_last_node(graph: Graph) -> Graph:
    builder = GraphBuilder(graph.input_size)
    builder.nodes = list(graph.nodes)
    return builder.finish(replace(builder.input, index=graph.nodes[-1].inputs[0]))


def _on_outputs(case: Case) -> list[Constraint]:
    distinct = {id(each): each for alternative in case.alternatives for each in alternative}
    return [constraint for constraint in distinct.values() if constraint.outputs]


def _restated(
    graph: Graph, case: Case, restate: Callable[[Constraint], Choices | None]
) -> Question | None:
    """Without the last node. None if a constraint cannot pass it, or the choices would multiply."""
    restated: dict[int, Choices] = {}
    for constraint in _on_outputs(case):
        if (found := restate(constraint)) is None:
            return None
        restated[id(constraint)] = found
    alternatives = []
    for old in case.alternatives:
        choices = [restated.get(id(each), [(each,)]) for each in old]
        if sum(len(each) > 1 for each in choices) > 1:
            return None
        alternatives += [tuple(chain(*chosen)) for chosen in product(*choices)]
    return _without_last_node(graph), Case(case.region, tuple(alternatives))
