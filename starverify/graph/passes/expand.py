"""Replace each composite operator by the primitives that it is made of."""

from dataclasses import replace

from starverify.graph.building.builder import GraphBuilder, Signal
from starverify.graph.composites.composite import Composite
from starverify.graph.graph import Graph, Node, once_per_graph


@once_per_graph
def expand_composites(graph: Graph, *, keep_products: bool = False) -> Graph:
    """The new nodes have no element type, since no runtime computes them."""

    def expands(node: Node) -> bool:
        operator = node.operator
        return isinstance(operator, Composite) and not (keep_products and operator.fits_region)

    if not any(map(expands, graph.nodes)):
        return graph
    builder = GraphBuilder(graph.input_size, graph.nodes[0].element_type)

    def expanded(node: Node, inputs: list[Signal]) -> Signal:
        builder.origin = node.origin
        if not expands(node):
            return builder.add(node.operator, inputs, node.shape, node.element_type)
        assert isinstance(node.operator, Composite)
        flat = (replace(each, shape=(each.size,), element_type=None) for each in inputs)
        return builder.as_signal(node.operator.expansion(*flat))

    return builder.finish(graph.output(builder.input, expanded))
