"""The exact star method."""

from functools import cached_property
from time import monotonic
from typing import Any

from starverify.frozen import frozen
from starverify.graph.graph import Graph
from starverify.graph.limits import ModelError
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.piecewise_linear import PiecewiseLinear
from starverify.graph.operators.smooth import SOFTPLUS, SQUARE
from starverify.graph.passes.merge import simplify
from starverify.kernel.exact import Pause, StarWalk
from starverify.methods.batches import Batch
from starverify.methods.problem import Findings, Problem
from starverify.parallel.work import Budget
from starverify.sets.convex import Box
from starverify.sets.stars import Polytopes, Stars

_ROOT = b""
# A batch of this many numbers takes 2 MB, and far longer to make than to send.
_BATCH_SIZE = 2**18
# Users know these functions by the operators that are built from them.
_OPERATORS = {SOFTPLUS.name: "softmax or softplus", SQUARE.name: "a product"}


def first_smooth(graph: Graph) -> str | None:
    """The name of the first activation that the exact method cannot take."""
    activations = (
        node.operator for node in simplify(graph).nodes if isinstance(node.operator, Activation)
    )
    names = (each.name for each in activations if not isinstance(each, PiecewiseLinear))
    return next((_OPERATORS.get(name, name) for name in names), None)


@frozen
class ExactStar:
    """Split the input star until the network is affine on each part, and check each part.

    Needs: piecewise-linear activations.
    Sound: yes. Complete: yes, up to rounding.
    Paper: Tran et al. (see the package), the exact branch of Algorithms 3.1 and 4.2 to 4.4.
    Without `prefilter` it is the original star method, in which LPs decide every neuron.
    """

    problem: Problem
    stop_at_suspects: bool = True
    prefilter: bool = True

    def __post_init__(self) -> None:
        if name := first_smooth(self.problem.body):
            raise ModelError(
                f"the exact method needs piecewise-linear activations, and this network has {name}"
                "; `run -m auto` can verify it, and `reach -m approx` can bound its outputs"
            )

    def roots(self) -> list[bytes]:
        return [_ROOT]

    def advance(self, nodes: list[bytes], budget: Budget) -> tuple[Findings, list[bytes]]:
        start, inputs = monotonic(), self.problem.inputs.zonotope
        unfinished = [node or self._root() for node in nodes]
        pause = Pause.AT_SUSPECT if self.stop_at_suspects else Pause.NEVER
        self._walk.run(unfinished, budget.until, budget.deadline, pause)
        tally = self._walk.take_tally()
        end, has_suspects = monotonic(), len(tally.suspects) > 0
        # An LP that the deadline cut short does not make its star undecided.
        if has_suspects and end > budget.deadline:
            return Findings(lps=tally.lps, seconds=end - start), nodes
        findings = Findings(
            stars=tally.stars,
            lps=tally.lps,
            settled=tally.settled,
            seconds=end - start,
            check_seconds=tally.check_seconds,
            undecided=has_suspects,
            candidates=tuple(inputs.center + tally.suspects @ inputs.basis.T),
            doubtful=Box(tally.lowers.min(0), tally.uppers.max(0)) if has_suspects else None,
        )
        return findings, unfinished

    def collect(self, nodes: list[bytes], budget: Budget) -> tuple[Batch, list[bytes]]:
        """As `advance`, but the findings are the output stars themselves."""
        nodes = [node or self._root() for node in nodes]
        found = self._walk.collect(nodes, budget.until, budget.deadline, _BATCH_SIZE)
        tally = self._walk.take_tally()
        stars = Stars(found.forms, Polytopes(found.boxes, found.counts, found.rows))
        return Batch(stars, tally.lps, tally.settled), nodes

    @cached_property
    def _walk(self) -> StarWalk:
        problem = self.problem
        return StarWalk(
            problem.network.layers, problem.inputs.zonotope, problem.alternatives, self.prefilter
        )

    def _root(self) -> bytes:
        predicate = self.problem.inputs.predicate
        box = predicate.box
        return self._walk.root(predicate.matrix, predicate.bound, box.lower, box.upper, share=1.0)

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process compiles a walk of its own.
        return type(self), (self.problem, self.stop_at_suspects, self.prefilter)
