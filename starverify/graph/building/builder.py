"""The graph under construction, and the three kinds of tensor that a reader handles.

A tensor is a `Signal` if it depends on the input, an array if it is a constant that is exact both
over the real numbers and in a run, and otherwise a `Constant`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Vector
from starverify.frozen import frozen
from starverify.graph.graph import Graph, Input, Node
from starverify.graph.limits import MOST_NUMBERS, ModelError, Shape, TooLargeError, checked_width
from starverify.graph.operators.deviation import Bound, Deviation
from starverify.graph.operators.linear import Linear, zeros
from starverify.graph.operators.maps import identity, zero_map
from starverify.graph.operators.operator import Operator

Array: TypeAlias = NDArray[Any]
ElementType: TypeAlias = np.dtype[Any] | None


@frozen
class _Shaped:
    shape: Shape
    element_type: ElementType

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def reshape(self, shape: Shape) -> Self:
        return replace(self, shape=shape)


@frozen
class Signal(_Shaped):
    """The output of a node. With no element type, what is computed from it is not rounded."""

    builder: "GraphBuilder"
    index: int

    def at(self, index: int) -> "Signal":
        """The output of another node of the same size, in this shape and type."""
        return replace(self, index=index)


@frozen
class Constant(_Shaped):
    """The flat `values` are within `error` of the true ones, and within `noise` of a runtime's."""

    values: Vector
    error: Bound = 0.0
    noise: Bound = 0.0


Tensor: TypeAlias = Signal | Array | Constant


class GraphBuilder:
    """`origin` is given to each node that is added."""

    def __init__(self, input_size: int, element_type: ElementType = None) -> None:
        shape = (checked_width((input_size,)),)
        self.nodes = [Node(Input(), (), shape, element_type)]
        self.input = Signal(shape, element_type, self, 0)
        self.origin = ""
        self._numbers = 0

    def add(
        self, operator: Operator, inputs: Sequence[Signal], shape: Shape, element_type: ElementType
    ) -> Signal:
        self._numbers += checked_width(shape)
        if isinstance(operator, Linear):
            self._numbers += sum(
                each.entries.size for each in operator.maps if not each.is_identity
            )
        if self._numbers > MOST_NUMBERS:
            raise TooLargeError(f"the nodes up to here pass the limit of {MOST_NUMBERS:,} numbers")
        sources = tuple(signal.index for signal in inputs)
        self.nodes.append(Node(operator, sources, shape, element_type, self.origin))
        return Signal(shape, element_type, self, len(self.nodes) - 1)

    def include(self, graph: Graph, argument: Signal) -> Signal:
        """Add a whole graph that reads `argument`, and return its output."""
        offset = len(self.nodes) - 1
        for node in graph.nodes[1:]:
            inputs = tuple(source + offset if source else argument.index for source in node.inputs)
            self.nodes.append(replace(node, inputs=inputs))
        last = self.nodes[-1]
        return Signal(last.shape, last.element_type, self, len(self.nodes) - 1)

    def as_signal(self, tensor: Tensor) -> Signal:
        """A constant becomes a node that reads the input with weights of zero."""
        if isinstance(tensor, Signal):
            return tensor
        constant = as_constant(tensor)
        nothing = zero_map(constant.size, self.input.size)
        error, noise = Deviation(constant=constant.error), Deviation(constant=constant.noise)
        operator = Linear((nothing,), constant.values, error, folding=noise)
        return self.add(operator, [self.input], constant.shape, constant.element_type)

    def finish(self, output: Tensor) -> Graph:
        signal = self.as_signal(output)
        if not signal.index:
            copy = Linear((identity(signal.size),), zeros(signal.size))
            signal = self.add(copy, [signal], signal.shape, signal.element_type)
        return Graph.ending_at(self.nodes, signal.index)


def as_constant(tensor: Array | Constant) -> Constant:
    if isinstance(tensor, Constant):
        return tensor
    checked_width(tensor.shape)
    return Constant(tensor.shape, tensor.dtype, checked_weights(tensor).astype(np.float64).ravel())


def checked_weights(array: Array) -> Array:
    if array.dtype.kind != "f":
        raise ModelError(f"a constant of type {array.dtype} stands where floats are needed")
    if not np.isfinite(array).all():
        raise ModelError("a weight is NaN or infinite")
    return array
