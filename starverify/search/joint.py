"""Verify several properties against one reachable set, which is walked or read only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.errors import InputError
from starverify.kernel.star_batches import Meetings
from starverify.methods.batches import Cover, Examination, Examined
from starverify.methods.problem import Problem
from starverify.methods.safety_check import SafetyCheck
from starverify.model.network import Network
from starverify.model.property import DeclaredTensor, Property, Region
from starverify.parallel.job import Ending, Job
from starverify.search.result import Counterexample, Method, Progress, Reason, Result, Verdict
from starverify.search.tally import Tally
from starverify.search.witness import Replay
from starverify.sets.stars import Stars


@dataclass
class _Standing:
    """How one property stands. `outcome` is fixed by a counterexample, or by a failed replay."""

    tensors: tuple[DeclaredTensor, ...]
    is_vacuous: bool = True
    doubt: Reason | None = None
    lps: int = 0
    outcome: Result | InputError | None = None


class _Question(NamedTuple):
    standing: _Standing
    check: SafetyCheck
    replay: Replay


@dataclass(frozen=True)
class _Checks:
    checks: list[SafetyCheck]

    def __call__(self, stars: Stars, deadline: float) -> list[Meetings]:
        return [check.meetings(stars, deadline) for check in self.checks]


class JointVerification:
    """The job that verifies all these properties, and the tally of its findings.

    `cover_of` gives the stars of a region that holds the one asked for, and `method` made them.
    """

    def __init__(
        self,
        network: Network,
        properties: Sequence[Property],
        method: Method,
        cover_of: Callable[[Region], Cover],
        *,
        timeout: float | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._method, self._warnings = method, network.warnings
        self._standings = [_Standing(unsafe.tensors) for unsafe in properties]
        questions: dict[Cover, list[_Question]] = {}
        for unsafe, standing in zip(properties, self._standings, strict=True):
            for case in unsafe.cases:
                try:
                    problem = Problem.from_case(network, case)
                    if problem.is_empty():
                        continue
                    cover = cover_of(case.region)
                    check, replay = (
                        SafetyCheck.of(problem, cover.inputs),
                        Replay(network, case, problem),
                    )
                    questions.setdefault(cover, []).append(_Question(standing, check, replay))
                    standing.is_vacuous = False
                except OverflowError:
                    standing.doubt = Reason.NUMERICAL
                except MemoryError:
                    standing.doubt = Reason.MEMORY
        self._questions = list(questions.values())
        self._tally = Tally(len(questions), on_progress)
        searches = [
            Examination(cover.source, _Checks([question.check for question in asked]))
            for cover, asked in questions.items()
        ]
        self.job = Job(searches, self._record, timeout)

    def result(self, index: int) -> Result:
        """SAFE needs every node to have been answered, and none of them left in doubt.

        Raises InputError if the user's file could not be run on a candidate.
        """
        standing = self._standings[index]
        if isinstance(standing.outcome, InputError):
            raise standing.outcome
        if standing.outcome:
            return standing.outcome
        reason = standing.doubt
        if self.job.ending is not Ending.EXHAUSTED:
            reason = Reason.MEMORY if self.job.ending is Ending.MEMORY else Reason.TIMEOUT
        verdict = Verdict.UNKNOWN if reason else Verdict.SAFE
        return self._result(standing, verdict, reason, None, self.job.seconds)

    def _record(self, index: int, examined: Examined[list[Meetings]] | None) -> bool:
        if examined is None:
            return False
        start = monotonic()
        self._tally.add(examined)
        for question, meetings in zip(self._questions[index], examined.found, strict=True):
            standing = question.standing
            standing.lps += meetings.lps
            if standing.outcome or not len(meetings.points):
                continue
            if not self._method.is_complete:
                standing.doubt = Reason.IMPRECISE
            elif found := self._replay(question, meetings, start + self.job.seconds_left):
                # The job's clock does not yet count this slice.
                elapsed = self.job.seconds + examined.seconds + monotonic() - start
                standing.outcome = self._result(standing, Verdict.UNSAFE, None, found, elapsed)
        return all(standing.outcome for standing in self._standings)

    def _replay(
        self, question: _Question, meetings: Meetings, deadline: float
    ) -> Counterexample | None:
        standing, inputs, start = question.standing, question.check.inputs, monotonic()
        standing.doubt = standing.doubt or Reason.NUMERICAL
        try:
            for point in meetings.points[np.argsort(meetings.depths), : inputs.variables]:
                if found := question.replay.confirm(inputs.at(point), deadline):
                    return found
        except TimeoutError:
            standing.doubt = Reason.TIMEOUT
        except MemoryError:
            standing.doubt = Reason.MEMORY
        except InputError as error:
            standing.outcome = error
        finally:
            self._tally.add_checking(monotonic() - start)
        return None

    def _result(
        self,
        standing: _Standing,
        verdict: Verdict,
        reason: Reason | None,
        counterexample: Counterexample | None,
        elapsed: float,
    ) -> Result:
        tally, is_vacuous = self._tally, verdict is Verdict.SAFE and standing.is_vacuous
        return Result(
            method=self._method,
            verdict=verdict,
            reason=reason,
            stars=tally.stars,
            lps=tally.lps + standing.lps,
            seconds=tally.seconds(elapsed),
            settled=1.0 if self.job.ending is Ending.EXHAUSTED else tally.settled,
            counterexample=counterexample,
            warnings=self._warnings
            + ("the input region is empty, so any network is safe on it",) * is_vacuous,
            tensors=standing.tensors,
        )
