"""The zonotope method."""

from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
from starverify.methods.propagation import PartialStar, Propagation
from starverify.methods.relaxation import Relaxation
from starverify.methods.solver import Solver
from starverify.sets.convex import Box, Polytope, Zonotope


@frozen
class DeepZ(Propagation):
    """Take each neuron's range from the zonotope, and leave it free in its band.

    Needs: any activations.
    Sound: yes. Complete: no.
    Paper: Singh et al., "Fast and effective robustness certification". It is the zonotope
    method of Tran et al.'s tables, and the pre-filter of their Algorithms 3.1 and 4.2 to 4.4.
    """

    def ranges(
        self, argument: Zonotope, activation: Activation, node: PartialStar, solver: Solver
    ) -> Box:
        return argument.ranges()

    def constrain(self, relaxation: Relaxation, predicate: Polytope) -> Polytope:
        return predicate.with_variables(relaxation.value.variables)
