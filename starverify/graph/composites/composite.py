"""An operator that is one step of a run, and several for the bounding algorithms."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from starverify.frozen import frozen
from starverify.graph.building.builder import Signal, Tensor
from starverify.graph.building.tensors import rearranged
from starverify.graph.operators.operator import Operator


class Composite(Operator):
    # Whether the best expansion depends on the input region. See `passes.fit`.
    fits_region = False

    @abstractmethod
    def expansion(self, *inputs: Signal) -> Tensor:
        """The same function of the real numbers, in primitives."""

    def largest_value(self, *sizes: float) -> float:
        """A bound on its values wherever the expansion has bounds, for inputs of these sizes."""
        return np.inf


@frozen(eq=True)
class RowOperator(Composite):
    """A function of each row of a table, whose rows have `length` elements."""

    length: int

    @abstractmethod
    def expand(self, table: Tensor) -> Tensor:
        """The expansion, with the rows on the last axis."""

    def expansion(self, *inputs: Signal) -> Tensor:
        return self.expand(inputs[0].reshape((inputs[0].size // self.length, self.length)))

    @property
    def output_length(self) -> int:
        return self.length

    def __call__(self, table: Tensor) -> Tensor:
        if not isinstance(table, Signal):
            return self.expand(table)
        shape = (*table.shape[:-1], self.output_length)
        return table.builder.add(self, [table], shape, table.element_type)


def along_axis(tensor: Tensor, axis: int, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply a function that works along the last axis to another one."""
    swap = partial(np.swapaxes, axis1=axis, axis2=-1)
    return rearranged(function(rearranged(tensor, swap)), swap)


def columns(table: Tensor, part: slice) -> Tensor:
    return rearranged(table, lambda array: array[..., part])
