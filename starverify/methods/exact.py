"""The exact star method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf
from time import monotonic
from typing import Any

from starverify.kernel.star_walk import Pause, StarWalk
from starverify.methods.problem import Findings, Problem
from starverify.parallel.work import Budget
from starverify.sets.box import Box
from starverify.sets.polytope import Polytope
from starverify.sets.star import Star
from starverify.sets.zonotope import Zonotope

_ROOT = b""


@dataclass(frozen=True, eq=False)
class ExactStar:
    """Split the input star until the network is affine on each part, and check each part.

    Needs: piecewise-linear activations.
    Sound: yes. Complete: yes, up to rounding.
    Paper: sections 3.1 and 4, with the zonotope pre-filter of section 3.3. Without
    `prefilter` it is the original star method, in which LPs decide every neuron.
    """

    problem: Problem
    stop_at_suspects: bool = True
    prefilter: bool = True

    def roots(self) -> list[bytes]:
        return [_ROOT]

    def advance(self, nodes: list[bytes], budget: Budget) -> tuple[Findings, list[bytes]]:
        start = monotonic()
        nodes = [node or self._root() for node in nodes]
        pause = Pause.AT_SUSPECT if self.stop_at_suspects else Pause.NEVER
        self._walk.run(nodes, budget.until, budget.deadline, pause)
        tally = self._walk.take_tally()
        suspects = [] if tally.deepest is None else [tally.deepest]
        findings = Findings(
            stars=tally.stars,
            lps=tally.lps,
            settled=tally.settled,
            seconds=monotonic() - start,
            check_seconds=tally.check_seconds,
            undecided=bool(suspects),
            candidates=tuple(map(self.problem.inputs.zonotope.at, suspects)),
        )
        return findings, nodes

    def reachable_set(self) -> Iterator[Star]:
        """The output stars. Their variables are those of the input star."""
        nodes = [self._root()]
        while self._walk.run(nodes, inf, inf, Pause.AT_STAR):
            center, basis, error, (matrix, bound, lower, upper) = self._walk.star()
            yield Star(Zonotope(center, basis, error), Polytope(matrix, bound, Box(lower, upper)))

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
