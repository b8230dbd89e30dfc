"""The abstract-domain method."""

from functools import cached_property
from typing import Any

import numpy as np

from starverify.arithmetic import Indices
from starverify.frozen import frozen
from starverify.graph.operators.activation import Activation
from starverify.kernel.bounds import Crown
from starverify.methods.propagation import PartialStar, Propagation
from starverify.methods.relaxation import Relaxation
from starverify.methods.solver import Solver
from starverify.sets.convex import Box, Polytope, Star, Zonotope


@frozen
class DeepPoly(Propagation):
    """Hold each neuron between two lines, and find its range by back-substitution (CROWN).

    With `lp_bounds`, LPs over all the lines tighten the ranges and make the safety check.

    Needs: any activations.
    Sound: yes. Complete: no.
    Paper: Singh et al., "An abstract domain for certifying neural networks". It is the abstract
    domain that Tran et al. compare with their Algorithms 3.1 and 4.2 to 4.4.
    """

    lp_bounds: bool = False

    def ranges(
        self, argument: Zonotope, activation: Activation, node: PartialStar, solver: Solver
    ) -> Box:
        outer = argument.ranges()
        if not node.predicate.bound.size:
            return outer
        lower, upper = outer.lower, outer.upper
        # Each side in turn, since the first may prove a neuron stable.
        unstable = activation.unstable(lower, upper)
        most = -solver.least(self._lower_bounds(node.ranges, unstable, -1))
        upper[unstable] = np.clip(most, lower[unstable], upper[unstable])
        unstable = activation.unstable(lower, upper)
        least = solver.least(self._lower_bounds(node.ranges, unstable, 1))
        lower[unstable] = np.clip(least, lower[unstable], upper[unstable])
        if self.lp_bounds:
            return solver.ranges(Star(argument, node.predicate), activation, Box(lower, upper))
        return Box(lower, upper)

    def constrain(self, relaxation: Relaxation, predicate: Polytope) -> Polytope:
        return relaxation.cut(predicate, positions=(0.5,))

    def excludes(self, margins: Indices, node: PartialStar, solver: Solver) -> bool:
        if (node.ranges[-1].lower[margins] > 0).any():
            return True
        if solver.excludes(self._lower_bounds(node.ranges[:-1], margins, 1)):
            return True
        return self.lp_bounds and super().excludes(margins, node, solver)

    def _lower_bounds(self, ranges: tuple[Box, ...], neurons: Indices, sign: int) -> Star:
        """Functions on the input star that are at most `sign * z`, in the layer after `ranges`."""
        ends = [(box.lower, box.upper) for box in ranges]
        return self.problem.inputs.affine_map(*self._crown.lower_bounds(ends, neurons, sign))

    @cached_property
    def _crown(self) -> Crown:
        return Crown(self.problem.network.layers, self.problem.network.input_size)

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process compiles the network for itself.
        return type(self), (self.problem, self.lp_bounds)
