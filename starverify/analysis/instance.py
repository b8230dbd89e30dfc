"""One network and one property, from their files to a result, under one set of limits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from starverify.analysis.budget import ResourceBudget
from starverify.errors import InputError, LimitError
from starverify.graph.limits import ModelError
from starverify.graph.network import Network
from starverify.graph.property import Property, Region
from starverify.options import Method, Options
from starverify.parallel.job import Job
from starverify.parallel.scheduler import run_jobs
from starverify.verification.result import Progress, Result
from starverify.verification.runs.question import stated_cases
from starverify.verification.single import Verification

if TYPE_CHECKING:
    from starverify.methods.batches import ReachableSet

Value = TypeVar("Value")


class Settings(NamedTuple):
    """`read` gives the network and the property. Messages call the network `name`."""

    name: str
    read: Callable[[], tuple[Network, Property]]
    method: Method
    options: Options
    budget: ResourceBudget


class Instance:
    """Call `run`, or schedule the job from `start` among others and then call `result`."""

    def __init__(self, settings: Settings) -> None:
        self._name, self._read, self._method, self._options, self._budget = settings
        self._query: tuple[Network, Property] | None = None
        self._outcome: Callable[[], Result] | InputError | None = None

    def run(self, on_progress: Callable[[Progress], None] | None = None) -> Result:
        first = self.start(on_progress=on_progress)
        list(run_jobs([first], self._budget.resources, job_after=self.job_after))
        return self.result()

    def query(self) -> tuple[Network, Property] | None:
        """Read on first use. None if the reading failed, or once the instance has started."""
        if not (self._query or self._outcome):
            self._query = self._within_budget(self._read)
        return None if self._outcome else self._query

    def start(
        self, *, whole_set: bool = False, on_progress: Callable[[Progress], None] | None = None
    ) -> Job:
        """The job is empty if the instance has failed, or has been started with others."""
        if not (query := self.query()):
            return Job.nothing()
        prepare = partial(Verification, *query, self._method, options=self._options)
        alone = self._within_budget(partial(prepare, whole_set=whole_set, on_progress=on_progress))
        if not alone:
            return Job.nothing()
        self._outcome, alone.job.timeout = alone.result, self._budget.seconds_left
        return alone.job

    def start_with(
        self,
        others: Sequence["Instance"],
        set_over: Callable[[Region], "ReachableSet"],
        options: Options,
        on_progress: Callable[[Progress], None] | None,
    ) -> Job:
        """One job for instances of one network that have been read, under this one's limits."""
        from starverify.verification.joint import JointVerification

        group = [self, *others]
        networks, properties = zip(*filter(None, map(Instance.query, group)), strict=True)
        prepare = partial(JointVerification, networks[0], properties, self._method, set_over)
        joint = self._within_budget(partial(prepare, options=options, on_progress=on_progress))
        for index, instance in enumerate(group):
            instance._outcome = partial(joint.result, index) if joint else self._outcome
        if not joint:
            return Job.nothing()
        joint.job.timeout = self._budget.seconds_left
        return joint.job

    def job_after(self, ended: Job) -> Job | None:
        """More work that has to be scheduled before `result` is called."""
        return None

    def result(self) -> Result:
        """Call once the job has ended. Raises InputError if a file cannot be used."""
        assert self._outcome
        if isinstance(self._outcome, InputError):
            raise self._outcome
        result = self._outcome()
        if not (result.counterexample and self._query):
            return result
        from starverify.analysis.failures import failure_of

        network, unsafe = self._query
        cases = stated_cases(network, unsafe, result.arithmetic)
        return replace(result, failure=failure_of(unsafe, cases, result.counterexample))

    def _within_budget(self, work: Callable[[], Value]) -> Value | None:
        """None if the work fails, and its failure is then the instance's outcome."""
        try:
            return self._budget.spend(work)
        except ModelError as error:
            self._outcome = InputError.in_file(self._name, str(error))
        except InputError as error:
            self._outcome = error
        except LimitError as error:
            self._outcome = partial(
                self._budget.unknown, self._method, self._options.arithmetic, error
            )
        return None
