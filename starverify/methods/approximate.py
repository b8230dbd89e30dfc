"""The approximate star method."""

from dataclasses import dataclass

from starverify.methods.propagation import PartialStar, Propagation
from starverify.methods.relaxation import Relaxation
from starverify.methods.solver import Solver
from starverify.model.activations import PiecewiseLinear
from starverify.sets.box import Box
from starverify.sets.polytope import Polytope
from starverify.sets.star import Star
from starverify.sets.zonotope import Zonotope


@dataclass(frozen=True, eq=False)
class ApproximateStar(Propagation):
    """Take each neuron's range from LPs, and hold it in the convex hull of its graph.

    Needs: piecewise-linear activations.
    Sound: yes. Complete: no.
    Paper: sections 3.2 and 4, with the zonotope pre-filter of section 3.3.
    """

    prefilter: bool = True

    def ranges(
        self, argument: Zonotope, activation: PiecewiseLinear, node: PartialStar, solver: Solver
    ) -> Box:
        known = argument.ranges() if self.prefilter else None
        return solver.ranges(Star(argument, node.predicate), activation, known)

    def constrain(self, relaxation: Relaxation, predicate: Polytope) -> Polytope:
        return relaxation.hull(predicate)

    def excludes(self, margins: Zonotope, node: PartialStar, solver: Solver) -> bool:
        return solver.excludes(Star(margins, node.predicate), self.prefilter)
