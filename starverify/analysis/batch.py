"""Verify instances that are named by their files."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.instances import locate_networks
from starverify.formats.queries import QueryReader
from starverify.parallel.job import Job
from starverify.parallel.scheduler import run_jobs, usable_cores
from starverify.search.result import DEFAULT_OPTIONS, Method, Options, Progress, Result
from starverify.search.verification import Verification


@dataclass(frozen=True)
class Task:
    """One network, one property and one method. The names are as the user gave them."""

    network: str
    property: str
    method: Method
    timeout: float | None = None
    folder: Path = Path()
    options: Options = DEFAULT_OPTIONS


@dataclass(frozen=True)
class Row:
    task: Task
    outcome: Result | InputError


def verify_all(
    tasks: Sequence[Task],
    *,
    jobs: int | None = None,
    whole_sets: bool = False,
    on_progress: Callable[[Task, Progress], None] | None = None,
) -> Generator[Row, None, None]:
    """Yield a row for each task, in order. A file that cannot be used spoils only its own rows.

    `jobs` defaults to the cores that the process may use. With `whole_sets`, a counterexample
    does not end the reachability analysis.
    """
    reader = QueryReader()
    started: deque[Verification | InputError] = deque()

    def start(task: Task) -> Job:
        try:
            files = locate_networks(task.network, task.folder)
            network, unsafe = reader.read(files, task.folder / task.property)
        except InputError as error:
            started.append(error)
            return Job.nothing()
        verification = Verification(
            network,
            unsafe,
            task.method,
            options=task.options,
            timeout=task.timeout,
            whole_set=whole_sets,
            on_progress=on_progress and partial(on_progress, task),
        )
        started.append(verification)
        return verification.job

    with closing(run_jobs(map(start, tasks), jobs or usable_cores())) as ended:
        for task, _ in zip(tasks, ended, strict=True):
            yield Row(task, _outcome(started.popleft()))


def _outcome(started: Verification | InputError) -> Result | InputError:
    try:
        return started if isinstance(started, InputError) else started.result()
    except InputError as error:
        return error
