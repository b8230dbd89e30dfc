"""Verify instances that are named by their files."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.onnx import read_onnx
from starverify.formats.vnnlib import read_vnnlib
from starverify.model.network import Network
from starverify.model.property import Property
from starverify.parallel.job import Job
from starverify.parallel.scheduler import run_jobs, usable_cores
from starverify.search.result import Method, Progress, Result
from starverify.search.verification import Verification


@dataclass(frozen=True)
class Task:
    """One network, one property and one method. The names are as the user gave them."""

    network: str
    property: str
    method: Method
    timeout: float | None = None
    folder: Path = Path()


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
    """Yield a row for each task, in order. A file that cannot be read spoils only its own rows.

    `jobs` defaults to the cores that the process may use. With `whole_sets`, a counterexample
    does not end the reachability analysis.
    """
    # Neighbouring tasks often share a file.
    network_at, property_at = lru_cache(2)(read_onnx), lru_cache(16)(read_vnnlib)
    started: deque[Verification | InputError] = deque()

    def start(task: Task) -> Job:
        network_path, property_path = task.folder / task.network, task.folder / task.property
        try:
            network, unsafe = network_at(network_path), property_at(property_path)
            _check_sizes(network, network_path, unsafe, property_path)
        except InputError as error:
            started.append(error)
            return Job.nothing()
        verification = Verification(
            network,
            unsafe,
            task.method,
            timeout=task.timeout,
            whole_set=whole_sets,
            on_progress=on_progress and partial(on_progress, task),
        )
        started.append(verification)
        return verification.job

    with closing(run_jobs(map(start, tasks), jobs or usable_cores())) as ended:
        for task, _ in zip(tasks, ended, strict=True):
            outcome = started.popleft()
            yield Row(task, outcome if isinstance(outcome, InputError) else outcome.result())


def _check_sizes(network: Network, network_path: Path, unsafe: Property, path: Path) -> None:
    for noun, declared, actual in (
        ("input", unsafe.input_size, network.input_size),
        ("output", unsafe.output_size, network.output_size),
    ):
        if declared != actual:
            count = f"{declared} {noun}" + "s" * (declared != 1)
            raise InputError.in_file(path, f"declares {count}, but {network_path} has {actual}")
