"""The proof of one case of a property, which may take several searches."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.graph import bound_node
from starverify.graph.network import Network
from starverify.graph.operators.operator import Interval
from starverify.graph.property import Case
from starverify.methods.problem import Findings, Problem
from starverify.options import Method, Options
from starverify.parallel.work import Budget, Search
from starverify.sets.convex import Box
from starverify.verification.dispatch import fallbacks_for, search_for
from starverify.verification.presolve.unread_outputs import without_unread_outputs
from starverify.verification.presolved import Presolved, presolve
from starverify.verification.result import Reason, Rounding
from starverify.verification.runs.question import RunOverflowError, covering
from starverify.verification.runs.sizes import rounding_at

if TYPE_CHECKING:
    from starverify.verification.counterexample.replay import Replay

_KEPT_CANDIDATES = 16
_UNDECIDED_SLICES = 16
_MAY_LEAVE_DOMAIN = (
    "its argument may leave the function's domain, and then nothing is SAFE; "
    "narrow the region, or clip the argument in the model"
)


class CaseProof:
    """Tracks which inputs of a case are unproved, and supplies the next search for them.

    `options.arithmetic` is the one to prove. If runs of the file cannot be proved safe, a complete
    method goes on to attack them, and then to search over the real numbers.
    """

    def __init__(
        self,
        network: Network,
        case: Case,
        method: Method,
        options: Options,
        dispatch: Callable[..., Search] = search_for,
    ) -> None:
        self._dispatch = partial(dispatch, method=method, options=options)
        self._network, self._case, self._method, self._options = network, case, method, options
        # Started on demand: the generator refers back to this object, which delays freeing it.
        self._stages: Iterator[Search] | None = None if method.is_complete else iter(())
        # A box around the variables, in `problem.inputs`, that the current search has given up.
        self._unproved: Box | None = None
        self._candidates: deque[Vector] = deque(maxlen=_KEPT_CANDIDATES)
        self._own_search: Search | None = None
        self._may_overflow = self._has_left_runs = False

    @property
    def doubt(self) -> Reason | None:
        """Why the searches so far have left some inputs unproved, if they have."""
        if self._unproved:
            return Reason.NUMERICAL if self._method.is_complete else Reason.IMPRECISE
        return Reason.ROUNDING if self._has_left_runs else None

    @cached_property
    def searched(self) -> Presolved:
        """The question of the current search."""
        try:
            return presolve(self._network, self._case, self._options.arithmetic)
        except RunOverflowError:
            self._may_overflow = self._has_left_runs = True
            return presolve(self._network, self._case, "real")

    @cached_property
    def replay(self) -> "Replay":
        from starverify.verification.counterexample.replay import Replay

        return Replay(self._network, self._case, self.searched.problem, self._options.arithmetic)

    def is_empty(self) -> bool:
        """Whether the region is proved to hold no input. That of the runs is slightly wider."""
        if self._case.region.constraints and self._options.arithmetic != "real":
            return presolve(self._network, self._case, "real").problem.is_empty()
        return self.searched.problem.is_empty()

    def needs_search(self) -> bool:
        """Whether the presolve has left anything to prove."""
        is_proved = self._case.alternatives and not self.searched.case.alternatives
        return not is_proved or self._may_overflow

    def first_search(self, *, whole_set: bool = False) -> Search:
        self._own_search = search = self._dispatch(self.searched.problem, whole_set=whole_set)
        if not self._method.is_complete or whole_set:
            return search
        return self._falsifier() if self._may_overflow else self._brief(search)

    def record(self, findings: Findings) -> None:
        self._candidates.extend(reversed(findings.candidates[:_KEPT_CANDIDATES]))
        if findings.undecided:
            box = findings.doubtful or self.searched.problem.inputs.predicate.box
            self._unproved = Box.around([box, self._unproved or box])

    def next_search(self) -> Search | None:
        """Call when the current search has ended. The next one takes over the unproved inputs."""
        if not self._unproved:
            return None
        self._stages = self._stages or self._later_stages()
        if search := next(self._stages, None):
            self._unproved = None
        return search

    def rounding(self) -> Rounding | None:
        """The sizes behind a doubt for the reason `rounding`, where there is a point to measure."""
        with suppress(OverflowError):
            arithmetic = "real" if self._may_overflow else self._options.arithmetic
            network = without_unread_outputs(self._network, self._case)
            problem = Problem.from_case(*covering(network, self._case, arithmetic))
            points = [self.replay.input_near(point) for point in self._candidates]
            return rounding_at(problem, points, may_overflow=self._may_overflow)
        return None

    def domain_warnings(self) -> list[str]:
        """The first node, if any, whose argument may leave its domain at the unproved inputs."""
        problem = self.searched.problem
        if self._unproved and problem.body.partial_nodes:
            box = problem.inputs.zonotope.ranges_over(self._unproved)
            with np.errstate(all="ignore"):
                for index, bounds in problem.body.walk(Interval(box.lower, box.upper), bound_node):
                    node = problem.body.nodes[index]
                    if node.operator.is_partial and not np.isfinite(bounds.magnitude).all():
                        return [f"{node.origin or node.operator.name}: {_MAY_LEAVE_DOMAIN}"]
        return []

    def _later_stages(self) -> Iterator[Search]:
        """Each is made only if the search before it has ended with unproved inputs."""
        if self._options.arithmetic != "real":
            if not self._own_search:
                # The stars of a shared set have looser errors than those of a walk of its own.
                yield self.first_search()
            if not self._may_overflow:
                yield from self._after_own_search()
                yield self._falsifier()
            self._has_left_runs = True
            self.searched = presolve(self._network, self._case, "real")
            self._own_search = self._dispatch(self.searched.problem, whole_set=False)
            from starverify.methods.exact import first_smooth

            # No later stage can settle a smooth network, and the runs have been attacked already.
            is_last = first_smooth(self.searched.problem.body)
            yield _UntilUndecided(self._own_search, 1) if is_last else self._own_search
        yield from self._after_own_search()

    def _after_own_search(self) -> Iterator[Search]:
        problem, case = self.searched
        if self._own_search:
            yield from map(self._brief, fallbacks_for(self._own_search, problem, self._options))
        if not problem.has_run_noise:
            from starverify.verification.rational.walk import RationalWalk

            assert self._unproved
            # The walk reads the constraints from the case, and not from the rounded margin layer.
            box = problem.inputs.zonotope.ranges_over(self._unproved)
            yield RationalWalk(problem.body, case, box)

    def _brief(self, search: Search) -> Search:
        return _UntilUndecided(search) if self.searched.problem.has_run_noise else search

    def _falsifier(self) -> Search:
        from starverify.verification.runs.falsifier import RunFalsifier

        box = Box(*np.array([self._case.region.lower, self._case.region.upper], np.float64))
        return RunFalsifier(self.replay, box, tuple(reversed(self._candidates)), self._options)


class _UntilUndecided:
    """Drops its other nodes once some are given up, for when no later stage builds on the rest.

    It goes on for `patience` undecided slices, because a plain counterexample may be close at hand.
    """

    def __init__(self, search: Search, patience: int = _UNDECIDED_SLICES) -> None:
        self.search, self._patience = search, patience

    def roots(self) -> list[Any]:
        return self.search.roots()

    def advance(self, nodes: list[Any], budget: Budget) -> tuple[Findings, list[Any]]:
        findings, unfinished = self.search.advance(nodes, budget)
        self._patience -= findings.undecided
        return findings, [] if findings.undecided and self._patience <= 0 else unfinished

    def __copy__(self) -> "_UntilUndecided":
        # The search holds the caches, which a copy must not share.
        return _UntilUndecided(copy(self.search), self._patience)
