"""Verify a list of instances, scheduling their jobs side by side."""

from collections.abc import Callable, Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.instance import Instance, Settings
from starverify.analysis.reading import SmallNetworkCache
from starverify.errors import InputError
from starverify.formats.queries import Networks, PropertySource, QueryReader
from starverify.formats.results.cells import is_loop, locate_networks
from starverify.frozen import frozen
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.parallel.job import Job
from starverify.parallel.resources import ALL_CORES, Resources
from starverify.parallel.scheduler import run_jobs
from starverify.verification.dispatch import reachable_sets
from starverify.verification.presolve.equal_inputs import EqualInputs
from starverify.verification.result import Progress, Result
from starverify.verification.runs.question import arithmetic_of

if TYPE_CHECKING:
    from starverify.analysis.saved_sets import SavedReachableSets

_REAL_SET = "the saved set covers the real numbers only; save it again to cover the runs too"
# With fewer tasks, preparing them all here costs less than starting the workers.
_LONG_LIST = 16


@frozen(eq=True)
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
    # The file for a proof of the verdict.
    proof: Path | None = None

    def names_a_loop(self) -> bool:
        return self.network == self.property and is_loop(self.network) and not self.given

    def sources(self) -> tuple[Networks, PropertySource]:
        return self.given or (
            locate_networks(self.network, self.folder),
            self.folder / self.property,
        )


@frozen(eq=True)
class Row:
    """If `is_kept`, the outcome is one that an earlier batch stored."""

    task: Task
    outcome: Result | InputError
    is_kept: bool = False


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
        saved = _open_saved(reachable_set) if reachable_set else None
        if saved:
            tasks = [replace(task, method=saved.method_for(task.method)) for task in tasks]
    except InputError as error:
        for index, task in enumerate(tasks):
            if on_row:
                on_row(index, Row(task, error))
            yield Row(task, error)
        return
    shares = share_walks or saved is not None
    is_long = len(tasks) >= _LONG_LIST and resources.processes > 1
    if delegates := is_long and not (shares or resources.client):
        # The workers will be needed anyway, so they may as well help with the first task.
        resources = replace(resources, serial_seconds=0)
    instances = dict(enumerate(_instances(tasks, resources, saved, delegates=delegates)))
    groups = _groups(tasks, instances, has_saved_set=saved is not None) if shares else {}
    indices: dict[Job, int] = {}

    def report(group: list[int], progress: Progress) -> None:
        if on_progress:
            for index in group:
                on_progress(tasks[index], progress)

    def jobs() -> Iterator[Job]:
        for index, task in enumerate(tasks):
            group, instance = groups.get(index, [index]), instances[index]
            if (saved or len(group) > 1) and (query := instance.query()):
                options = _options_for(*query, task.options, saved)
                sets = saved.set_over if saved else reachable_sets(query[0], task.method, options)
                others = [instances[other] for other in group[1:]]
                job = instance.start_with(others, sets, options, partial(report, group))
            else:
                job = instance.start(whole_set=whole_sets, on_progress=partial(report, group))
            indices[job] = index
            yield job

    def job_after(ended: Job) -> Job | None:
        if job := instances[indices[ended]].job_after(ended):
            indices[job] = indices.pop(ended)
        return job

    waiting: dict[int, Row] = {}
    next_index = 0
    # A task that shares an earlier one's job has no result until that job has ended.
    with closing(run_jobs(jobs(), resources, in_order=shares, job_after=job_after)) as ended:
        for job in ended:
            index = indices.pop(job)
            waiting[index] = _row(tasks[index], instances.pop(index), saved)
            if on_row:
                on_row(index, waiting[index])
            while next_index in waiting:
                yield waiting.pop(next_index)
                next_index += 1


def _open_saved(path: Path) -> "SavedReachableSets":
    from starverify.analysis.saved_sets import SavedReachableSets
    from starverify.formats.sets.saved_sets import SavedSet

    return SavedReachableSets(SavedSet.open(path))


def _instances(
    tasks: Sequence[Task],
    resources: Resources,
    saved: "SavedReachableSets | None",
    *,
    delegates: bool,
) -> Iterator[Instance]:
    """They share one reader, so that a file is not read again for the next task."""
    reader = QueryReader.for_verdicts(SmallNetworkCache().read)
    if saved:
        from starverify.formats.fingerprints import fingerprint

        fingerprint_of = cache(fingerprint)
    delegation = None
    if delegates:
        from starverify.analysis.batch.delegation import DelegatedInstance, Delegation

        delegation = Delegation(len(tasks), resources)

    def read(task: Task) -> tuple[Network, Property]:
        options = task.options
        read_pair = partial(reader.read, allow_vacuous=options.allow_vacuous, **options.reading)
        network, unsafe = read_pair(*task.sources())
        if saved and not task.given:
            saved.check_network(fingerprint_of(task.folder / task.network, network), task.network)
            saved.check_property(unsafe, task.property)
        return network, unsafe

    for index, task in enumerate(tasks):
        name, budget = str(task.folder / task.network), ResourceBudget(task.timeout, resources)
        settings = Settings(name, partial(read, task), task.method, task.options, budget)
        if task.names_a_loop():
            from starverify.analysis.loop.listed import ListedLoop

            yield ListedLoop(Path(name), task.method, task.options, budget)
        elif task.proof:
            from starverify.analysis.proofs import ProvedInstance

            yield ProvedInstance(settings, task.sources, task.proof)
        # The first is read here, so that forked workers share the libraries that it imports.
        elif delegation and index > 0 and (group := delegation.group_for(task.sources)):
            yield DelegatedInstance(settings, task.sources, group)
        else:
            yield Instance(settings)


def _groups(
    tasks: Sequence[Task], instances: Mapping[int, Instance], *, has_saved_set: bool
) -> dict[int, list[int]]:
    """The indices of the tasks that can share a reachable set, under the first of them."""
    groups: dict[Hashable, list[int]] = {}
    for index, task in enumerate(tasks):
        if (has_saved_set or task.method is Method.EXACT) and (query := instances[index].query()):
            from starverify.methods.exact import first_smooth

            network, unsafe = query
            regions = None if has_saved_set else frozenset(case.region for case in unsafe.cases)
            # Only a task that runs alone has equal inputs merged and final activations removed.
            if regions is None or not (
                any(each.balls or EqualInputs(each) for each in regions)
                or first_smooth(network.graph)
            ):
                key = network, regions, _options_for(*query, task.options), task.timeout
                groups.setdefault(key, []).append(index)
    return {group[0]: group for group in groups.values()}


def _options_for(
    network: Network, unsafe: Property, asked: Options, saved: "SavedReachableSets | None" = None
) -> Options:
    """With the arithmetic that can be proved. A set over the real numbers says nothing of runs."""
    is_real = saved is not None and saved.arithmetic == "real"
    arithmetic = "real" if is_real else arithmetic_of(network, unsafe, asked.arithmetic)
    return replace(asked, arithmetic=arithmetic)


def _row(task: Task, instance: Instance, saved: "SavedReachableSets | None") -> Row:
    try:
        result = instance.result()
    except InputError as error:
        return Row(task, error)
    if saved and saved.arithmetic == "real" != task.options.arithmetic:
        result = replace(result, warnings=(*result.warnings, _REAL_SET))
    return Row(task, result)
