"""Over-approximate an activation on a zonotope or a star, given the ranges of its argument."""

import numpy as np

from starverify.arithmetic import Indices, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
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
        neurons = self.unstable[edges.neuron]
        margins = self.value.select(neurons).scale(edges.side, -edges.offset)
        margins += self.argument.select(neurons).scale(-edges.side * edges.slope, 0 * edges.offset)
        star = Star(self.value, predicate.with_variables(self.value.variables))
        return star.where_nonpositive(margins).predicate


def relax(activation: Activation, argument: Zonotope, ranges: Box) -> Relaxation:
    """Put DeepZ's band around each neuron. A band no wider than the rounding becomes error.

    Raises OverflowError if a smooth function cannot be bounded on its neuron's range.
    """
    band = activation.band(ranges.lower, ranges.upper)
    if np.isinf(band.upper).any():
        raise OverflowError
    offsets = Box(band.lower, band.upper)
    radius = offsets.radius + rounding_error(offsets.magnitude, terms=1)
    line = argument.scale(band.slope, offsets.center)
    noise = 4 * argument.slack + rounding_error(offsets.magnitude, _BAND_ULPS)
    is_unstable = offsets.radius > noise
    unstable = np.flatnonzero(is_unstable)
    spread = np.zeros((line.dimension, len(unstable)))
    spread[unstable, np.arange(len(unstable))] = radius[unstable]
    value = Zonotope(line.center, np.hstack([line.basis, spread]), line.error)
    return Relaxation(
        activation,
        argument,
        ranges,
        band.slope,
        unstable,
        value.widen(np.where(is_unstable, 0, radius)),
    )


def enclose(activation: Activation, argument: Zonotope) -> Zonotope:
    """The activation's values, with no LP."""
    return relax(activation, argument, argument.ranges()).value
