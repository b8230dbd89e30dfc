"""The abstract-domain method."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.operators.activation import Activation, Edges
from starverify.methods.propagation import PartialStar, Propagation
from starverify.methods.relaxation import Relaxation
from starverify.methods.solver import Solver
from starverify.sets.convex import Box, Polytope, Star, Zonotope


@dataclass(frozen=True, eq=False)
class DeepPoly(Propagation):
    """Hold each neuron between two lines, and find ranges by substituting back to the input.

    With `lp_bounds`, LPs over all the lines tighten the ranges and make the safety check.

    Needs: any activations.
    Sound: yes. Complete: no.
    Paper: Singh et al., "An abstract domain for certifying neural networks".
    """

    lp_bounds: bool = False

    def ranges(
        self, argument: Zonotope, activation: Activation, node: PartialStar, solver: Solver
    ) -> Box:
        outer = argument.ranges()
        if not node.predicate.bound.size:
            return outer
        lower, upper = outer.lower, outer.upper
        # Each side in turn, since the first may show a neuron to lie on one piece.
        bent = activation.bends_within(lower, upper)
        most = -solver.least(self._back_substituted(-argument.select(bent), node))
        upper[bent] = np.clip(most, lower[bent], upper[bent])
        bent = bent[activation.bends_within(lower[bent], upper[bent])]
        least = solver.least(self._back_substituted(argument.select(bent), node))
        lower[bent] = np.clip(least, lower[bent], upper[bent])
        if self.lp_bounds:
            return solver.ranges(Star(argument, node.predicate), activation, Box(lower, upper))
        return Box(lower, upper)

    def constrain(self, relaxation: Relaxation, predicate: Polytope) -> Polytope:
        """A side with no edge keeps the band's line, which needs no row."""
        return relaxation.cut(predicate, partial(_tightest_edges, relaxation.activation))

    def excludes(self, margins: Zonotope, node: PartialStar, solver: Solver) -> bool:
        if (margins.ranges().lower > 0).any():
            return True
        if solver.excludes(self._back_substituted(margins, node)):
            return True
        return self.lp_bounds and super().excludes(margins, node, solver)

    def _back_substituted(self, forms: Zonotope, node: PartialStar) -> Star:
        """Functions on the input star that are nowhere above `forms`.

        To put a line in a variable's place is to add the multiple of its row that cancels the
        variable. No row is above zero, so any multiple that is not negative is sound.
        """
        predicate = node.predicate
        for layer in reversed(range(1, len(node.values))):
            old, new = node.values[layer - 1].variables, node.values[layer].variables
            rows = slice(node.rows[layer - 1], node.rows[layer])
            matrix, bound = predicate.matrix[rows, :new], predicate.bound[rows]
            if bound.size:
                held = old + np.abs(matrix[:, old:]).argmax(axis=1)
                pivots = matrix[np.arange(len(held)), held]
                multiples = np.maximum(-forms.basis[:, held] / pivots, 0)
                lines = Zonotope(-bound, matrix, np.zeros(len(bound)))
                forms += lines.affine_map(multiples, np.zeros(forms.dimension))
            forms = forms.least_over_variables(old)
        return Star(forms, self.problem.inputs.predicate)


def _tightest_edges(activation: Activation, lower: Vector, upper: Vector) -> Edges:
    """For each neuron and side, the edge that leaves the least area, unless the band leaves less.

    The area goes by a line's height in the middle of the range.
    """
    edges, band = activation.edges(lower, upper), activation.band(lower, upper)
    neuron, side, middle = edges.neuron, edges.side, Box(lower, upper).center[edges.neuron]
    height = edges.offset + side * edges.slope * middle
    band_offset = np.where(side > 0, band.upper[neuron], -band.lower[neuron])
    order = np.argsort(height, kind="stable")
    _, firsts = np.unique((2 * neuron + (side > 0))[order], return_index=True)
    best = order[firsts]
    kept = best[(height <= band_offset + side * band.slope[neuron] * middle)[best]]
    return Edges(neuron[kept], side[kept], edges.slope[kept], edges.offset[kept])
