"""Extend roots below zero, where the signs of the inputs show that no argument is negative.

A bound on an argument that may be zero is below zero by its rounding, and so leaves the domain.
"""

from dataclasses import replace

import numpy as np

from starverify.graph.graph import Graph, Node, once_per_graph
from starverify.graph.operators.operator import Mask
from starverify.graph.operators.smooth import SmoothActivation, extended_root
from starverify.graph.property import Region


def extend_roots(graph: Graph, region: Region) -> Graph:
    """The same function inside the region, over the real numbers and in every run."""
    if not (roots := _roots(graph)):
        return graph

    def never_negative(node: Node, inputs: list[Mask]) -> Mask:
        return np.broadcast_to(node.operator.never_negative(*inputs), node.size)

    masks = dict(graph.walk(np.array([end >= 0 for end in region.lower]), never_negative))
    return _extended(graph, tuple(i for i in roots if masks[graph.nodes[i].inputs[0]].all()))


@once_per_graph
def _roots(graph: Graph) -> dict[int, SmoothActivation]:
    return {
        index: extended
        for index, node in enumerate(graph.nodes)
        if isinstance(node.operator, SmoothActivation)
        and (extended := extended_root(node.operator))
    }


@once_per_graph
def _extended(graph: Graph, indices: tuple[int, ...]) -> Graph:
    nodes = list(graph.nodes)
    for index in indices:
        nodes[index] = replace(nodes[index], operator=_roots(graph)[index])
    return Graph(tuple(nodes)) if indices else graph
