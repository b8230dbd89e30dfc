"""The coordinator's account of one piece of work: its nodes, its clock and how it ended."""

import signal
from collections import Counter, deque
from collections.abc import Callable, Sequence
from enum import Enum, auto
from math import inf
from typing import Any

from starverify.errors import InternalError, LimitError, OutOfMemoryError
from starverify.parallel.work import Answer, GivenBack, Lost, OutOfMemory, Search, Slice

# Short slices spread a young job over the workers, and long ones save messages.
_SHORTEST_SLICE, _LONGEST_SLICE = 0.003, 0.05
_MOST_NODES = 64
# A node that has been lost more often than this is taken to be the cause.
_MOST_LOSSES = 3


class Ending(Enum):
    EXHAUSTED = auto()
    STOPPED = auto()
    TIMEOUT = auto()
    MEMORY = auto()

    @staticmethod
    def of(error: LimitError) -> "Ending":
        return Ending.MEMORY if isinstance(error, OutOfMemoryError) else Ending.TIMEOUT


class Job:
    """Searches that take turns under one clock.

    `on_findings` gets the index of a search and what it found, and returns True to stop the job.
    A job is EXHAUSTED only when every node of every search has been answered.
    """

    def __init__(
        self,
        searches: Sequence[Search],
        on_findings: Callable[[int, Any], bool],
        timeout: float | None = None,
    ) -> None:
        self.seconds = 0.0
        self.running: dict[Slice, int] = {}
        self.ending = None if searches else Ending.EXHAUSTED
        self._searches = searches
        self._on_findings = on_findings
        self.timeout = inf if timeout is None else timeout
        self._stacks = [search.roots() for search in searches]
        self._turns = deque(range(len(searches)))
        self._lost_nodes: list[Any] = []

    @classmethod
    def nothing(cls) -> "Job":
        """A job that has already ended, to hold a place in a stream."""
        return cls([], lambda index, findings: True)

    @property
    def seconds_left(self) -> float:
        return self.timeout - self.seconds

    def has_nodes(self) -> bool:
        return self.ending is None and bool(self._turns)

    def contents(self) -> object:
        """All that the workers would have to be sent."""
        return self._searches, self._stacks

    def next_slice(self, workers: int, pace: float = 1.0) -> Slice:
        """Deal one worker its share of the newest nodes, the large ones and the small."""
        index = self._turns.popleft()
        stack = self._stacks[index]
        dealt = slice(-1, -1 - _MOST_NODES * workers, -workers)
        nodes = stack[dealt][::-1]
        del stack[dealt]
        if stack:
            self._turns.append(index)
        seconds = min(max(self.seconds / 2, _SHORTEST_SLICE * pace), _LONGEST_SLICE * pace)
        work = Slice(self._searches[index], nodes, seconds, self.seconds_left)
        self.running[work] = index
        return work

    def receive(self, work: Slice, answer: Answer) -> None:
        index = self.running.pop(work)
        if self.ending is not None:
            return
        if isinstance(answer, OutOfMemory):
            self.ending = Ending.MEMORY
        elif isinstance(answer, Lost):
            self._retry(index, work, answer)
        elif isinstance(answer, GivenBack):
            self._put_back(index, work.nodes)
        elif self._on_findings(index, answer.findings):
            self.ending = Ending.STOPPED
        else:
            self._put_back(index, answer.nodes)
            if not self._turns and not self.running:
                self.ending = Ending.EXHAUSTED

    def check_clock(self) -> None:
        if self.ending is None and self.seconds_left <= 0:
            self.ending = Ending.TIMEOUT

    def drop_nodes(self) -> None:
        """Free what an ended job had left to do, since its memory counts against the next job."""
        self._stacks, self._lost_nodes = [], []

    def _put_back(self, index: int, nodes: list[Any]) -> None:
        if nodes and not self._stacks[index]:
            self._turns.append(index)
        self._stacks[index] += nodes

    def _retry(self, index: int, work: Slice, loss: Lost) -> None:
        self._lost_nodes += work.nodes
        if max(Counter(map(id, self._lost_nodes)).values()) <= _MOST_LOSSES:
            self._put_back(index, work.nodes)
        elif loss.exit_code == -signal.SIGKILL:
            # This is how the system ends a process when memory runs out.
            self.ending = Ending.MEMORY
        else:
            raise InternalError(f"workers keep dying, the last with exit code {loss.exit_code}")
