"""The last lowering: from a graph to the layers that the small-network kernels take."""

from collections.abc import Sequence

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.composition import Expression
from starverify.graph.graph import Graph, once_per_graph
from starverify.graph.layers import Layer, LayeredNetwork
from starverify.graph.limits import MOST_ELEMENTS, TooLargeError
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.deviation import Bound
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import from_matrix
from starverify.graph.operators.piecewise_linear import IDENTITY
from starverify.graph.passes.merge import merge_linear, simplify


def unrolled_size(graph: Graph) -> int:
    """About how many weights the layers would hold. It is found from shapes alone."""
    maps = (
        each
        for node in graph.nodes
        if isinstance(node.operator, Linear)
        for each in node.operator.maps
    )
    return sum(
        each.shape[0] * each.row_length if isinstance(each, Convolution) else each.entries.size
        for each in maps
    )


@once_per_graph
def to_layers(graph: Graph) -> LayeredNetwork:
    """A layer for each activation, with all the linear nodes before it as explicit matrices."""
    if (size := unrolled_size(graph := simplify(graph))) > MOST_ELEMENTS:
        raise TooLargeError(
            f"this method needs the convolutions as matrices, which would have {size:,} entries; "
            f"the limit is {MOST_ELEMENTS:,}"
        )
    nodes = merge_linear(graph, unroll=True).nodes
    numbers, layers = {0: 0}, []

    def close(index: int, activation: Activation) -> None:
        node = nodes[index]
        argument = Expression.of_node(index, node.size)
        if isinstance(node.operator, Linear):
            argument = Expression(node.operator, node.inputs)
        layers.append(
            as_layer(argument.operator, [numbers[s] for s in argument.sources], activation)
        )

    for index, node in enumerate(nodes):
        if isinstance(node.operator, Activation):
            close(node.inputs[0], node.operator)
            numbers[index] = len(layers)
    if isinstance(nodes[-1].operator, Linear):
        close(len(nodes) - 1, IDENTITY)
    return LayeredNetwork(graph.input_size, tuple(layers))


def as_layer(operator: Linear, sources: Sequence[int], activation: Activation = IDENTITY) -> Layer:
    def filled(bound: Bound) -> Vector:
        return np.zeros(operator.size) + bound

    pairs = sorted(zip(sources, operator.maps, strict=True), key=lambda pair: pair[0])
    weights = {source: from_matrix(linear.matrix()).matrix() for source, linear in pairs}
    error = operator.error
    errors = filled(error.per_largest), filled(error.constant), error.relative
    # The inputs are restated as variables later, and those are not the terms of a run.
    summation = None if 0 in weights else operator.summation
    return Layer(weights, filled(operator.bias), activation, *errors, summation)
