"""Add the rounding of a run to a graph, so that a proof for it covers every run of the file.

docs/soundness.md states the model of a runtime. A runtime may fuse a matrix product or convolution
with the element-wise linear steps before and after it. So a node's terms and its bias are charged
for the roundings of those neighbours too.
"""

from dataclasses import replace
from functools import reduce
from math import isfinite
from typing import NamedTuple

import numpy as np

from starverify.graph.building.builder import GraphBuilder, Signal
from starverify.graph.graph import Graph, Node, once_per_graph
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import (
    EXACT,
    Bound,
    Deviation,
    FloatType,
    is_present,
    largest_of,
    scaled,
    total,
)
from starverify.graph.operators.linear import Linear, Summation, zeros
from starverify.graph.operators.maps import Selection, identity, zero_map


class _Steps(NamedTuple):
    """A chain of element-wise steps: its roundings, and how far its factors shrink and enlarge."""

    roundings: int = 0
    shrinks: float = 1.0
    enlarges: float = 1.0

    @classmethod
    def of(cls, operator: Linear) -> "_Steps":
        if all(each.only_copies for each in operator.maps):
            return cls(operator.roundings)
        sizes = np.abs(np.concatenate([each.entries for each in operator.maps]))
        return cls(
            operator.roundings,
            1 / float(sizes.min(where=sizes > 0, initial=1)),
            float(sizes.max(initial=1)),
        )

    def then(self, other: "_Steps") -> "_Steps":
        roundings = self.roundings + other.roundings
        return _Steps(roundings, self.shrinks * other.shrinks, self.enlarges * other.enlarges)

    def worst(self, other: "_Steps") -> "_Steps":
        return _Steps._make(map(max, self, other))


class _Upstream(NamedTuple):
    """What may be fused into a node's reader: the element-wise `steps` since the last matrix
    product, the roundings of that `product`, and the size of the constants added since."""

    steps: _Steps = _Steps()
    product: int = 0
    offset: Bound = 0.0


@once_per_graph
def add_rounding(graph: Graph) -> Graph:
    """Linear nodes get their rounding in `error`. Another node's is in a linear node after it.

    Raises OverflowError if folding or fusing the constants may overflow.
    """
    errors = dict(zip(graph.nodes, run_errors(graph), strict=True))
    if not any(errors.values()):
        return graph
    builder = GraphBuilder(graph.input_size, graph.nodes[0].element_type)

    def noisy(node: Node, inputs: list[Signal]) -> Signal:
        builder.origin, operator, error = node.origin, node.operator, errors[node]
        if isinstance(operator, Linear):
            summation = _summation(node, graph)
            operator = replace(operator, error=operator.error + error, summation=summation)
            error = EXACT
        output = builder.add(operator, inputs, node.shape, node.element_type)
        if not error:
            return output
        # The node's inputs are read with weights of zero, so that they count for `per_largest`.
        measured = inputs if is_present(error.per_largest) else []
        maps = identity(node.size), *(zero_map(node.size, each.size) for each in measured)
        noise = Linear(maps, zeros(node.size), error)
        return builder.add(noise, [output, *measured], node.shape, node.element_type)

    return builder.finish(graph.output(builder.input, noisy))


@once_per_graph
def run_errors(graph: Graph) -> list[Deviation]:
    """What a run adds to each node. Raises OverflowError as `add_rounding` does."""
    errors, upstream = [], [_Upstream()] * len(graph.nodes)
    finished = _finished_sources(graph)
    with np.errstate(all="ignore"):
        for index, (node, after) in enumerate(zip(graph.nodes, _downstream(graph), strict=True)):
            if node.element_type is None:
                errors.append(EXACT)
            elif isinstance(node.operator, Linear):
                sources = [
                    upstream[s]._replace(product=0) if s in finished[index] else upstream[s]
                    for s in node.inputs
                ]
                error, upstream[index] = _of_linear(
                    node.operator, FloatType.of(node.element_type), sources, after
                )
                errors.append(error)
            else:
                errors.append(node.operator.rounding(FloatType.of(node.element_type)))
    parts = ((each.relative, each.per_largest, each.constant) for each in errors)
    if not all(isfinite(sum(map(largest_of, each))) for each in parts):
        raise OverflowError
    return errors


def has_run_noise(graph: Graph) -> bool:
    """Whether the graph carries the rounding of a run, and not only that of its merges."""
    operators = (node.operator for node in graph.nodes)
    return any(isinstance(each, Linear) and each.error.relative for each in operators)


