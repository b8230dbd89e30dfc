"""The proof of one case of a property, which may take several searches."""

from collections.abc import Iterator
from typing import NamedTuple

from starverify.graph.property import Case
from starverify.methods.problem import Findings, Problem
from starverify.options import Method
from starverify.parallel.work import Search
from starverify.sets.convex import Box
from starverify.verification.counterexample.replay import Replay
from starverify.verification.rational.walk import RationalWalk
from starverify.verification.result import Reason


class Stage(NamedTuple):
    """A search of what the one before left unproved. `reason` applies to what this one leaves."""

    search: Search
    reason: Reason


class CaseProof:
    """Tracks which inputs of a case are unproved, and supplies the next search for them.

    `problem` is `case` in floats. Both are as the presolve left them, and `replay` is not.
    """

    def __init__(
        self,
        problem: Problem,
        case: Case,
        replay: Replay,
        method: Method,
        fallback: Search | None = None,
    ) -> None:
        self._fallback = fallback
        self.replay = replay
        self._problem, self._case = problem, case
        self._reason = Reason.NUMERICAL if method.is_complete else Reason.IMPRECISE
        # Started on demand: the generator refers back to this object, which delays freeing it.
        self._stages: Iterator[Stage] | None = None if method.is_complete else iter(())
        # A box around the variables, in `problem.inputs`, that the current search has given up.
        self._unproved: Box | None = None

    @property
    def doubt(self) -> Reason | None:
        """Why the current search has left some inputs unproved, if it has."""
        return self._reason if self._unproved else None

    def record(self, findings: Findings) -> None:
        if findings.undecided:
            box = findings.doubtful or self._problem.inputs.predicate.box
            self._unproved = Box.around([box, self._unproved or box])

    def next_search(self) -> Search | None:
        """Call when the current search has ended. The next one takes over the unproved inputs."""
        if not self._unproved:
            return None
        self._stages = self._stages or self._later_stages()
        if not (stage := next(self._stages, None)):
            return None
        self._unproved, self._reason = None, stage.reason
        return stage.search

    def _later_stages(self) -> Iterator[Stage]:
        """Each is made only if the search before it has ended with unproved inputs."""
        if self._fallback:
            yield Stage(self._fallback, Reason.NUMERICAL)
        # The walk reads the constraints from the case, and not from the rounded margin layer.
        yield Stage(
            RationalWalk(self._problem.body, self._case, self._unproved_inputs()), Reason.NUMERICAL
        )

    def _unproved_inputs(self) -> Box:
        assert self._unproved
        return self._problem.inputs.zonotope.ranges_over(self._unproved)
