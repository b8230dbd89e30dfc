"""A closed loop as a row of a batch."""

from collections.abc import Callable
from pathlib import Path

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.instance import Instance
from starverify.analysis.loop.instance import LoopInstance
from starverify.options import Method, Options
from starverify.parallel.job import Job
from starverify.verification.result import Counterexample, Failure, Miss, Progress, Result


class ListedLoop(Instance):
    """Its pieces count as stars. A counterexample's input is the initial state, and its output is
    the time of the failure."""

    def __init__(
        self, path: Path, method: Method, options: Options, budget: ResourceBudget
    ) -> None:
        self._loop, self._method = LoopInstance(path, options, budget), method

    def query(self) -> None:
        """It shares no reachable set with other rows."""

    def start(
        self, *, whole_set: bool = False, on_progress: Callable[[Progress], None] | None = None
    ) -> Job:
        return self._loop.start(on_progress)

    def result(self) -> Result:
        found = self._loop.result()
        run = found.counterexample
        return Result(
            self._method,
            found.verdict,
            found.reason,
            stars=found.pieces,
            lps=0,
            seconds=found.seconds,
            settled=found.settled,
            counterexample=Counterexample(tuple(run.initial.values()), (run.time,))
            if run
            else None,
            warnings=found.warnings,
            arithmetic=found.arithmetic,
            failure=Failure((Miss(run.requirement, run.excess),), ()) if run else None,
        )
