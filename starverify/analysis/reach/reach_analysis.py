"""Stream the whole reachable set of a property's input regions, once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

from starverify.analysis.budget import ResourceBudget
from starverify.errors import LimitError, StarverifyError
from starverify.frozen import frozen
from starverify.graph.agreement import check_on_regions
from starverify.graph.network import Network
from starverify.graph.property import Case, Constraint, Property, Region
from starverify.methods.batches import BatchSearch, ReachableSet, Value
from starverify.methods.problem import BatchFindings, Problem
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.parallel.job import Ending, Job
from starverify.parallel.resources import ALL_CORES, Resources
from starverify.parallel.scheduler import run_jobs
from starverify.parallel.work import Search
from starverify.sets.stars import Stars
from starverify.verification.dispatch import reachable_sets
from starverify.verification.progress import ProgressMeter
from starverify.verification.result import Progress, Reason, Statistics, reason_for
from starverify.verification.runs.question import (
    RunOverflowError,
    arithmetic_of,
    covering,
    stated_cases,
)


@frozen(eq=True)
class ReachSettings:
    """How to compute a reachable set, and within what limits."""

    method: Method = Method.EXACT
    options: Options = DEFAULT_OPTIONS
    resources: Resources = ALL_CORES
    timeout: float | None = None
    on_progress: Callable[[Progress], None] | None = None


class UnfinishedError(StarverifyError):
    """The set could not be completed, and a part of it bounds nothing."""

    def __init__(self, reason: Reason, effort: Statistics) -> None:
        super().__init__(f"the set is unfinished: {reason}")
        self.reason, self.effort = reason, effort


@frozen
class RegionProblem:
    """One input region, with the alternatives of all its cases, and its reachable set."""

    case: Case
    problem: Problem
    reachable: ReachableSet


def _regions(
    network: Network, unsafe: Property, settings: ReachSettings
) -> Iterator[RegionProblem]:
    check_on_regions(network, unsafe)
    alternatives: dict[Region, list[tuple[Constraint, ...]]] = {}
    arithmetic = settings.options.arithmetic
    for case in stated_cases(network, unsafe, arithmetic):
        alternatives.setdefault(case.region, []).extend(case.alternatives)
    set_over = reachable_sets(network, settings.method, settings.options)
    for region, listed in alternatives.items():
        case = Case(region, tuple(listed))
        problem = Problem.from_case(*covering(network, case, arithmetic))
        if not problem.is_empty():
            yield RegionProblem(case, problem, set_over(region))


class ReachAnalysis:
    """The property's `regions`, and one clock for all the work on them."""

    def __init__(self, network: Network, unsafe: Property, settings: ReachSettings) -> None:
        self.arithmetic = arithmetic_of(network, unsafe, settings.options.arithmetic)
        settings = replace(settings, options=replace(settings.options, arithmetic=self.arithmetic))
        self._settings, self._warnings = settings, network.warnings
        self._meter = ProgressMeter(1, None)
        self._start = monotonic()
        budget = ResourceBudget(settings.timeout, settings.resources)
        try:
            self.regions = budget.spend(lambda: list(_regions(network, unsafe, settings)))
        except RunOverflowError:
            raise UnfinishedError(Reason.ROUNDING, self.effort()) from None
        except OverflowError:
            raise UnfinishedError(Reason.NUMERICAL, self.effort()) from None
        except LimitError as error:
            raise UnfinishedError(reason_for(Ending.of(error)), self.effort()) from None
        self._meter = ProgressMeter(len(self.regions), settings.on_progress)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._warnings + ("the input region is empty",) * (not self.regions)

    @property
    def seconds_left(self) -> float:
        return (self._settings.timeout or float("inf")) - (monotonic() - self._start)

    def effort(self, *, is_finished: bool = False) -> Statistics:
        return self._meter.statistics(monotonic() - self._start, is_finished=is_finished)

    def stream(
        self,
        consumers: Sequence[Callable[[Stars, float], Value]],
        on_value: Callable[[int, Value], None],
    ) -> None:
        """Workers give each batch of stars to its region's consumer, and `on_value` its value."""

        def record(index: int, found: BatchFindings[Value] | None) -> None:
            if found:
                self._meter.add(found)
                on_value(index, found.value)

        pairs = zip(self.regions, consumers, strict=True)
        self.run(
            [BatchSearch(region.reachable.source, consume) for region, consume in pairs], record
        )

    def run(self, searches: Sequence[Search], on_findings: Callable[[int, Any], None]) -> None:
        """Run the searches to their end, or raise UnfinishedError."""

        def record(index: int, findings: Any) -> bool:
            on_findings(index, findings)
            return False

        job = Job(searches, record, self.seconds_left)
        list(run_jobs([job], self._settings.resources))
        if job.ending is not Ending.EXHAUSTED:
            raise UnfinishedError(reason_for(job.ending), self.effort())
