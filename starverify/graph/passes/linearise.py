"""Make each product, with the sum that follows it, one bilinear operator and no neurons."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from starverify.arithmetic import floats
from starverify.graph.composites.product import Product
from starverify.graph.composition import Expression, compose
from starverify.graph.graph import Graph, Node
from starverify.graph.operators.bilinear import Bilinear
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.deviation import EXACT
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Selection
from starverify.graph.passes.merge import merge_linear


def matrix_terms(graph: Graph) -> int:
    """How many terms its matrix products of two signals have. Those repeat a factor, and sum."""
    nodes = graph.nodes
    summed = {nodes[i] for node in nodes for i in node.inputs if node.size < nodes[i].size}
    return sum(
        product.size
        for product in summed
        if isinstance(product.operator, Product)
        and any(nodes[each.sources[0]].size < product.size for each in _factors(graph, product))
    )


def linearise_products(graph: Graph) -> Graph:
    """`graph` has only primitives and fitted products. The result is the same function."""
    graph = merge_linear(graph)
    new = {n: _bilinear(graph, n, n) for n in graph.nodes if isinstance(n.operator, Product)}
    new |= {node: _bilinear(graph, product, node) for node, product in _readers_of_products(graph)}
    return Graph.ending_at([new.get(node, node) for node in graph.nodes], len(graph.nodes) - 1)


def _readers_of_products(graph: Graph) -> Iterator[tuple[Node, Node]]:
    """Each linear node that reads only a product, with that product. Filters stay filters."""
    for node in graph.nodes:
        if isinstance(node.operator, Linear) and len(node.inputs) == 1:
            source, [weights] = graph.nodes[node.inputs[0]], node.operator.maps
            if isinstance(source.operator, Product) and not isinstance(weights, Convolution):
                yield node, source


def _factors(graph: Graph, product: Node) -> list[Expression]:
    """Each as a function of one node: that before its broadcast, where there is one."""

    def factor(index: int) -> Expression:
        node = graph.nodes[index]
        operator = node.operator
        if isinstance(operator, Linear) and operator.is_elementwise and len(node.inputs) == 1:
            return Expression(operator, node.inputs)
        return Expression.of_node(index, node.size)

    return list(map(factor, product.inputs))


def _bilinear(graph: Graph, product: Node, last: Node) -> Node:
    """The node that replaces `last`, which is the product or its reader."""
    assert isinstance(product.operator, Product)
    factors, sources = zip(*_factors(graph, product), strict=True)
    plain = Expression.of_node(0, product.size).operator
    sums = last.operator if isinstance(last.operator, Linear) else plain
    # The product of two float32 numbers is exact in float64.
    a, b = (floats(np.full(product.size, each, np.float32)) for each in product.operator.centers)
    plane = Linear((Selection.diagonal(b), Selection.diagonal(a)), -a * b)
    terms = compose(plane, [Expression(each, (side,)) for side, each in enumerate(factors)])
    tangent = compose(replace(sums, error=EXACT), [terms]).operator
    operator = Bilinear(factors, sums, (a, b), tangent)
    return replace(last, operator=operator, inputs=sum(sources, ()))
