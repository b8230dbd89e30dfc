"""Call a function in a worker process, where it can be killed."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from math import inf
from typing import Any, TypeVar

from starverify.errors import OutOfMemoryError
from starverify.frozen import frozen
from starverify.parallel.job import Ending, Job
from starverify.parallel.pool import Pool
from starverify.parallel.resources import Resources
from starverify.parallel.scheduler import run_jobs
from starverify.parallel.work import Budget

Value = TypeVar("Value")


def job_in_worker(function: Callable[[], Value], keep: Callable[[Value], None]) -> Job:
    """A job that gives the function's value to `keep`, unless memory runs out."""

    def on_findings(index: int, value: Value) -> bool:
        keep(value)
        return False

    return Job([_Call(function)], on_findings, needs_worker=True)


def call_in_worker(function: Callable[[], Value]) -> Value:
    """Raises OutOfMemoryError if the worker runs out of memory."""
    values: list[Value] = []
    job = job_in_worker(function, values.append)
    with closing(Pool(1)) as pool:
        while job.ending is None:
            if job.has_nodes():
                pool.submit(job.next_slice(pool.workers))
            for work, answer in pool.collect(inf):
                job.receive(work, answer)
    if job.ending is Ending.MEMORY:
        raise OutOfMemoryError
    return values[0]


def call_all(
    functions: Iterable[Callable[[], Value]], resources: Resources
) -> Generator[Value, None, None]:
    """Yield their values in order, while the workers share them. Raises OutOfMemoryError."""
    values: dict[int, Value] = {}

    def keep(number: int, index: int, value: Value) -> bool:
        values[number] = value
        return False

    jobs = (Job([_Call(each)], partial(keep, number)) for number, each in enumerate(functions))
    with closing(run_jobs(jobs, resources)) as ended:
        for number, job in enumerate(ended):
            if job.ending is Ending.MEMORY:
                raise OutOfMemoryError
            yield values.pop(number)


@frozen(eq=True)
class _Call:
    """A search with one node."""

    function: Callable[[], Any]

    def roots(self) -> list[None]:
        return [None]

    def advance(self, nodes: list[None], budget: Budget) -> tuple[Any, list[None]]:
        return self.function(), []
