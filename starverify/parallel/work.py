"""The unit of work that searches and executors agree on."""

from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple, Protocol, TypeAlias


class Budget(NamedTuple):
    """Times of `time.monotonic`. Work should pause at `until`, and is useless after `deadline`."""

    until: float
    deadline: float


class Search(Protocol):
    """A tree of picklable nodes. A search is picklable too, and keeps no results of its own."""

    def roots(self) -> list[Any]: ...

    def advance(self, nodes: list[Any], budget: Budget) -> tuple[Any, list[Any]]:
        """Work depth first from the last node. Returns the findings and the unfinished nodes."""


@dataclass(frozen=True, eq=False)
class Slice:
    """Some nodes of one search, to be advanced for `seconds` and at the very most for `limit`."""

    search: Search
    nodes: list[Any]
    seconds: float
    limit: float


class Advanced(NamedTuple):
    findings: Any
    nodes: list[Any]


class OutOfMemory(NamedTuple):
    """The slice needs more memory than there is."""


class Lost(NamedTuple):
    """The worker died, and the slice has to be run again."""

    exit_code: int | None


Answer: TypeAlias = Advanced | OutOfMemory | Lost


class Executor(Protocol):
    @property
    def workers(self) -> int: ...

    def has_room(self) -> bool: ...

    def submit(self, work: Slice) -> None: ...

    def collect(self, timeout: float) -> list[tuple[Slice, Answer]]:
        """The answers that are in, after waiting up to `timeout` for the first."""

    def abandon(self, work: Slice) -> None:
        """Give up a submitted slice. Its answer is never collected."""

    def close(self) -> None: ...


def perform(work: Slice) -> Answer:
    now = monotonic()
    budget = Budget(now + min(work.seconds, work.limit), now + work.limit)
    try:
        return Advanced(*work.search.advance(list(work.nodes), budget))
    except MemoryError:
        return OutOfMemory()


class InProcess:
    """The executor that works in the caller's own process, when it is asked for answers."""

    workers = 1

    def __init__(self) -> None:
        self._work: Slice | None = None

    def has_room(self) -> bool:
        return self._work is None

    def submit(self, work: Slice) -> None:
        self._work = work

    def collect(self, timeout: float) -> list[tuple[Slice, Answer]]:
        work, self._work = self._work, None
        return [] if work is None else [(work, perform(work))]

    def abandon(self, work: Slice) -> None:
        self._work = None

    def close(self) -> None:
        self._work = None
