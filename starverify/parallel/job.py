"""The coordinator's account of one piece of work: its nodes, its clock and how it ended."""

import signal
from collections import deque
from collections.abc import Callable, Sequence
from enum import Enum, auto
from math import inf
from typing import Any

from starverify.errors import InternalError
from starverify.parallel.work import Answer, Lost, OutOfMemory, Search, Slice

# Short slices spread a young job over the workers, and long ones save messages.
_SHORTEST_SLICE, _LONGEST_SLICE = 0.003, 0.05
_MOST_NODES = 64
_MOST_LOSSES = 3


class Ending(Enum):
    EXHAUSTED = auto()
    STOPPED = auto()
    TIMEOUT = auto()
    MEMORY = auto()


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
        self._timeout = inf if timeout is None else timeout
        self._stacks = [search.roots() for search in searches]
        self._turns = deque(range(len(searches)))
        self._losses = 0

    @classmethod
    def nothing(cls) -> "Job":
        """A job that has already ended, to hold a place in a stream."""
        return cls([], lambda index, findings: True)

    @property
    def seconds_left(self) -> float:
        return self._timeout - self.seconds

    def has_nodes(self) -> bool:
        return self.ending is None and bool(self._turns)

    def next_slice(self, workers: int) -> Slice:
        """Deal one worker its share of the newest nodes, the large ones and the small."""
        index = self._turns.popleft()
        stack = self._stacks[index]
        dealt = slice(-1, -1 - _MOST_NODES * workers, -workers)
        nodes = stack[dealt][::-1]
        del stack[dealt]
        if stack:
            self._turns.append(index)
        seconds = min(max(self.seconds / 2, _SHORTEST_SLICE), _LONGEST_SLICE)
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
        elif self._on_findings(index, answer.findings):
            self.ending = Ending.STOPPED
        else:
            self._put_back(index, answer.nodes)
            if not self._turns and not self.running:
                self.ending = Ending.EXHAUSTED

    def check_clock(self) -> None:
        if self.ending is None and self.seconds_left <= 0:
            self.ending = Ending.TIMEOUT

    def _put_back(self, index: int, nodes: list[Any]) -> None:
        if nodes and not self._stacks[index]:
            self._turns.append(index)
        self._stacks[index] += nodes

    def _retry(self, index: int, work: Slice, loss: Lost) -> None:
        self._losses += 1
        if self._losses <= _MOST_LOSSES:
            self._put_back(index, work.nodes)
        elif loss.exit_code == -signal.SIGKILL:
            # This is how the system ends a process when memory runs out.
            self.ending = Ending.MEMORY
        else:
            raise InternalError(f"workers keep dying, the last with exit code {loss.exit_code}")
