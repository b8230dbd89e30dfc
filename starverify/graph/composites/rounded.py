"""Steps that runtimes take in many ways: one formula over the reals, and one bound on the runs."""

from dataclasses import replace

import numpy as np

from starverify.arithmetic import Matrix
from starverify.frozen import frozen
from starverify.graph.building.builder import ElementType, GraphBuilder, Signal, Tensor
from starverify.graph.composites.composite import Composite
from starverify.graph.operators.deviation import Deviation, FloatType


@frozen(eq=True)
class Rounded(Composite):
    """Its first input. A run is off by this many `roundings` of the largest of all its inputs."""

    name = "rounded"

    roundings: int

    def evaluate(self, *inputs: Matrix) -> Matrix:
        return inputs[0]

    def rounding(self, float_type: FloatType) -> Deviation:
        flushed = self.roundings * float_type.smallest_normal
        return Deviation(0.0, float_type.after(self.roundings), flushed)

    def expansion(self, *inputs: Signal) -> Tensor:
        return inputs[0]


def unrounded(tensor: Tensor, builder: GraphBuilder) -> Tensor:
    """The tensor as a run has it. What is computed from it gets no rounding of its own."""
    if isinstance(tensor, np.ndarray):
        return tensor.astype(np.float64)
    return replace(builder.as_signal(tensor), element_type=None)


def rounded(value: Tensor, roundings: int, element_type: ElementType, *sizes: Tensor) -> Signal:
    """`value`, within that many roundings of the largest element of it and of `sizes`."""
    assert isinstance(value, Signal)
    inputs = [value, *map(value.builder.as_signal, sizes)]
    return value.builder.add(Rounded(roundings), inputs, value.shape, element_type)
