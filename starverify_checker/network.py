"""A network as linear nodes and layers of neurons, and the tensor arithmetic that builds one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from starverify_checker.errors import supported
from starverify_checker.maps import IDENTITY, Array, Map, Scaling, Selection, Shape

_LARGEST_TENSOR = 2**23


@dataclass(frozen=True)
class Linear:
    """`bias` plus the sum of each map of its source node.

    In a run, no product of weights and a neuron's value meets more than `roundings` roundings on
    its way here. float64 may have rounded the weights themselves a few times.
    """

    terms: tuple[tuple[int, Map], ...]
    bias: Array
    roundings: int

    @cached_property
    def absolute(self) -> "Linear":
        terms = ((source, replace(m, weights=np.abs(m.weights))) for source, m in self.terms)
        return replace(self, terms=tuple(terms), bias=np.abs(self.bias))

    def products(self, values: dict[int, Array], columns: int) -> Array:
        zeros = np.zeros((len(self.bias), columns))
        return sum((each.apply(values[source]) for source, each in self.terms), zeros)


@dataclass(frozen=True)
class Layer:
    """The neurons `span`. Their z is the source node as a run has computed it, and their value is
    relu(z) or z. The first layer is the input, and has no source."""

    source: int
    span: slice
    is_relu: bool
    roundings = 0


@dataclass(frozen=True)
class Signal:
    """A tensor that depends on the input: the elements `places` of a node."""

    network: "Network"
    node: int
    places: Array

    @property
    def shape(self) -> Shape:
        return self.places.shape

    def flat(self) -> int:
        """A node with just these elements, in order."""
        columns, width = self.places.ravel(), self.network.size_of(self.node)
        if np.array_equal(columns, np.arange(width)):
            return self.node
        selection = Selection(np.ones(len(columns)), columns, width)
        return self.network.linear([(self.node, selection)], np.zeros(self.shape), 0).node

    def expand(self, shape: Shape) -> "Signal":
        return replace(self, places=np.broadcast_to(self.places, shape))


Tensor: TypeAlias = Signal | Array


@dataclass
class Network:
    """Nodes in the order of evaluation, and the node of the flat `output`."""

    float_type: np.dtype[np.floating]
    nodes: list[Linear | Layer] = field(default_factory=list)
    neurons: int = 0
    output: int = 0

    def size_of(self, index: int) -> int:
        node = self.nodes[index]
        return len(node.bias) if isinstance(node, Linear) else node.span.stop - node.span.start

    def linear(self, terms: Sequence[tuple[int, Map]], bias: Array, roundings: int) -> Signal:
        """Fused, a sum may start another, so each of its terms may meet the roundings of all."""
        supported(np.isfinite(bias).all(), "a constant is not finite")
        supported(all(np.isfinite(m.weights).all() for _, m in terms), "a weight is not finite")
        roundings += sum(self.nodes[source].roundings for source, _ in terms)
        supported(roundings < 2**60, "too many roundings add up")
        return self._add(Linear(tuple(terms), bias.astype(float).ravel(), roundings), bias.shape)

    def layer(self, source: int, shape: Shape, is_relu: bool) -> Signal:
        start, self.neurons = self.neurons, self.neurons + int(np.prod(shape))
        return self._add(Layer(source, slice(start, self.neurons), is_relu), shape)

    def _add(self, node: Linear | Layer, shape: Shape) -> Signal:
        self.nodes.append(node)
        size = self.size_of(-1)
        supported(0 < size <= _LARGEST_TENSOR, f"a tensor has {size:,} elements")
        return Signal(self, len(self.nodes) - 1, np.arange(size).reshape(shape))


def add(a: Tensor, b: Tensor, roundings: int = 1) -> Signal:
    signals = [each for each in (a, b) if isinstance(each, Signal)]
    supported(signals, "it computes with constants alone")
    shape = np.broadcast_shapes(a.shape, b.shape)
    bias = sum((each for each in (a, b) if not isinstance(each, Signal)), np.zeros(shape))
    terms = [(each.expand(shape).flat(), IDENTITY) for each in signals]
    return signals[0].network.linear(terms, np.asarray(bias), roundings)


def scale(x: Signal, factors: Array | float, roundings: int = 1) -> Signal:
    shape = np.broadcast_shapes(x.shape, np.shape(factors))
    scaling = Scaling(np.broadcast_to(factors, shape).astype(float).ravel())
    return x.network.linear([(x.expand(shape).flat(), scaling)], np.zeros(shape), roundings)


def negate(x: Tensor) -> Tensor:
    return scale(x, -1.0, roundings=0) if isinstance(x, Signal) else -x


def concatenate(parts: Sequence[Any], axis: int) -> Any:
    def joined(chosen: Tensor, values: Array) -> Array:
        """The chosen part's values in their places, and zeros elsewhere."""
        arrays = [values if part is chosen else np.zeros(part.shape, int) for part in parts]
        return np.concatenate(arrays, axis)

    distinct = list({id(part): part for part in parts}.values())
    constants = [joined(part, part) for part in distinct if not isinstance(part, Signal)]
    if not (signals := [part for part in distinct if isinstance(part, Signal)]):
        return np.concatenate(parts, axis)
    network, terms = signals[0].network, []
    for part in signals:
        ones, columns = joined(part, np.ones(part.shape)), joined(part, part.places)
        selection = Selection(ones.ravel(), columns.ravel(), network.size_of(part.node))
        terms.append((part.node, selection))
    return network.linear(terms, sum(constants, np.zeros(ones.shape)), 0)
