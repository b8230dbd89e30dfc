"""Functions of one number, and their linear relaxations, which the kernel computes."""

from abc import abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.graph.operators.operator import Interval, Primitive
from starverify.kernel.bounds import CHORD, FLAT, Band, Relaxations

# Every relaxation of a function with no Lipschitz constant keeps within these, or is refused.
_MAX_SLOPE, _MAX_VALUE = 1e8, 1e15


class Edges(NamedTuple):
    """Half-planes `side * (f(z) - slope * z) <= offset`, each for the neuron of that index."""

    neuron: Indices
    side: Vector
    slope: Vector
    offset: Vector


class Activation(Primitive):
    """A function of one number, applied to each element."""

    # The linear pieces. All three are empty for a smooth function.
    breakpoints: tuple[float, ...]
    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]

    @property
    @abstractmethod
    def lipschitz(self) -> float:
        """The Lipschitz constant, or infinity if there is none."""

    @property
    @abstractmethod
    def largest_constant(self) -> float:
        """At least `abs(f(z)) - lipschitz * abs(z)`, and the size of each breakpoint."""

    @abstractmethod
    def derivative(self, values: Vector) -> Vector:
        """The slope for each element, which at a breakpoint is that to the left."""

    @abstractmethod
    def range_exactly(self, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
        """The range over [lower, upper]. That of a smooth function is only enclosed."""

    @abstractmethod
    def unstable(self, lower: Vector, upper: Vector) -> Indices:
        """The neurons on whose range the function may not be linear."""

    @property
    def is_identity(self) -> bool:
        return self.slopes == (1.0,) and self.intercepts == (0.0,)

    @property
    def max_slope(self) -> float:
        """No line of a relaxation is steeper."""
        return self.lipschitz if self.lipschitz < np.inf else _MAX_SLOPE

    @property
    def max_value(self) -> float:
        """A relaxation with a larger value is refused."""
        return 1e300 if self.lipschitz < np.inf else _MAX_VALUE

    @property
    def needs_bounds(self) -> bool:
        return self.lipschitz == np.inf

    def largest_value(self, size: float) -> float:
        """A bound on the values in any finite relaxation, for arguments up to this size."""
        if self.lipschitz == np.inf:
            return _MAX_VALUE
        return max(self.lipschitz, 1) * size + self.largest_constant

    def gradients(self, upstream: Matrix, *inputs: Matrix) -> tuple[Matrix, ...]:
        return (upstream * self.derivative(*inputs),)

    def interval(self, *inputs: Interval) -> Interval:
        band = Band(*self._relaxations.bands(*inputs[0], FLAT)[0])
        return Interval(band.lower, band.upper)

    def band(self, lower: Vector, upper: Vector) -> Band:
        """The narrowest band around the graph that is parallel to its chord, as in DeepZ.

        It is infinite where the range leaves the function's domain, or the values are too large.
        """
        return Band(*self._relaxations.bands(lower, upper, CHORD)[0])

    def edges(self, lower: Vector, upper: Vector, positions: tuple[float, ...] = (0, 1)) -> Edges:
        """The edges of the graph's convex hull at these shares of the range, except the band's.

        Those at the two ends give the whole hull of a ReLU or a clip. Those in the middle leave
        the least area, as in DeepPoly.
        """
        lines = [(side, position) for side in (-1, 1) for position in positions]
        bands = self._relaxations.bands(lower, upper, CHORD, *lines)
        chord, slopes = Band(*bands[0]), bands[1:, 0]
        # An edge that differs from the chord only by rounding is not worth a row of an LP.
        negligible = 1e-9 * (chord.upper - chord.lower) + 1e-13 * np.abs(chord.upper)
        line, neuron = (np.abs(slopes - chord.slope) * (upper - lower) > negligible).nonzero()
        slope, least, most = bands[line + 1, :, neuron].T
        side = np.array(lines, float)[line, 0]
        return Edges(neuron, side, slope, np.where(side > 0, most, -least))

    @cached_property
    def _relaxations(self) -> Relaxations:
        return Relaxations(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_relaxations"}
