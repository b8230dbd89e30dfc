"""Make each matrix product of two signals one bilinear operator, with no neurons."""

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
from starverify.graph.passes.merge import merge_linear, simplify


def matrix_terms(graph: Graph) -> int:
    """How many terms its matrix products of two signals have."""
    return sum(product.size for product in set(_matrix_products(graph).values()))


def linearise_products(graph: Graph) -> Graph:
    """`graph` has only primitives and fitted products. The result is the same function.

    Element-wise products become squares, which are few and can be split.
    """
    graph = merge_linear(graph)
    new = {last: _bilinear(graph, each, last) for last, each in _matrix_products(graph).items()}
    nodes = [new.get(node, node) for node in graph.nodes]
    return simplify(Graph.ending_at(nodes, len(nodes) - 1))


def _matrix_products(graph: Graph) -> dict[Node, Node]:
    """The terms of each, by the node that ends it.

    They repeat a factor, and are summed. If they repeat both, the sum may be missing, or have been
    merged into the next layer.
    """
    found: dict[Node, Node] = {}
    for index, product in enumerate(graph.nodes):
        if isinstance(product.operator, Product):
            sources = (graph.nodes[each.sources[0]] for each in _factors(graph, product))
            repeated = sum(source.size < product.size for source in sources)
            sums = [n for n in graph.nodes if n.inputs == (index,) and _only_sums(n, product.size)]
            if repeated == 2 or (repeated and sums):
                found |= dict.fromkeys(sums or [product], product)
    return found


def _only_sums(node: Node, terms: int) -> bool:
    """A layer has several weights for each term, and would lose their signs in the remainder."""
    if not isinstance(node.operator, Linear) or node.size >= terms:
        return False
    [weights] = node.operator.maps
    return not isinstance(weights, Convolution) and int(np.count_nonzero(weights.entries)) <= terms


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
    """The node that replaces `last`, which is the product or its sum."""
    assert isinstance(product.operator, Product)
    plain = Expression.of_node(0, product.size).operator
    sums = last.operator if isinstance(last.operator, Linear) else plain
    factors, sources = zip(*_factors(graph, product), strict=True)
    # The product of two float32 numbers is exact in float64.
    a, b = (floats(np.full(product.size, each, np.float32)) for each in product.operator.centers)
    plane = Linear((Selection.diagonal(b), Selection.diagonal(a)), -a * b)
    terms = compose(plane, [Expression(each, (side,)) for side, each in enumerate(factors)])
    tangent = compose(replace(sums, error=EXACT), [terms]).operator
    operator = Bilinear(factors, sums, (a, b), tangent)
    return replace(last, operator=operator, inputs=sum(sources, ()))
