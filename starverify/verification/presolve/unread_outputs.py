"""Leave out the branches of a network that lead only to outputs which the property does not read.

They would cost time, and add to the bound on rounding of the outputs that they are joined to.
"""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from starverify.graph.graph import Graph, Node, once_per_graph
from starverify.graph.network import Network
from starverify.graph.operators.linear import Linear
from starverify.graph.property import Case

# For each node that only copies elements, its index and the places of the inputs that are needed.
_Sources: TypeAlias = tuple[tuple[int, tuple[int, ...]], ...]


def without_unread_outputs(network: Network, case: Case) -> Network:
    """The outputs keep their numbers, but those that the case does not read may be wrong."""
    if not _only_copies(network.graph.nodes[-1]):
        return network
    read = frozenset(index for each in case.alternatives for c in each for index, _ in c.outputs)
    graph = _pruned(network.graph, _needed_sources(network.graph, read))
    return network if graph is network.graph else replace(network, graph=graph)


@once_per_graph
def _needed_sources(graph: Graph, read: frozenset[int]) -> _Sources:
    needed = {len(graph.nodes) - 1: np.isin(np.arange(graph.output_size), list(read))}
    found = []
    for index, node in reversed(list(enumerate(graph.nodes))):
        if (rows := needed.pop(index, None)) is None:
            continue
        if not (isinstance(copy := node.operator, Linear) and _only_copies(node)):
            needed |= {source: np.ones(graph.nodes[source].size, bool) for source in node.inputs}
            continue
        weights = rows.astype(np.float64)
        columns = [each.entrywise(np.abs).transpose_apply(weights) > 0 for each in copy.maps]
        kept = tuple(place for place, each in enumerate(columns) if each.any()) or (0,)
        for place in kept:
            needed[node.inputs[place]] = columns[place] | needed.get(node.inputs[place], False)
        found.append((index, kept))
    return tuple(found)


@once_per_graph
def _pruned(graph: Graph, sources: _Sources) -> Graph:
    nodes = list(graph.nodes)
    for index, kept in sources:
        node, copy = nodes[index], nodes[index].operator
        assert isinstance(copy, Linear)
        maps, inputs = zip(*((copy.maps[k], node.inputs[k]) for k in kept), strict=True)
        nodes[index] = replace(node, operator=replace(copy, maps=maps), inputs=inputs)
    pruned = Graph.ending_at(nodes, len(nodes) - 1)
    # An argument outside its function's domain is never SAFE, whichever output it leads to.
    keeps_domains = len(pruned.partial_nodes) == len(graph.partial_nodes)
    return pruned if keeps_domains and len(pruned.nodes) < len(graph.nodes) else graph


def _only_copies(node: Node) -> bool:
    """A product with zero is no copy, since a run makes NaN of it if the other factor overflows."""
    linear = node.operator
    if not isinstance(linear, Linear) or linear.roundings or linear.error or linear.folding:
        return False
    if not (linear.is_elementwise and all(each.only_copies for each in linear.maps)):
        return False
    return len(linear.maps) > 1 or all(each.entries.all() for each in linear.maps)
