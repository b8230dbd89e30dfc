"""What every element-wise activation can do."""

from abc import abstractmethod
from dataclasses import dataclass
from fractions import Fraction

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.graph.operators.operator import Primitive


@dataclass(frozen=True)
class Band:
    """For each neuron, `lower <= f(z) - slope * z <= upper`."""

    slope: Vector
    lower: Vector
    upper: Vector


@dataclass(frozen=True)
class Edges:
    """Half-planes `side * (f(z) - slope * z) <= offset`, each for the neuron of that index."""

    neuron: Indices
    side: Vector
    slope: Vector
    offset: Vector


class Activation(Primitive):
    """A continuous function of one number, applied to each element."""

    is_identity: bool
    # The Lipschitz constant.
    steepness: float
    # At least `abs(f(z)) - steepness * abs(z)`, and the size of each breakpoint.
    largest_constant: float
    # The function is linear up to the first of these, and from the second on.
    bending_span: tuple[float, float]
    # The linear pieces. All three are empty for a smooth function.
    breakpoints: tuple[float, ...]
    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]

    def gradients(self, upstream: Matrix, *inputs: Matrix) -> tuple[Matrix, ...]:
        return (upstream * self.derivative(*inputs),)

    @abstractmethod
    def derivative(self, values: Vector) -> Vector:
        """The slope for each element, which at a breakpoint is that to the left."""

    @abstractmethod
    def range_exactly(self, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
        """The range over [lower, upper]. That of a curve is rounded outward, to many digits."""

    @abstractmethod
    def bends_within(self, lower: Vector, upper: Vector) -> Indices:
        """The neurons on whose range the function may not be linear."""

    @abstractmethod
    def band(self, lower: Vector, upper: Vector) -> Band:
        """The narrowest band around the graph over [lower, upper] that is parallel to its chord."""

    @abstractmethod
    def edges(self, lower: Vector, upper: Vector) -> Edges:
        """The edges that cut `band` down toward the convex hull of the graph."""
