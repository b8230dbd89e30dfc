"""Over-approximate an activation on a zonotope or a star, given the ranges of its argument."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from starverify.arithmetic import Indices, Vector, rounding_error
from starverify.graph.operators.activation import Activation, Edges
from starverify.sets.convex import Box, Polytope, Star, Zonotope

# Even around a single point, a curve's band is some tens of ulps wide.
_BAND_ULPS = 256


@dataclass(frozen=True, eq=False)
class Relaxation:
    """`value` has one new variable for each of the `bent` neurons: its place across the band."""

    activation: Activation
    argument: Zonotope
    ranges: Box
    bent: Indices
    value: Zonotope

    def cut(self, predicate: Polytope, edges_of: Callable[[Vector, Vector], Edges]) -> Polytope:
        """Add a row for each edge that `edges_of` gives for the bent neurons' ranges."""
        if not self.bent.size:
            return predicate
        edges = edges_of(self.ranges.lower[self.bent], self.ranges.upper[self.bent])
        neurons = self.bent[edges.neuron]
        margins = self.value.select(neurons).scale(edges.side, -edges.offset)
        margins += self.argument.select(neurons).scale(-edges.side * edges.slope, 0 * edges.offset)
        star = Star(self.value, predicate.with_variables(self.value.variables))
        return star.where_nonpositive(margins).predicate


def relax(activation: Activation, argument: Zonotope, ranges: Box) -> Relaxation:
    """The band of DeepZ around each neuron. One no wider than the rounding becomes error."""
    band = activation.band(ranges.lower, ranges.upper)
    offsets = Box(band.lower, band.upper)
    radius = offsets.radius + rounding_error(offsets.magnitude, terms=1)
    line = argument.scale(band.slope, offsets.center)
    noise = 4 * argument.slack + rounding_error(offsets.magnitude, _BAND_ULPS)
    is_bent = offsets.radius > noise
    bent = np.flatnonzero(is_bent)
    spread = np.zeros((line.dimension, len(bent)))
    spread[bent, np.arange(len(bent))] = radius[bent]
    value = Zonotope(line.center, np.hstack([line.basis, spread]), line.error)
    return Relaxation(activation, argument, ranges, bent, value.widen(np.where(is_bent, 0, radius)))


def enclose(activation: Activation, argument: Zonotope) -> Zonotope:
    """The activation's values, with no LP."""
    return relax(activation, argument, argument.ranges()).value
