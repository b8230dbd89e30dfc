"""Route the searches' findings to their cases, replay the candidates, and start later stages."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from time import monotonic
from typing import NamedTuple

from starverify.errors import InputError
from starverify.methods.problem import BatchFindings, Findings
from starverify.options import Method
from starverify.parallel.job import Ending, Job
from starverify.parallel.work import Search
from starverify.verification.cases import CaseProof
from starverify.verification.progress import ProgressMeter
from starverify.verification.result import (
    EMPTY_REGION,
    Progress,
    Reason,
    Result,
    Statistics,
    Verdict,
)
from starverify.verification.verdict import Evidence


class Assignment(NamedTuple):
    """A search and the cases that it works on, each with the evidence for its property.

    The search finds `Findings` for a single case, or `BatchFindings` with one for each case.
    """

    search: Search
    cases: list[tuple[Evidence, CaseProof]]


class Coordinator:
    """Owns the `job` that gathers the evidence for one or more properties of a network.

    The job stops once every property has a counterexample. With `whole_set`, it goes on.
    """

    def __init__(
        self,
        properties: Sequence[Evidence],
        assignments: Sequence[Assignment],
        method: Method,
        *,
        warnings: tuple[str, ...],
        timeout: float | None,
        whole_set: bool = False,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self._properties, self._assignments = properties, list(assignments)
        self._method, self._warnings, self._whole_set = method, warnings, whole_set
        for assignment in assignments:
            for evidence, case in assignment.cases:
                evidence.cases.append(case)
        self._meter = ProgressMeter(len(assignments), on_progress)
        # The LPs of each property's own checks on a shared reachable set.
        self._own_lps: Counter[Evidence] = Counter()
        # For the properties that were decided while the job went on for others.
        self._decided_after: dict[Evidence, Statistics] = {}
        searches = [assignment.search for assignment in assignments]
        self.job = Job(searches, self._record, timeout, self._next_stage)

    def result(self, evidence: Evidence) -> Result:
        """Raises InputError if the user's file could not be run on a candidate."""
        job = self.job
        verdict, reason = evidence.verdict(job.ending)
        spent = self._decided_after.get(evidence) or self._statistics(evidence, job.seconds)
        is_vacuous = verdict is Verdict.SAFE and not evidence.has_inputs
        # The open nodes' bounds cover only the inputs that have not been given up.
        has_bound = verdict is Verdict.UNKNOWN and job.ending is Ending.TIMEOUT
        has_bound &= job.bound > -inf and not evidence.doubt
        found = evidence.violation
        sizes = (case.rounding() for case in evidence.cases if case.doubt)
        unproved = evidence.cases if verdict is Verdict.UNKNOWN else []
        domains = next(filter(None, (case.domain_warnings() for case in unproved)), [])
        return Result(
            method=self._method,
            verdict=verdict,
            reason=reason,
            stars=spent.stars,
            lps=spent.lps,
            seconds=spent.seconds,
            settled=spent.settled,
            counterexample=found.counterexample if found else None,
            warnings=(*self._warnings, *domains) + (EMPTY_REGION,) * is_vacuous,
            tensors=evidence.tensors,
            bound=job.bound if has_bound else None,
            arithmetic=evidence.arithmetic,
            only_in_run=bool(found and found.only_in_run),
            rounding=next(filter(None, sizes), None) if reason is Reason.ROUNDING else None,
        )

    def _record(self, index: int, found: Findings | BatchFindings[list[Findings]] | None) -> bool:
        """Returns whether to stop the job."""
        if found is None:
            return False
        received, is_shared = monotonic(), isinstance(found, BatchFindings)
        self._meter.add(found)
        each_case = found.value if isinstance(found, BatchFindings) else [found]
        for (evidence, case), findings in zip(
            self._assignments[index].cases, each_case, strict=True
        ):
            case.record(findings)
            if evidence.is_final:
                continue
            self._own_lps[evidence] += findings.lps * is_shared
            self._replay(evidence, case, findings, received + self.job.seconds_left)
            if evidence.is_final and len(self._properties) > 1:
                # The job's clock does not count this slice yet.
                elapsed = self.job.seconds + found.seconds + monotonic() - received
                self._decided_after[evidence] = self._statistics(evidence, elapsed)
        return all(
            each.error or (each.violation and not self._whole_set) for each in self._properties
        )

    def _replay(
        self, evidence: Evidence, case: CaseProof, findings: Findings, deadline: float
    ) -> None:
        if not findings.candidates:
            return
        start = monotonic()
        try:
            with evidence.recording_gaps():
                confirmed = (case.replay.confirm(point, deadline) for point in findings.candidates)
                evidence.violation = next(filter(None, confirmed), None)
        except InputError as error:
            evidence.error = error
        finally:
            self._meter.add_checking(monotonic() - start)

    def _next_stage(self) -> list[Search]:
        """When all searches have ended, another for each case that is unproved and has one left."""
        later = [
            Assignment(search, [(evidence, case)])
            for evidence in self._properties
            if not evidence.is_final
            for case in evidence.cases
            if (search := case.next_search())
        ]
        self._assignments += later
        return [assignment.search for assignment in later]

    def _statistics(self, evidence: Evidence, elapsed: float) -> Statistics:
        shared = self._meter.statistics(elapsed, is_finished=self.job.ending is Ending.EXHAUSTED)
        return replace(shared, lps=shared.lps + self._own_lps[evidence])
