"""What every operator of a graph can do."""

from abc import ABC, abstractmethod
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Matrix, Vector
from starverify.graph.operators.deviation import EXACT, Deviation, FloatType

# A truth value for each element of a flat tensor, or one for them all.
Mask: TypeAlias = NDArray[np.bool_]


class Interval(NamedTuple):
    """Bounds on each element of a flat tensor."""

    lower: Vector
    upper: Vector

    @property
    def magnitude(self) -> Vector:
        return np.maximum(np.abs(self.lower), np.abs(self.upper))


class Operator(ABC):
    """A function of flat tensors. Arrays hold one point, or a batch with a point in each row."""

    name: str

    @property
    def is_partial(self) -> bool:
        """Whether it is undefined for some arguments."""
        return False

    @property
    def needs_bounds(self) -> bool:
        """Whether only a search's bounds can show that it is defined, and does not overflow."""
        return False

    @abstractmethod
    def evaluate(self, *inputs: Matrix) -> Matrix:
        """The output in float64. It may be one of the inputs, so it must not be changed."""

    def never_negative(self, *inputs: Mask) -> Mask:
        """The outputs that are plainly at least zero, in a run too, if these inputs are."""
        return np.array(False)

    def rounding(self, float_type: FloatType) -> Deviation:
        """How far a runtime's output may be from the true one.

        `relative` refers to that output, and `per_largest` to the largest of it and the inputs.
        """
        return EXACT


class Primitive(Operator):
    """An operator that the bounding algorithms take as it is. The others expand into these."""

    @abstractmethod
    def gradients(self, upstream: Matrix, *inputs: Matrix) -> tuple[Matrix, ...]:
        """The gradient of `upstream . output` with respect to each input."""

    @abstractmethod
    def interval(self, *inputs: Interval) -> Interval:
        """Bounds on the output, rounded outward."""
