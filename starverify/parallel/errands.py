"""Single calls that can be cut short however long they are, such as the reading of a large file."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from time import monotonic
from typing import Any, Generic, TypeVar

from starverify.errors import OutOfMemoryError, OutOfTimeError
from starverify.parallel.job import Ending, Job
from starverify.parallel.work import Budget, Executor

Value = TypeVar("Value")

# Other work waits no longer than this for the coordinator.
_SECONDS_BETWEEN_YIELDS = 0.002


class Errands(Generic[Value]):
    """Calls one function in a process of this machine. What it keeps serves its later calls."""

    def __init__(self, function: Callable[..., Value], max_memory: int | None) -> None:
        self._search = _Calls(function)
        self._max_memory = max_memory
        self._pool: Executor | None = None

    def call(self, arguments: tuple[Any, ...], seconds: float) -> Generator[None, None, Value]:
        """Yields until the value is in, so that the caller can do other work. Raises LimitError."""
        from starverify.parallel.pool import Pool

        self._pool = pool = self._pool or Pool(1, self._max_memory)
        values: list[Value] = []

        def keep(index: int, value: Value) -> bool:
            values.append(value)
            return False

        self._search.arguments = arguments
        job = Job([self._search], keep, seconds)
        start = monotonic()
        while job.ending is None:
            if job.has_nodes():
                pool.submit(job.next_slice(pool.workers))
            for work, answer in pool.collect(_SECONDS_BETWEEN_YIELDS):
                job.receive(work, answer)
            job.seconds = monotonic() - start
            job.check_clock()
            yield
        if job.ending is not Ending.EXHAUSTED:
            self.close()
            raise OutOfMemoryError if job.ending is Ending.MEMORY else OutOfTimeError
        return values[0]

    def close(self) -> None:
        if self._pool:
            self._pool.close()


@dataclass(eq=False)
class _Calls:
    """As a search, whose one node is the arguments of the present call."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()

    def roots(self) -> list[tuple[Any, ...]]:
        return [self.arguments]

    def advance(self, nodes: list[tuple[Any, ...]], budget: Budget) -> tuple[Any, list[Any]]:
        return self.function(*nodes[0]), []
