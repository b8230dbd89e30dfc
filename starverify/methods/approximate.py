"""The approximate star method."""

from starverify.arithmetic import Indices
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
from starverify.methods.abstract_domain import DeepPoly
from starverify.methods.hull_points import finds_unsafe_point
from starverify.methods.propagation import PartialStar, Propagation
from starverify.methods.relaxation import Relaxation
from starverify.methods.solver import Solver
from starverify.sets.convex import Box, Polytope, Star, Zonotope


@frozen
class ApproximateStar(Propagation):
    """Take each neuron's range from LPs, and hold it in the convex hull of its graph.

    With `verdict_only`, cheaper means may find the same verdict before the star is complete.
    Without `prefilter` it is the original method, in which LPs bound every neuron.

    Needs: any activations.
    Sound: yes. Complete: no.
    Paper: Tran et al. (see the package), the approximate branch of Algorithms 3.1 and 4.2 to 4.4.
    """

    prefilter: bool = True
    verdict_only: bool = False
    # An LP takes about rows * rows * variables steps. Below this, a layer's LPs beat any shortcut.
    costly_lp: int = 10**7

    def ranges(
        self, argument: Zonotope, activation: Activation, node: PartialStar, solver: Solver
    ) -> Box:
        known = argument.ranges() if self.prefilter else None
        return solver.ranges(Star(argument, node.predicate), activation, known)

    def constrain(self, relaxation: Relaxation, predicate: Polytope) -> Polytope:
        return relaxation.cut(predicate, positions=(0, 1))

    def excludes(self, margins: Indices, node: PartialStar, solver: Solver) -> bool:
        return solver.excludes(
            Star(node.values[-1].select(margins), node.predicate), self.prefilter
        )

    def early_verdict(self, node: PartialStar, solver: Solver) -> bool | None:
        """When the LPs first turn costly, try DeepPoly for a proof and hull points against one."""
        was_costly, is_costly = (
            node.rows[layer] ** 2 * node.values[layer].variables >= self.costly_lp
            for layer in (-2, -1)
        )
        if not (self.verdict_only and self.prefilter) or was_costly or not is_costly:
            return None
        cheaper = DeepPoly(self.problem)
        outer = cheaper.through(len(self.problem.network.layers), solver)
        if cheaper.proves_safe(outer, solver):
            return True
        return False if finds_unsafe_point(self.problem, outer.unstable_neurons()) else None
