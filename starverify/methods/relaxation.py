"""Over-approximate an activation on a zonotope or a star, given the ranges of its argument."""

import numpy as np

from starverify.arithmetic import Indices, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation, Edges
from starverify.sets.convex import Box, Polytope, Star, Zonotope

# Even around a single point, a smooth function's band is some tens of ulps wide.
_BAND_ULPS = 256


@frozen
class Relaxation:
    """`value` has a new variable for each of the `unstable` neurons: its place across the band."""

    activation: Activation
    argument: Zonotope
    ranges: Box
    slope: Vector
    unstable: Indices
    value: Zonotope

    def cut(self, predicate: Polytope, positions: tuple[float, ...]) -> Polytope:
        """Add a row for each unstable neuron's hull edges at these shares of its range."""
        if not self.unstable.size:
            return predicate
        edges = self.activation.edges(
            self.ranges.lower[self.unstable], self.ranges.upper[self.unstable], positions
        )
        star = Star(self.value, predicate.with_variables(self.value.variables))
        return star.where_nonpositive(self._margins(edges)).predicate

    def _margins(self, edges: Edges) -> Zonotope:
        """`side * (value - slope * argument) - offset` for each edge."""
        value, argument, neurons = self.value, self.argument, self.unstable[edges.neuron]
        center = value.center[neurons] - edges.slope * argument.center[neurons]
        basis = value.basis[neurons]
        basis[:, : argument.variables] -= edges.slope[:, None] * argument.basis[neurons]
        steepness = np.abs(edges.slope)
        error = value.error[neurons] + steepness * argument.error[neurons]
        size = value.magnitude[neurons] + steepness * argument.magnitude[neurons]
        error += rounding_error(size + np.abs(edges.offset), terms=3)
        return Zonotope(edges.side * center - edges.offset, edges.side[:, None] * basis, error)


def relax(activation: Activation, argument: Zonotope, ranges: Box) -> Relaxation:
    """Put DeepZ's band around each neuron. A band no wider than the rounding becomes error.

    Raises OverflowError if a smooth function cannot be bounded on its neuron's range.
    """
    band = activation.band(ranges.lower, ranges.upper)
    if np.isinf(band.upper).any():
        raise OverflowError
    offsets = Box(band.lower, band.upper)
    half_width, size = offsets.radius, offsets.magnitude
    radius = half_width + rounding_error(size, terms=1)
    line = argument.scale(band.slope, offsets.center)
    is_unstable = half_width > 4 * argument.slack + rounding_error(size, _BAND_ULPS)
    unstable = np.flatnonzero(is_unstable)
    basis = np.zeros((line.dimension, line.variables + len(unstable)))
    basis[:, : line.variables] = line.basis
    basis[unstable, np.arange(line.variables, basis.shape[1])] = radius[unstable]
    value = Zonotope(line.center, basis, line.error).widen(np.where(is_unstable, 0, radius))
    return Relaxation(activation, argument, ranges, band.slope, unstable, value)


def enclose(activation: Activation, argument: Zonotope) -> Zonotope:
    """The activation's values, with no LP."""
    return relax(activation, argument, argument.ranges()).value
