"""Schedule the search of one closed loop, and turn its findings into a verdict."""

from collections.abc import Callable, Mapping
from math import inf
from time import monotonic

import numpy as np

from starverify.arithmetic import Matrix, scatter
from starverify.graph.agreement import check_agreement
from starverify.graph.loop.building import graph_of
from starverify.graph.loop.expressions import Expression
from starverify.graph.loop.problem import LoopProblem
from starverify.options import Arithmetic, Options
from starverify.parallel.job import Ending, Job
from starverify.verification.loop.falsifier import FailingRun
from starverify.verification.loop.flowpipe import Flowpipe, initial_sets
from starverify.verification.loop.result import LoopResult, Trajectory, Tube
from starverify.verification.loop.search import Findings, LoopSearch
from starverify.verification.loop.system import System
from starverify.verification.loop.tube import Slices
from starverify.verification.result import Progress, Reason, Seconds, Verdict, reason_for

# Once SAFE is out of reach, this many more pieces are tried, which may find a counterexample.
_PIECES_AFTER_HOPE = 300
# The tube of a loop that is not proved is made anew, from this many splits and in this time.
_TUBE_SPLITS, _TUBE_SECONDS = 4, 10


class LoopVerification:
    """Schedule `job`, and then call `result`. Its tube bounds the `quantities`, if there are any.

    Raises ModelError, or OverflowError if every run of the controller may overflow.
    """

    def __init__(
        self,
        problem: LoopProblem,
        options: Options,
        quantities: Mapping[str, Expression] | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.problem, self._on_progress = problem, on_progress
        self._arithmetic: Arithmetic = options.arithmetic if problem.controller.runtime else "real"
        self.system = system = System(problem, self._arithmetic)
        boxes = system.initial, system.disturbances
        probes = np.hstack([box.center + box.radius * scatter(4, len(box.center)) for box in boxes])
        with np.errstate(all="ignore"):
            check_agreement(problem.controller, system.sensors.evaluate(probes))
        self._names, self._slices = tuple(quantities or ()), None
        if quantities:
            graph = graph_of(problem.algebra, problem.states, list(quantities.values()))
            self._slices = Slices(system, graph)
        self._found = Findings(tube=self._slices.empty() if self._slices else None)
        self._most_pieces = inf
        search = LoopSearch(system, self._slices, options.seed if options.falsify else None)
        self.job = Job([search], self._receive)

    def _receive(self, index: int, new: Findings) -> bool:
        old = self._found
        self._found = found = Findings(
            old.pieces + new.pieces,
            old.settled + new.settled,
            old.tube if old.tube is None or new.tube is None else np.maximum(old.tube, new.tube),
            old.failure or new.failure,
            min(old.given_up, new.given_up),
        )
        if new.is_hopeless:
            self._most_pieces = min(self._most_pieces, 2 * found.pieces + _PIECES_AFTER_HOPE)
        if self._on_progress:
            self._on_progress(Progress(found.settled, found.pieces, 0))
        return found.failure is not None or found.pieces > self._most_pieces

    def result(self) -> LoopResult:
        found, ending = self._found, self.job.ending
        verdict, reason, settled = Verdict.UNKNOWN, None, found.settled
        until = (
            found.given_up if ending is Ending.EXHAUSTED else min(found.given_up, self.job.bound)
        )
        if found.failure:
            verdict = Verdict.UNSAFE
        elif ending is Ending.EXHAUSTED and found.given_up == inf:
            verdict, settled, until = Verdict.SAFE, 1.0, float(self.problem.horizon)
        elif ending in (Ending.EXHAUSTED, Ending.STOPPED):
            reason = Reason.IMPRECISE
        else:
            reason = reason_for(ending)
        return LoopResult(
            verdict,
            reason,
            Seconds(self.job.seconds, 0.0),
            self._arithmetic,
            found.pieces,
            settled,
            max(until, 0.0),
            self._trajectory(found.failure) if found.failure else None,
            self.problem.controller.warnings,
            self._tube(found.tube if verdict is Verdict.SAFE else None),
        )

    def _trajectory(self, failure: FailingRun) -> Trajectory:
        problem = self.problem
        return Trajectory(
            dict(zip(problem.states, failure.initial, strict=True)),
            failure.time,
            dict(zip(problem.states, failure.state, strict=True)),
            problem.requirements[failure.requirement].text,
            failure.excess,
            {
                name: [row[k] for row in failure.signal]
                for k, name in enumerate(problem.disturbances)
            },
        )

    def _tube(self, bounds: Matrix | None) -> Tube | None:
        if not (slices := self._slices):
            return None
        with np.errstate(all="ignore"):
            bounds = self._coarse_tube(slices) if bounds is None else bounds
        bounds = np.where(np.isfinite(bounds), bounds, inf)
        start, end = np.array([slices.starts, slices.ends], np.float64)
        return Tube(self._names, start, end, -bounds[:, 0], bounds[:, 1])

    def _coarse_tube(self, slices: Slices) -> Matrix:
        """Of the whole initial set, with no regard to the requirements."""
        [pieces] = LoopSearch(self.system, slices, None).roots()
        free = pieces.center.shape[1]
        for split in range(_TUBE_SPLITS if free else 0):
            pieces = pieces.halved(np.full(len(pieces), split % free))
        sets = initial_sets(self.system, pieces.center, pieces.radius)
        tubes, deadline = slices.empty(len(pieces)), monotonic() + _TUBE_SECONDS
        for step in Flowpipe(self.system, sets, free, pieces.level):
            slices.record(step, tubes, np.arange(len(pieces)))
            if np.isnan(step.after.center).any() or monotonic() > deadline:
                # The last slice may be only partly covered.
                tubes[:, np.array(slices.ends) > step.end] = np.nan
                break
        return np.asarray(tubes.max(axis=0))
