"""Verify several properties against one reachable set, which is walked or read only once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.graph.network import Network
from starverify.graph.property import DeclaredTensor, Property, Region
from starverify.kernel.exact import Intersections
from starverify.methods.batches import Examination, Examined, ReachableSet
from starverify.methods.problem import Findings, Problem
from starverify.methods.safety_check import SafetyCheck
from starverify.options import Method
from starverify.parallel.job import Ending, Job
from starverify.parallel.work import Search
from starverify.sets.stars import Stars
from starverify.verification.counterexample.replay import Replay
from starverify.verification.presolve.identical_networks import merge_identical_networks
from starverify.verification.presolve.saturation import without_unreachable
from starverify.verification.rational.doubts import Doubt
from starverify.verification.result import (
    EMPTY_REGION,
    Counterexample,
    Progress,
    Reason,
    Result,
    Verdict,
    reason_for,
)
from starverify.verification.tally import Tally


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
    doubt: Doubt


@dataclass(frozen=True)
class _Checks:
    checks: list[SafetyCheck]

    def __call__(self, stars: Stars, deadline: float) -> list[Intersections]:
        return [check.intersections(stars, deadline) for check in self.checks]


class JointVerification:
    """The job that verifies all these properties, and the tally of its findings.

    `cover_of` gives the stars of a region that holds the one asked for, and `method` made them.
    """

    def __init__(
        self,
        network: Network,
        properties: Sequence[Property],
        method: Method,
        cover_of: Callable[[Region], ReachableSet],
        *,
        timeout: float | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._method, self._warnings = method, network.warnings
        self._standings = [_Standing(unsafe.tensors) for unsafe in properties]
        questions: dict[ReachableSet, list[_Question]] = {}
        for unsafe, standing in zip(properties, self._standings, strict=True):
            for case in unsafe.cases:
                try:
                    possible = without_unreachable(network, merge_identical_networks(network, case))
                    problem = Problem.from_case(network, possible)
                    if problem.is_empty():
                        continue
                    cover = cover_of(case.region)
                    check = SafetyCheck.of(problem, cover.inputs)
                    replay, doubt = Replay(network, case, problem), Doubt(problem, possible)
                    question = _Question(standing, check, replay, doubt)
                    questions.setdefault(cover, []).append(question)
                    standing.is_vacuous = False
                except OverflowError:
                    standing.doubt = Reason.NUMERICAL
                except MemoryError:
                    standing.doubt = Reason.MEMORY
        self._questions = list(questions.values())
        self._walked: list[_Question] = []
        self._tally = Tally(len(questions), on_progress)
        searches = [
            Examination(cover.source, _Checks([question.check for question in asked]))
            for cover, asked in questions.items()
        ]
        self.job = Job(searches, self._record, timeout, self._rational_walks)

    def result(self, index: int) -> Result:
        """SAFE needs every node to have been answered, and none of them left in doubt.

        Raises InputError if the user's file could not be run on a candidate.
        """
        standing = self._standings[index]
        if isinstance(standing.outcome, InputError):
            raise standing.outcome
        if standing.outcome:
            return standing.outcome
        ending = self.job.ending
        reason = standing.doubt if ending is Ending.EXHAUSTED else reason_for(ending)
        verdict = Verdict.UNKNOWN if reason else Verdict.SAFE
        return self._result(standing, verdict, reason, None, self.job.seconds)

    def _rational_walks(self) -> list[Search]:
        """Once, when all stars have been examined, one for each case that is in doubt."""
        if self._walked:
            return []
        questions = (each for asked in self._questions for each in asked)
        self._walked = [each for each in questions if each.doubt.box and not each.standing.outcome]
        return [question.doubt.walk() for question in self._walked]

    def _record(self, index: int, found: Examined[list[Intersections]] | Findings | None) -> bool:
        if isinstance(found, Findings):
            question = self._walked[index - len(self._questions)]
            if found.undecided and not question.standing.outcome:
                question.standing.doubt = Reason.NUMERICAL
                self._replay(question, found.candidates, monotonic(), found.seconds)
        elif found is not None:
            self._record_stars(index, found)
        return all(standing.outcome for standing in self._standings)

    def _record_stars(self, index: int, examined: Examined[list[Intersections]]) -> None:
        start = monotonic()
        self._tally.add(examined)
        for question, intersections in zip(self._questions[index], examined.found, strict=True):
            standing = question.standing
            standing.lps += intersections.lps
            if standing.outcome or not len(intersections.points):
                continue
            if not self._method.is_complete:
                standing.doubt = Reason.IMPRECISE
                continue
            question.doubt.add(None)
            inputs = question.check.inputs
            points = intersections.points[np.argsort(intersections.depths), : inputs.variables]
            self._replay(question, map(inputs.at, points), start, examined.seconds)

    def _replay(
        self, question: _Question, points: Iterable[Vector], received: float, seconds: float
    ) -> None:
        """The points are from a slice of `seconds`, which the job's clock does not yet count."""
        standing, start = question.standing, monotonic()
        try:
            for point in points:
                if found := question.replay.confirm(point, received + self.job.seconds_left):
                    elapsed = self.job.seconds + seconds + monotonic() - received
                    standing.outcome = self._result(standing, Verdict.UNSAFE, None, found, elapsed)
                    return
        except TimeoutError:
            standing.doubt = Reason.TIMEOUT
        except MemoryError:
            standing.doubt = Reason.MEMORY
        except InputError as error:
            standing.outcome = error
        finally:
            self._tally.add_checking(monotonic() - start)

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
            warnings=self._warnings + (EMPTY_REGION,) * is_vacuous,
            tensors=standing.tensors,
        )
