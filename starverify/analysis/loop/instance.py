"""One closed-loop problem, from its file to a result, under one set of limits."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reading import read_network
from starverify.errors import InputError, LimitError
from starverify.formats.loop.reader import parse_quantity, read_problem
from starverify.formats.networks import read_as
from starverify.formats.queries import or_packed
from starverify.graph.limits import ModelError
from starverify.graph.loop.expressions import Expression
from starverify.graph.loop.problem import LoopProblem
from starverify.graph.network import Network
from starverify.options import Options
from starverify.parallel.job import Ending, Job
from starverify.parallel.scheduler import run_jobs
from starverify.verification.loop.coordinator import LoopVerification
from starverify.verification.loop.result import LoopResult
from starverify.verification.result import (
    Progress,
    Reason,
    Seconds,
    Verdict,
    reason_for,
)

Quantities: TypeAlias = Callable[[LoopProblem], Mapping[str, Expression]]


def states_of(problem: LoopProblem) -> dict[str, Expression]:
    return {name: parse_quantity(name, problem) for name in problem.states}


class LoopInstance:
    """Call `run`, or schedule the job from `start` among others and then call `result`.

    `quantities` chooses what the result's tube bounds. Without it there is no tube.
    """

    def __init__(
        self,
        path: Path,
        options: Options,
        budget: ResourceBudget,
        quantities: Quantities | None = None,
    ) -> None:
        self._path, self._options, self._budget = path, options, budget
        self._quantities = quantities
        self.verification: LoopVerification | None = None
        self._error: InputError | None = None
        self._reason = Reason.ROUNDING

    def run(self, on_progress: Callable[[Progress], None] | None = None) -> LoopResult:
        list(run_jobs([self.start(on_progress)], self._budget.resources))
        return self.result()

    def start(self, on_progress: Callable[[Progress], None] | None = None) -> Job:
        """The job is empty if the search cannot begin."""
        try:
            self.verification = self._budget.spend(partial(self._prepare, on_progress))
        except ModelError as error:
            self._error = InputError.in_file(self._path, f"controller: {error}")
        except InputError as error:
            self._error = error
        except LimitError as error:
            self._reason = reason_for(Ending.of(error))
        except OverflowError:
            self._reason = Reason.ROUNDING
        if not self.verification:
            return Job.nothing()
        self.verification.job.timeout = self._budget.seconds_left
        return self.verification.job

    def result(self) -> LoopResult:
        """Call once the job has ended. Raises InputError if a file cannot be used."""
        if self._error:
            raise self._error
        if not self.verification:
            seconds = Seconds(self._budget.spent, 0.0)
            return LoopResult(Verdict.UNKNOWN, self._reason, seconds, self._options.arithmetic)
        result = self.verification.result()
        return replace(result, seconds=Seconds(self._budget.spent + result.seconds.total, 0.0))

    def _prepare(self, on_progress: Callable[[Progress], None] | None) -> LoopVerification:
        options = self._options

        def controller(path: Path) -> Network:
            return read_as(read_network, or_packed(path), **options.reading)

        problem = read_problem(self._path, controller, allow_vacuous=options.allow_vacuous)
        quantities = self._quantities(problem) if self._quantities else None
        return LoopVerification(problem, options, quantities, on_progress)
