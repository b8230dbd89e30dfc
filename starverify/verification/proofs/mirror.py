"""The checker's network in the forms that the searches take, with its neurons in the same order."""

from dataclasses import replace

import numpy as np

from starverify.graph.graph import Graph, Input, Node
from starverify.graph.layers import LayeredNetwork
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Dense, LinearMap, Selection, from_rows, zero_map
from starverify.graph.operators.piecewise_linear import IDENTITY, RELU
from starverify.graph.passes.lower import to_layers
from starverify_checker import maps
from starverify_checker.maps import Array
from starverify_checker.network import Layer
from starverify_checker.question import UNDERFLOW, Region

# The activation of a layer without a ReLU. Unlike a linear node, it is never merged away.
STORED = replace(IDENTITY, name="stored")


def graph_of(region: Region) -> Graph:
    """From the input to the margins, with an activation for each layer, and with no noise."""
    network = region.network
    nodes = [Node(Input(), (), (network.size_of(0),))]
    read = {
        s for n in network.nodes for s in ([n.source] if isinstance(n, Layer) else dict(n.terms))
    }
    for index, node in enumerate(network.nodes[1:], start=1):
        size = network.size_of(index)
        if isinstance(node, Layer):
            nodes.append(Node(RELU if node.is_relu else STORED, (node.source,), (size,)))
            continue
        terms = [(source, _map(each, size, network.size_of(source))) for source, each in node.terms]
        # The merging pass drops a node that nothing needs, and a weight of zero unless it may err.
        is_last = index == len(network.nodes) - 2
        unread = [each for each in region.layers if is_last and each < index and each not in read]
        terms += [
            (each, zero_map(size, network.size_of(each))) for each in unread or [0] * (not terms)
        ]
        sources, linear_maps = zip(*terms, strict=True)
        error = Deviation(per_largest=UNDERFLOW)
        nodes.append(Node(Linear(linear_maps, node.bias, error), sources, (size,)))
    return Graph(tuple(nodes))


def layers_of(region: Region) -> tuple[LayeredNetwork, bool]:
    """With at least the checker's noise, and whether its intervals are the same.

    They are tighter than the checker's where merged weights cancel.
    """
    network, is_same, layers = to_layers(graph_of(region)), True, []
    for merged, (layer, (of_bias, with_ones)) in zip(network.layers, _sizes(region), strict=True):
        kept = sum(abs(matrix).sum(axis=1) for matrix in merged.weights.values())
        cancelled = np.maximum(with_ones - of_bias - kept, 0)
        is_same &= bool((cancelled <= region.gamma * with_ones).all())
        share = region.relative_noise(layer)
        errors = {"weight_error": share * cancelled, "bias_error": share * of_bias + region.tiny}
        layers.append(replace(merged, relative_error=share, **errors))
    return replace(network, layers=tuple(layers)), is_same


def _sizes(region: Region) -> list[tuple[Layer, Array]]:
    """The sizes of each layer's products, where all neurons are 0 and where all are 1."""
    sizes: dict[int, Array] = {}
    for index, node in enumerate(region.network.nodes):
        if isinstance(node, Layer):
            sizes[index] = np.tile([0.0, 1.0], (region.network.size_of(index), 1))
        else:
            sizes[index] = node.absolute.products(sizes, 2) + node.absolute.bias[:, None]
    return [(layer, sizes[layer.source].T) for index, layer in region.layers.items() if index]


def _map(each: maps.Map, height: int, width: int) -> LinearMap:
    match each:
        case maps.Scaling(weights):
            return Selection.diagonal(np.broadcast_to(weights, height))
        case maps.Selection(weights, columns):
            return Selection(weights, columns, width)
        case maps.Dense(weights) if each.terms == width:
            return Dense(weights)
        case maps.Dense(weights):
            columns = np.arange(width).reshape(-1, each.terms).repeat(len(weights), axis=0)
            return from_rows(columns, np.tile(weights, (width // each.terms, 1)), width)
        case maps.Convolution(weights, taps, pixels):
            images = width // (pixels * len(weights) * weights.shape[2])
            return Convolution(weights, np.ascontiguousarray(taps.T), pixels, images)
