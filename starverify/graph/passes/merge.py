"""Merge linear nodes into the linear nodes that read them."""

from collections import Counter
from dataclasses import replace

import numpy as np

from starverify.graph.composites.composite import Composite
from starverify.graph.composition import Expression, compose, product_size
from starverify.graph.graph import Graph, Node, once_per_graph
from starverify.graph.limits import ModelError
from starverify.graph.operators.deviation import is_present
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import LinearMap, Selection
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.expand import expand_composites

# A merge may store this many numbers, whatever its parts did.
_SMALL_PRODUCT = 2**12


@once_per_graph
def simplify(graph: Graph) -> Graph:
    """The graph that the bounding algorithms take: only primitives, and few linear nodes."""
    merged = merge_linear(graph)
    expanded = expand_composites(merged)
    return merged if expanded is merged else merge_linear(expanded)


def fitted_to(graph: Graph, box: Interval) -> Graph:
    """The graph with each product fitted to this box. It holds only inside the box."""
    if not any(isinstance(n.operator, Composite) and n.operator.fits_region for n in graph.nodes):
        return graph
    from starverify.graph.passes.fit import fit_products

    return fit_products(expand_composites(merge_linear(graph), keep_products=True), box)


@once_per_graph
def merge_linear(graph: Graph, *, unroll: bool = False) -> Graph:
    """Merge where that saves work. Convolutions keep their filters, and residual sums stay nodes.

    With `unroll`, merge everything, so that no linear node reads another.
    """
    readers = Counter(source for node in graph.nodes for source in set(node.inputs))
    nodes = list(graph.nodes)

    def part(factor: LinearMap, source: int) -> Expression | None:
        node = nodes[source]
        if isinstance(inner := node.operator, Linear) and (
            unroll or _saves_work(factor, inner, is_shared=readers[source] > 1)
        ):
            return Expression(inner, node.inputs)
        return None

    # Zero times an undefined value is undefined.
    prunes = not graph.partial_nodes
    is_changed = False
    for index, node in enumerate(nodes):
        if isinstance(node.operator, Linear):
            parts = list(map(part, node.operator.maps, node.inputs))
            if any(parts) or (unroll and len(set(node.inputs)) < len(node.inputs)):
                plain = (Expression.of_node(source, nodes[source].size) for source in node.inputs)
                whole = [merged or own for merged, own in zip(parts, plain, strict=True)]
                nodes[index] = _merged(node, node.operator, whole, unroll, prunes)
                is_changed = True
    return Graph.ending_at(nodes, len(nodes) - 1) if is_changed else graph


def _saves_work(factor: LinearMap, inner: Linear, *, is_shared: bool) -> bool:
    is_one_selection = inner.is_elementwise and len(inner.maps) == 1
    if is_shared and not is_one_selection:
        return False
    if len(inner.maps) > 1 and not isinstance(factor, Selection):
        return False
    sizes = (
        (product_size(factor, each), factor.entries.size + each.entries.size) for each in inner.maps
    )
    return all(size is not None and size <= max(apart, _SMALL_PRODUCT) for size, apart in sizes)


def _merged(node: Node, outer: Linear, parts: list[Expression], unroll: bool, prunes: bool) -> Node:
    with np.errstate(all="ignore"):
        operator, sources = compose(outer, parts, unroll=unroll)
    error = operator.error
    numbers = (
        operator.bias,
        error.per_largest,
        error.constant,
        *(m.entries for m in operator.maps),
    )
    if not all(np.isfinite(each).all() for each in numbers):
        message = "the weights that lead here overflow float64 when they are merged"
        raise ModelError(f"{node.origin}: {message}" if node.origin else message)
    # Weights that only rounded to zero still stand for a source that the error bound refers to.
    if prunes and len(sources) > 1 and not is_present(error.per_largest):
        used = [k for k, each in enumerate(operator.maps) if each.entries.any()] or [0]
        operator = replace(operator, maps=tuple(operator.maps[k] for k in used))
        sources = tuple(sources[k] for k in used)
    return replace(node, operator=operator, inputs=sources)
