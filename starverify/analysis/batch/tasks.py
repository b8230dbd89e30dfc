"""Verify instances that are named by their files."""

from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reading import read_network
from starverify.errors import InputError, LimitError
from starverify.formats.fingerprints import fingerprint
from starverify.formats.queries import Networks, PropertySource, QueryReader
from starverify.formats.results.instances import locate_networks
from starverify.formats.sets.saved_sets import SavedSet
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.methods.exact import NotPiecewiseLinearError, first_curve
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.parallel.job import Job
from starverify.parallel.resources import ALL_CORES, Resources
from starverify.parallel.scheduler import run_jobs
from starverify.verification.joint import JointVerification
from starverify.verification.presolve.equal_inputs import EqualInputs
from starverify.verification.reachable_sets import SavedCovers, computed_covers
from starverify.verification.result import Progress, Result
from starverify.verification.single import Verification


@dataclass(frozen=True)
class Task:
    """One network, one property and one method. The names are as the user gave them."""

    network: str
    property: str
    method: Method
    timeout: float | None = None
    folder: Path = Path()
    options: Options = DEFAULT_OPTIONS
    # From Python, these stand in for the files that the names would lead to.
    given: tuple[Networks, PropertySource] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Row:
    task: Task
    outcome: Result | InputError


def verify_all(
    tasks: Sequence[Task],
    *,
    resources: Resources = ALL_CORES,
    whole_sets: bool = False,
    share_walks: bool = False,
    reachable_set: Path | None = None,
    on_progress: Callable[[Task, Progress], None] | None = None,
    on_row: Callable[[int, Row], None] | None = None,
) -> Generator[Row, None, None]:
    """Yield a row for each task, in order. A file that cannot be used spoils only its own rows.

    With `whole_sets`, a counterexample does not end the reachability analysis. With `share_walks`,
    exact tasks on one network and region build one reachable set between them. A saved
    `reachable_set` stands in for `auto`, and for the method that built it. `on_row` gets each row
    and its index without waiting for the earlier ones.
    """
    try:
        saved = SavedCovers(SavedSet.open(reachable_set)) if reachable_set else None
        if saved:
            tasks = [replace(task, method=saved.method_for(task.method)) for task in tasks]
    except InputError as error:
        yield from (Row(task, error) for task in tasks)
        return
    starter = _Starter(tasks, resources, whole_sets, saved, on_progress)
    # A task that shares an earlier one's job has no outcome until that has ended.
    in_order = share_walks or saved is not None
    waiting: dict[int, Row] = {}
    next_index = 0
    with closing(run_jobs(starter.jobs(share_walks), resources, in_order=in_order)) as ended:
        for job in ended:
            index = starter.indices.pop(job)
            waiting[index] = Row(tasks[index], starter.outcome(index))
            if on_row:
                on_row(index, waiting[index])
            while next_index in waiting:
                yield waiting.pop(next_index)
                next_index += 1


class _Starter:
    """Makes a job for each task. One that shares an earlier task's job gets an empty one."""

    def __init__(
        self,
        tasks: Sequence[Task],
        resources: Resources,
        whole_sets: bool,
        saved: SavedCovers | None,
        on_progress: Callable[[Task, Progress], None] | None,
    ) -> None:
        self._tasks, self._whole_sets, self._saved = tasks, whole_sets, saved
        self._on_progress = on_progress
        self.indices: dict[Job, int] = {}
        self._budgets = [ResourceBudget(task.timeout, resources) for task in tasks]
        self._reader = QueryReader(read_network=read_network)
        self._fingerprint = cache(fingerprint)
        self._queries: dict[int, tuple[Network, Property]] = {}
        self._outcomes: dict[int, Callable[[], Result] | InputError] = {}

    def jobs(self, share_walks: bool) -> Iterator[Job]:
        groups = self._groups() if share_walks or self._saved else {}
        for index in range(len(self._tasks)):
            is_due = index not in self._outcomes and self._read(index)
            job = self._start(groups.get(index, [index])) if is_due else Job.nothing()
            self.indices[job] = index
            yield job

    def outcome(self, index: int) -> Result | InputError:
        outcome = self._outcomes.pop(index)
        try:
            return outcome if isinstance(outcome, InputError) else outcome()
        except InputError as error:
            return error

    def _groups(self) -> dict[int, list[int]]:
        """The tasks that can use one set of stars, by the first of them."""
        groups: dict[Hashable, list[int]] = {}
        for index, task in enumerate(self._tasks):
            if (self._saved or task.method is Method.EXACT) and self._read(index):
                network, unsafe = self._queries[index]
                regions = None if self._saved else frozenset(case.region for case in unsafe.cases)
                # Alone, a task has its tied inputs merged and its last curves taken off.
                if regions is None or not (any(map(EqualInputs, regions)) or first_curve(network)):
                    key = network, regions, task.options, task.timeout
                    groups.setdefault(key, []).append(index)
        return {group[0]: group for group in groups.values()}

    def _read(self, index: int) -> bool:
        if index in self._queries:
            return True
        task, budget = self._tasks[index], self._budgets[index]
        try:
            self._queries[index] = budget.spend(partial(self._query, task))
        except InputError as error:
            self._outcomes[index] = error
        except LimitError as error:
            self._outcomes[index] = partial(budget.unknown, task.method, error)
        return index in self._queries

    def _query(self, task: Task) -> tuple[Network, Property]:
        if task.given:
            return self._reader.read(*task.given)
        files = locate_networks(task.network, task.folder)
        network, unsafe = self._reader.read(files, task.folder / task.property)
        if self._saved:
            held = self._fingerprint(task.folder / task.network, network)
            self._saved.check_network(held, task.network)
            self._saved.check_property(unsafe, task.property)
        return network, unsafe

    def _start(self, group: list[int]) -> Job:
        method, budget = self._tasks[group[0]].method, self._budgets[group[0]]
        try:
            job = budget.spend(partial(self._job, group))
        except LimitError as error:
            self._outcomes |= dict.fromkeys(group, partial(budget.unknown, method, error))
            return Job.nothing()
        job.timeout = budget.seconds_left
        return job

    def _job(self, group: list[int]) -> Job:
        task = self._tasks[group[0]]
        (network, *_), properties = zip(*map(self._queries.pop, group), strict=True)

        def on_progress(progress: Progress) -> None:
            if self._on_progress:
                for index in group:
                    self._on_progress(self._tasks[index], progress)

        try:
            if self._saved or len(group) > 1:
                joint = JointVerification(
                    network,
                    properties,
                    task.method,
                    self._saved.cover_of
                    if self._saved
                    else computed_covers(network, task.method, task.options),
                    on_progress=on_progress,
                )
                self._outcomes |= {index: partial(joint.result, k) for k, index in enumerate(group)}
                return joint.job
            alone = Verification(
                network,
                properties[0],
                task.method,
                options=task.options,
                whole_set=self._whole_sets,
                on_progress=on_progress,
            )
        except NotPiecewiseLinearError as error:
            refusal = InputError.in_file(task.folder / task.network, str(error))
            self._outcomes |= dict.fromkeys(group, refusal)
            return Job.nothing()
        self._outcomes[group[0]] = alone.result
        return alone.job
