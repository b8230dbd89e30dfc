"""One piece of work as the scheduler sees it: its open nodes, its clock and how it ended."""

import signal
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from enum import Enum, auto
from math import inf
from typing import Any

from starverify.errors import InternalError, LimitError, OutOfMemoryError
from starverify.parallel.work import (
    Advanced,
    Answer,
    Gathered,
    Lost,
    OutOfMemory,
    Piece,
    Search,
    Slice,
)

# Short slices spread a new job over the workers, and long ones save messages. In a stream of jobs
# the other workers have their own, and an easy job is best left to one.
_SHORTEST_SLICE, _LONGEST_SLICE = 0.003, 0.05
_MOST_NODES = 64
# A node that has been lost more often than this is taken to be the cause.
_MOST_LOSSES = 3
# A search's caches can be as large as its network, so only this many searches keep theirs.
_MOST_ACTIVE_SEARCHES = 256


class Ending(Enum):
    EXHAUSTED = auto()
    STOPPED = auto()
    TIMEOUT = auto()
    MEMORY = auto()

    @staticmethod
    def of(error: LimitError) -> "Ending":
        return Ending.MEMORY if isinstance(error, OutOfMemoryError) else Ending.TIMEOUT


class Job:
    """Searches that run round-robin under one clock, as do the queues within each.

    `on_findings` gets the index of a search and what it found, and returns True to stop the job.
    When every node has been answered, `next_stage` may add searches, which take the next indices.
    The job is EXHAUSTED only if it adds none. If the job ends in another way, `bound` is the least
    bound of its unanswered nodes. With `needs_worker`, no slice runs in the main process.
    """

    def __init__(
        self,
        searches: Sequence[Search],
        on_findings: Callable[[int, Any], bool],
        timeout: float | None = None,
        next_stage: Callable[[], Sequence[Search]] = tuple,
        *,
        needs_worker: bool = False,
    ) -> None:
        self.needs_worker = needs_worker
        self.seconds = 0.0
        self.bound = -inf
        self.running: dict[Slice, int] = {}
        self.ending = None if searches else Ending.EXHAUSTED
        self._searches: list[Search] = []
        # Slices run on copies of the searches, so that dropping a copy frees its caches.
        self._active: dict[int, Search] = {}
        self._unanswered_nodes: Counter[int] = Counter()
        self._on_findings, self._next_stage = on_findings, next_stage
        self.timeout = inf if timeout is None else timeout
        self._stacks: defaultdict[tuple[int, int], list[Any]] = defaultdict(list)
        self._turns: deque[tuple[int, int]] = deque()
        self._pieces: dict[tuple[int, Hashable], list[Any]] = {}
        self._lost_nodes: list[Any] = []
        self._has_every_node = True
        self._add(searches)

    @classmethod
    def nothing(cls) -> "Job":
        """A job that has already ended, to hold a place in a stream."""
        return cls([], lambda index, findings: True)

    @classmethod
    def on_hold(cls) -> "Job":
        """A job that holds a place in a stream until it is released."""
        job = cls.nothing()
        job.ending = None
        return job

    def release(self) -> None:
        assert not self._searches
        self.ending = Ending.EXHAUSTED

    @property
    def seconds_left(self) -> float:
        return self.timeout - self.seconds

    def has_nodes(self) -> bool:
        return self.ending is None and bool(self._turns)

    def contents(self) -> object:
        """All that the workers would have to be sent."""
        return self._searches, self._stacks

    def next_slice(self, workers: int, pace: float = 1.0, *, is_alone: bool = True) -> Slice:
        """One worker's share of the newest nodes. Striding mixes large subtrees with small."""
        index, queue = self._turns.popleft()
        stack = self._stacks[index, queue]
        dealt = slice(-1, -1 - _MOST_NODES * workers, -workers)
        nodes = stack[dealt][::-1]
        del stack[dealt]
        if stack:
            self._turns.append((index, queue))
        seconds = _LONGEST_SLICE * pace
        if is_alone:
            seconds = min(max(self.seconds / 2, _SHORTEST_SLICE * pace), seconds)
        if index not in self._active:
            self._active[index] = copy(self._searches[index])
        work = Slice(self._active[index], nodes, seconds, self.seconds_left)
        self.running[work] = index
        return work

    def receive(self, work: Slice, answer: Answer) -> None:
        index = self.running.pop(work)
        self._unanswered_nodes[index] -= len(work.nodes)
        if self.ending is not None:
            self._put_back(index, work.nodes)
            return
        self._put_back(index, answer.nodes if isinstance(answer, Advanced) else work.nodes)
        if not self._unanswered_nodes[index] or len(self._active) > _MOST_ACTIVE_SEARCHES:
            self._active.pop(index, None)
        match answer:
            case OutOfMemory():
                self.ending = Ending.MEMORY
            case Lost():
                self._count_loss(work, answer)
            case Advanced() if self._on_findings(index, answer.findings):
                self.ending = Ending.STOPPED
            case Advanced() if not self._turns and not self.running:
                if self._pieces:
                    raise InternalError("a search has ended with pieces missing")
                self._add(self._next_stage())
                self.ending = None if self._turns else Ending.EXHAUSTED

    def interrupt(self, error: LimitError) -> None:
        """End a job whose `receive` was cut short, which may have dropped some of the answer."""
        self.ending, self._has_every_node = Ending.of(error), False

    def check_clock(self) -> None:
        if self.ending is None and self.seconds_left <= 0:
            self.ending = Ending.TIMEOUT

    def drop_nodes(self) -> None:
        """Free what an ended job had left to do, since its memory counts against the next job."""
        if self._has_every_node:
            nodes = (node for stack in self._stacks.values() for node in stack)
            self.bound = min((getattr(node, "bound", -inf) for node in nodes), default=-inf)
        self._stacks.clear()
        self._pieces.clear()
        self._active.clear()
        self._lost_nodes.clear()
        # These refer to the job's owner, and the cycle would keep both until a garbage collection.
        del self._on_findings, self._next_stage

    def _add(self, searches: Sequence[Search]) -> None:
        for search in searches:
            self._put_back(len(self._searches), search.roots())
            self._searches.append(search)

    def _put_back(self, index: int, nodes: list[Any]) -> None:
        for node in nodes:
            if isinstance(node, Piece):
                values = self._pieces.setdefault((index, node.key), [])
                values.append(node.value)
                if len(values) < node.total:
                    continue
                node = Gathered(self._pieces.pop((index, node.key)))
            self._unanswered_nodes[index] += 1
            place = index, getattr(node, "queue", 0)
            if not self._stacks[place]:
                self._turns.append(place)
            self._stacks[place].append(node)

    def _count_loss(self, work: Slice, loss: Lost) -> None:
        self._lost_nodes += work.nodes
        if max(Counter(map(id, self._lost_nodes)).values()) <= _MOST_LOSSES:
            return
        if loss.exit_code != -signal.SIGKILL:
            raise InternalError(f"workers keep dying, the last with exit code {loss.exit_code}")
        # This is how the system ends a process when memory runs out.
        self.ending = Ending.MEMORY
