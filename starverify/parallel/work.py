"""The unit of work that searches and executors agree on."""

import os
import traceback
from collections.abc import Callable, Hashable
from time import monotonic
from typing import Any, NamedTuple, Protocol, TypeAlias

from starverify.errors import InputError, InternalError, StarverifyError
from starverify.frozen import frozen
from starverify.parallel.resources import THREAD_VARIABLES

# A worker keeps this many searches, so that a slice need not bring its network along.
KEPT_SEARCHES = 4
# A slice works this many times as long as it took to set up, but for no more than these seconds.
_WORK_PER_SETUP, _LONGEST_AFTER_SETUP = 8, 0.4


class Budget(NamedTuple):
    """Times of `time.monotonic`. Work should pause at `until`, and is useless after `deadline`."""

    until: float
    deadline: float

    def after_setup(self, start: float, now: float) -> "Budget":
        """Where many searches take turns, each slice must fill its search's caches again."""
        worthwhile = now + min(_WORK_PER_SETUP * (now - start), _LONGEST_AFTER_SETUP)
        return Budget(max(self.until, min(worthwhile, self.deadline)), self.deadline)


class Search(Protocol):
    """A tree of picklable nodes. A search is picklable and copyable, and keeps only caches.

    A node may have a `queue`, and nodes in different queues take turns. It may have a `bound`.
    """

    def roots(self) -> list[Any]: ...

    def advance(self, nodes: list[Any], budget: Budget) -> tuple[Any, list[Any]]:
        """Work depth first from the last node. Returns the findings and the unfinished nodes."""


class Piece(NamedTuple):
    """A result that waits for others. When all `total` with one `key` have been returned as nodes,
    their values are dealt as one node, a `Gathered`."""

    key: Hashable
    total: int
    value: Any


class Gathered(NamedTuple):
    values: list[Any]


@frozen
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


class GivenBack(NamedTuple):
    """The executor stopped the slice, through no fault of its nodes."""


Answer: TypeAlias = Advanced | OutOfMemory | Lost | GivenBack


class Executor(Protocol):
    @property
    def workers(self) -> int: ...

    @property
    def pace(self) -> float:
        """How many times longer than in a local pool a slice must be, to be worth its messages."""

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


def reply_with(answer_of: Callable[..., Answer], *arguments: Any) -> Answer | StarverifyError:
    """A worker's answer, or else its failure in a form that pickles. `answer_in` raises that."""
    try:
        return answer_of(*arguments)
    except MemoryError:
        return OutOfMemory()
    except InputError as error:
        return InputError(str(error))
    except Exception:
        return InternalError(f"a worker failed:\n{traceback.format_exc()}")


def answer_in(reply: Answer | StarverifyError) -> Answer:
    if isinstance(reply, StarverifyError):
        raise reply
    return reply


def use_one_thread() -> None:
    """Limit the numerical libraries that a worker has loaded, and those that it will load."""
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    threadpool_limits(1)