def _summation(node: Node, graph: Graph) -> Summation | None:
    """For a lone product, unless it may be fused with a step before it, which changes its terms."""
    operator = node.operator
    assert isinstance(operator, Linear)
    if len(operator.maps) != 1 or operator.is_elementwise or node.element_type is None:
        return None
    source = graph.nodes[node.inputs[0]]
    while isinstance(before := source.operator, Linear) and before.is_elementwise:
        if before.roundings or len(source.inputs) != 1:
            return None
        source = graph.nodes[source.inputs[0]]
    terms, roundoff = operator.maps[0].row_length, FloatType.of(node.element_type).unit_roundoff
    return Summation(terms, roundoff) if terms <= operator.roundings else None


def _finished_sources(graph: Graph) -> list[set[int]]:
    """For each node, the sources whose sums of products are complete before it adds to them.

    In `x - relu(x)`, each element of x is needed first, so `relu(x)` cannot start that sum.
    """
    # Each node is a function, element by element, of its root. `curved` passed an activation.
    roots, curved = list(range(len(graph.nodes))), set()
    finished: list[set[int]] = [set() for _ in graph.nodes]
    for index, node in enumerate(graph.nodes):
        operator, sources = node.operator, node.inputs
        is_activation = isinstance(operator, Activation) and not operator.is_identity
        if not (is_activation or (isinstance(operator, Linear) and _is_diagonal(operator))):
            continue
        needed = {roots[source] for source in sources if source in curved}
        finished[index] = {source for source in sources if roots[source] in needed}
        if len(sources) == 1:
            roots[index] = roots[sources[0]]
            if is_activation or sources[0] in curved:
                curved.add(index)
    return finished


def _is_diagonal(operator: Linear) -> bool:
    """Whether each element depends on the same element of every input, and on no other."""
    return all(
        isinstance(m, Selection) and m.is_diagonal and m.entries.all() for m in operator.maps
    )


def _downstream(graph: Graph) -> list[_Steps]:
    """For each node, the worst chain of element-wise steps that follows it."""
    after = [_Steps()] * len(graph.nodes)
    for index, node in reversed(list(enumerate(graph.nodes))):
        if isinstance(node.operator, Linear) and node.operator.is_elementwise:
            steps = _Steps.of(node.operator).then(after[index])
            for source in node.inputs:
                after[source] = after[source].worst(steps)
    return after


def _of_linear(
    operator: Linear, float_type: FloatType, sources: list[_Upstream], after: _Steps
) -> tuple[Deviation, _Upstream]:
    """The node's error in a run, and what it passes on to its readers."""
    before = reduce(_Steps.worst, (source.steps for source in sources))
    product = max(source.product for source in sources)
    pairs = zip(operator.maps, sources, strict=True)
    offset = total(*(linear.carry(source.offset) for linear, source in pairs))
    around = before.then(after)
    on_terms = on_bias = around.roundings + operator.roundings
    if operator.is_elementwise:
        # A constant or another signal may start the product's sum, and meet all its roundings.
        on_bias += product
        on_terms = on_bias if len(sources) > 1 else on_terms
        onward = _Upstream(
            before.then(_Steps.of(operator)), product, total(offset, np.abs(operator.bias))
        )
    else:
        onward = _Upstream(product=operator.roundings)
    if not operator.roundings:
        return operator.folding, onward
    error = operator.run_error(float_type, on_terms, on_bias)
    if around.roundings:
        # Fused, the terms have the size `|s x| + |t|`, which is at most `|s x + t| + 2 |t|`.
        error += Deviation(constant=scaled(2 * error.relative, offset))
        # A fused weight may overflow, or be flushed to zero where none of its factors is. So may
        # the product of the neighbours' factors alone, and a term that is scaled only afterwards.
        weights = max(float(np.abs(each.entries).max(initial=1)) for each in operator.maps)
        largest_constant = max(weights, largest_of(total(offset, np.abs(operator.bias))))
        if largest_constant * around.enlarges >= float_type.largest:
            raise OverflowError
        flushed = 2 * operator.roundings * float_type.smallest_normal * around.shrinks
        of_weights = flushed if operator.is_elementwise else flushed * weights
        largest_offset = max(largest_of(source.offset) for source in sources)
        of_terms = total(scaled(flushed, before.enlarges), scaled(of_weights, largest_offset))
        error += Deviation(0.0, of_weights, of_terms)
    return error, onward
