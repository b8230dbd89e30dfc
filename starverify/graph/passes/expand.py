"""Replace each composite operator by the primitives that it is made of."""

from dataclasses import replace

from starverify.graph.building.builder import GraphBuilder, Signal
from starverify.graph.composites.composite import RowOperator
from starverify.graph.graph import Graph, Node, once_per_graph


@once_per_graph
def expand_composites(graph: Graph) -> Graph:
    """The new nodes have no element type, since no runtime computes them."""
    if not any(isinstance(node.operator, RowOperator) for node in graph.nodes):
        return graph
    builder = GraphBuilder(graph.input_size, graph.nodes[0].element_type)

    def expanded(node: Node, inputs: list[Signal]) -> Signal:
        builder.origin = node.origin
        if not isinstance(node.operator, RowOperator):
            return builder.add(node.operator, inputs, node.shape, node.element_type)
        shape = (*node.shape[:-1], node.operator.length)
        table = replace(inputs[0], shape=shape, element_type=None)
        return builder.as_signal(node.operator.expand(table))

    return builder.finish(graph.output(builder.input, expanded))
