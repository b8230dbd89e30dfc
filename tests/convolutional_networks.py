"""Seeded residual networks of convolutions, with every kind of linear map."""

import numpy as np

from starverify.graph.graph import Graph, Input, Node
from starverify.graph.network import Network
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.deviation import EXACT
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Dense, Selection, Sparse, identity


def convolution(rng, inputs, outputs, side, stride=1, groups=1):
    """3 x 3, with padding."""
    line = np.arange(0, side, stride)[:, None] + [-1, 0, 1]
    y, x = line[:, None, :, None], line[None, :, None, :]
    taps = np.where((y >= 0) & (y < side) & (x >= 0) & (x < side), y * side + x, -1)
    filters = rng.normal(size=(groups, outputs // groups, inputs // groups, 9))
    return Convolution(filters / np.sqrt(9 * inputs / groups), taps.reshape(-1, 9), side**2)


def residual_network(rng, activation, side=6, blocks=1, error=EXACT):
    """From two channels to three outputs. `error` is that of each linear node."""
    nodes = [Node(Input(), (), (2 * side**2,))]

    def linear(*terms):
        maps, sources = zip(*terms, strict=True)
        bias = 0.3 * rng.normal(size=maps[0].shape[0])
        nodes.append(Node(Linear(maps, bias, error), sources, bias.shape))
        return len(nodes) - 1

    def activated(source):
        nodes.append(Node(activation, (source,), nodes[source].shape))
        return len(nodes) - 1

    half = side // 2
    size = 8 * half**2
    trunk = linear((convolution(rng, 2, 8, side, stride=2), 0))
    for _ in range(blocks):
        inner = activated(linear((convolution(rng, 8, 8, half, groups=2), activated(trunk))))
        trunk = linear((convolution(rng, 8, 8, half), inner), (identity(size), trunk))
    sparse = Sparse.of(rng.normal(size=(20, size)) * (rng.random((20, size)) < 0.2) / 4)
    chosen = Selection(rng.normal(size=20), rng.integers(nodes[0].size, size=20), nodes[0].size)
    hidden = activated(linear((sparse, activated(trunk)), (chosen, 0)))
    linear((Dense(rng.normal(size=(3, 20))), hidden))
    return Network(Graph(tuple(nodes)))


def lowest_point(network, radius):
    """Where a descent from the origin finds the first output least, in a box of this radius."""
    point, steps = np.zeros(network.input_size), 1e-6 * np.eye(network.input_size)
    for step in np.geomspace(radius, radius / 100, 60):
        slopes = network.evaluate(point + steps)[:, 0] - network.evaluate(point)[0]
        point = np.clip(point - step * np.sign(slopes), -radius, radius)
    return point
