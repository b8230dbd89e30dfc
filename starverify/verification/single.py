"""From a network and a property to a verdict."""

from collections.abc import Callable
from math import inf
from time import monotonic

from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.graph.network import Network
from starverify.graph.property import Case, Property
from starverify.methods.problem import Findings, Problem
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.parallel.job import Ending, Job
from starverify.parallel.resources import Resources
from starverify.parallel.scheduler import run_jobs
from starverify.parallel.work import Search
from starverify.verification.counterexample.replay import Replay
from starverify.verification.dispatch import search_for
from starverify.verification.presolve.equal_inputs import merge_equal_inputs
from starverify.verification.presolve.final_activations import without_last_curves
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


class Verification:
    """The job that verifies one property, and the tally of its findings.

    With `whole_set`, a counterexample does not end the reachability analysis.
    """

    def __init__(
        self,
        network: Network,
        unsafe: Property,
        method: Method,
        *,
        options: Options = DEFAULT_OPTIONS,
        timeout: float | None = None,
        whole_set: bool = False,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._method, self._whole_set = method, whole_set
        self._tensors, self._warnings = unsafe.tensors, network.warnings
        self._doubt: Reason | None = None
        self._counterexample: Counterexample | None = None
        self._fault: InputError | None = None
        self._has_inputs = False
        # A replay for each search, and a doubt for each search in floats.
        self._replays: list[Replay] = []
        self._doubts: list[Doubt] = []
        searches = []
        for case in unsafe.cases:
            try:
                searches += self._searches_for(network, case, options)
            except OverflowError:
                self._doubt = Reason.NUMERICAL
            except MemoryError:
                self._doubt = Reason.MEMORY
        self._tally = Tally(len(searches), on_progress)
        self.job = Job(searches, self._record, timeout, self._rational_walks)

    def run(self, resources: Resources | int = 1) -> Result:
        list(run_jobs([self.job], resources))
        return self.result()

    def result(self) -> Result:
        """Raises InputError if the user's file could not be run on a candidate."""
        if self._fault:
            raise self._fault
        verdict, reason = self._verdict()
        is_vacuous = verdict is Verdict.SAFE and not self._has_inputs
        # A part that was given up has left no bound.
        has_bound = self.job.ending is Ending.TIMEOUT and self.job.bound > -inf
        has_bound &= not (self._doubt or any(doubt.box for doubt in self._doubts))
        has_bound &= verdict is Verdict.UNKNOWN
        return Result(
            method=self._method,
            verdict=verdict,
            reason=reason,
            stars=self._tally.stars,
            lps=self._tally.lps,
            seconds=self._tally.seconds(self.job.seconds),
            settled=1.0 if self.job.ending is Ending.EXHAUSTED else self._tally.settled,
            counterexample=self._counterexample,
            warnings=self._warnings + (EMPTY_REGION,) * is_vacuous,
            tensors=self._tensors,
            bound=self.job.bound if has_bound else None,
        )

    def _searches_for(self, network: Network, case: Case, options: Options) -> list[Search]:
        """One search, or none if the case is plainly safe."""
        possible = without_unreachable(network, merge_identical_networks(network, case))
        searched, restated = merge_equal_inputs(*without_last_curves(network, possible))
        problem = Problem.from_case(searched, restated)
        if problem.is_empty():
            return []
        self._has_inputs = True
        search = search_for(problem, self._method, options, whole_set=self._whole_set)
        if case.alternatives and not (restated.alternatives or self._whole_set):
            return []
        self._replays.append(Replay(network, case, problem))
        self._doubts.append(Doubt(problem, restated))
        return [search]

    def _rational_walks(self) -> list[Search]:
        """Once, when the searches in floats have ended, one for each case that is in doubt."""
        if self._counterexample or len(self._replays) > len(self._doubts):
            return []
        doubted = [index for index, doubt in enumerate(self._doubts) if doubt.box]
        self._replays += [self._replays[index] for index in doubted]
        return [self._doubts[index].walk() for index in doubted]

    def _verdict(self) -> tuple[Verdict, Reason | None]:
        """SAFE needs every node to have been answered, and none of them left in doubt."""
        if self._counterexample:
            return Verdict.UNSAFE, None
        if self.job.ending is not Ending.EXHAUSTED:
            return Verdict.UNKNOWN, reason_for(self.job.ending)
        return Verdict.UNKNOWN if self._doubt else Verdict.SAFE, self._doubt

    def _record(self, index: int, findings: Findings) -> bool:
        if findings.undecided:
            self._note_doubt(index, findings)
        self._tally.add(findings)
        try:
            self._replay(index, findings.candidates)
        except TimeoutError:
            return True
        except InputError as error:
            self._fault = error
            return True
        except MemoryError:
            self._doubt = Reason.MEMORY
        return self._counterexample is not None and not self._whole_set

    def _note_doubt(self, index: int, findings: Findings) -> None:
        if not self._method.is_complete:
            self._doubt = Reason.IMPRECISE
        elif index < len(self._doubts):
            self._doubts[index].add(findings.doubtful)
        else:
            self._doubt = Reason.NUMERICAL

    def _replay(self, index: int, candidates: tuple[Vector, ...]) -> None:
        start = monotonic()
        deadline = start + self.job.seconds_left
        try:
            for candidate in candidates:
                if self._counterexample is None:
                    self._counterexample = self._replays[index].confirm(candidate, deadline)
        finally:
            self._tally.add_checking(monotonic() - start)
