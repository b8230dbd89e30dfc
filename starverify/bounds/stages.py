"""A graph as the batched kernel sees it: stages of a linear map and an activation, in rows."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from starverify.arithmetic import Indices
from starverify.frozen import frozen
from starverify.graph.graph import Graph
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.bilinear import Bilinear
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.linear import Linear, zeros
from starverify.graph.operators.maps import identity
from starverify.graph.operators.piecewise_linear import IDENTITY

# The kernel takes a bilinear operator as its tangent plane, with the rest as noise.
Affine: TypeAlias = Linear | Bilinear
_Part: TypeAlias = tuple[Affine, tuple[int, ...], Activation]


@frozen
class Stage:
    """`activation(linear(sources))`. Element i of its tensor has the row `rows[i]`.

    The first stage is the input, and has no sources.
    """

    linear: Affine
    sources: tuple[int, ...]
    activation: Activation
    span: slice
    rows: Indices


def has_stages(graph: Graph) -> bool:
    """Whether the engine takes all of the graph's operators."""
    return all(isinstance(node.operator, Affine | Activation) for node in graph.nodes[1:])


def stages_of(graph: Graph, constraints: Linear) -> list[Stage]:
    """The last two are the graph's output and `constraints`, which is a function of the input."""
    readers = Counter(source for node in graph.nodes for source in node.inputs)
    parts: list[_Part]
    parts, stage_of = [(Linear((), zeros(graph.input_size)), (), IDENTITY)], [0]
    for node in graph.nodes[1:]:
        operator, sources = node.operator, tuple(stage_of[index] for index in node.inputs)
        if isinstance(operator, Affine):
            parts.append((operator, sources, IDENTITY))
        else:
            assert isinstance(operator, Activation)
            (argument,), (source,) = node.inputs, sources
            if isinstance(graph.nodes[argument].operator, Affine) and readers[argument] == 1:
                parts[source] = *parts[source][:2], operator
                stage_of.append(source)
                continue
            parts.append((Linear((identity(node.size),), zeros(node.size)), sources, operator))
        stage_of.append(len(parts) - 1)
    parts.append((constraints, (0,) * len(constraints.maps), IDENTITY))

    stages, start = [], 0
    for (linear, sources, activation), pixels in zip(parts, _pixels(parts), strict=True):
        # A pixel's channels are neighbours, so that they share tiles and stay in the cache.
        rows = start + np.arange(linear.size).reshape(pixels, -1).T.ravel()
        stages.append(Stage(linear, sources, activation, slice(start, start + len(rows)), rows))
        start += len(rows)
    return stages


def _pixels(parts: Sequence[_Part]) -> list[int]:
    """The pixels of each stage's image, going by the convolutions that make or read it."""
    pixels = [1] * len(parts)
    for index, (linear, sources, _) in reversed(list(enumerate(parts))):
        for each, source in zip(linear.maps, sources, strict=True):
            if isinstance(each, Convolution):
                pixels[index], pixels[source] = len(each.taps), each.pixels
    return pixels
