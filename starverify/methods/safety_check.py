"""The safety check of Theorem 3.2, on stars that were made without the property."""

from dataclasses import replace
from typing import Self

import numpy as np

from starverify.arithmetic import Indices
from starverify.frozen import frozen
from starverify.graph.layers import Layer
from starverify.kernel.exact import Intersections, Margins
from starverify.methods.problem import Problem, pre_activation
from starverify.sets.convex import Box, Polytope, Star, Zonotope
from starverify.sets.stars import Stars


@frozen
class SafetyCheck:
    """The property's margins, for stars whose first variables give the input through `inputs`.

    `limits` holds the variables of the problem's own region, which may be the smaller one.
    `layers` is a stand-in for the outputs and then the margins, so a source is either 0 or 1.
    """

    inputs: Zonotope
    limits: Polytope
    layers: tuple[Layer, Layer]
    alternatives: tuple[Indices, ...]

    @classmethod
    def of(cls, problem: Problem, inputs: Zonotope) -> Self:
        *_, outputs, margins = problem.network.layers
        weights = {min(source, 1): matrix for source, matrix in margins.weights.items()}
        layers = Layer.exact({}, np.zeros(outputs.width)), replace(margins, weights=weights)
        return cls(inputs, _variables_in(problem, inputs), layers, problem.alternatives)

    def margins(self, variables: int) -> Margins:
        return Margins(self.layers, self.inputs.with_variables(variables))

    def intersections(self, stars: Stars, deadline: float) -> Intersections:
        """The result's star indices refer to the stars that are left after `within`."""
        inside = stars.within(self.limits.with_variables(stars.variables))
        margins = self.margins(stars.variables)
        return margins.intersections(inside.forms, inside.predicates, self.alternatives, deadline)


def _variables_in(problem: Problem, inputs: Zonotope) -> Polytope:
    """A polytope that holds the variables of each input in the problem's region.

    Each variable of `inputs` moves one input, and the problem's box lies within their ranges. So
    the slack also covers the rounding of that box's bounds and of the quotients here.
    """
    moved, variables = inputs.basis.nonzero()
    center, slack, radius = inputs.center[moved], inputs.slack[moved], inputs.radius[moved]
    whole = Polytope.unit_box(inputs.variables)
    lower, upper = whole.box.lower.copy(), whole.box.upper.copy()
    lower[variables] = np.clip(problem.box.lower[moved] - center - slack, -radius, radius) / radius
    upper[variables] = np.clip(problem.box.upper[moved] - center + slack, -radius, radius) / radius
    cuts = pre_activation(problem.cuts, [inputs]).with_variables(inputs.variables)
    return Star(inputs, replace(whole, box=Box(lower, upper))).where_nonpositive(cuts).predicate
