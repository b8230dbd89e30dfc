"""An executor on worker processes, each with a pipe of its own.

`multiprocess.Pool` loses the task of a killed worker and can then hang. Here the main process
keeps each slice until it is answered, and waits on the workers' sentinels as well as their pipes.
"""

from math import inf
from time import monotonic

import multiprocess
from multiprocess.connection import wait

from starverify.errors import InternalError
from starverify.parallel.memory import (
    SECONDS_BEFORE_CHECKS,
    SECONDS_BETWEEN_CHECKS,
    bytes_held,
    share_in_use,
)
from starverify.parallel.work import Answer, GivenBack, OutOfMemory, Slice
from starverify.parallel.worker import Worker

# An abandoned slice gets this long to end, since that is cheaper than a new process.
_GRACE_SECONDS = 0.1
# A pool that has shrunk to save memory grows again below this share of the limit.
_REGROW_SHARE = 0.5


class Pool:
    """Starts each process when it is first needed, by the start method of `multiprocess`."""

    pace = 1.0

    def __init__(self, workers: int, max_memory: int | None = None) -> None:
        self.workers = self._most_workers = workers
        self._max_memory = max_memory
        self._next_check = monotonic() + SECONDS_BEFORE_CHECKS
        self._started: list[Worker] = []
        self._answers: list[tuple[Slice, Answer]] = []

    def has_room(self) -> bool:
        return len(self._busy()) < self.workers

    def submit(self, work: Slice) -> None:
        idle = [worker for worker in self._started if worker.work is None]
        try:
            if not idle:
                idle = [Worker(multiprocess.get_context())]
                self._started += idle
            max(idle, key=lambda worker: id(work.search) in worker.searches).begin(work)
        except MemoryError:
            self._answers.append((work, OutOfMemory()))
        except TimeoutError:
            self._answers.append((work, GivenBack()))
        except OSError as error:
            # The system allows no more processes or pipes.
            if not self._started:
                raise InternalError(f"no worker can be started: {error.strerror}") from error
            self.workers = self._most_workers = len(self._started)
            self._answers.append((work, GivenBack()))
        self._drop_killed()

    def collect(self, timeout: float) -> list[tuple[Slice, Answer]]:
        busy = self._busy()
        due = min([self._next_check, *(worker.kill_at for worker in busy)])
        ends = [end for worker in busy for end in (worker.pipe, worker.process.sentinel)]
        ready = wait(ends, 0 if self._answers else max(min(timeout, due - monotonic()), 0))
        for worker in busy:
            if worker.pipe in ready or worker.process.sentinel in ready:
                self._report(worker.work, worker.kill_at, worker.finish())
            elif monotonic() > worker.kill_at:
                worker.kill()
        self._drop_killed()
        if monotonic() > self._next_check:
            self._fit_into_memory()
            self._next_check = monotonic() + SECONDS_BETWEEN_CHECKS
        answers, self._answers = self._answers, []
        return answers

    def abandon(self, work: Slice) -> None:
        for worker in self._started:
            if worker.work is work:
                worker.kill_at = monotonic() + _GRACE_SECONDS

    def close(self) -> None:
        self._drop_killed()
        started, self._started = self._started, []
        # They all die side by side before the first is waited for.
        for worker in started:
            worker.process.kill()
        for worker in started:
            worker.kill()

    def _fit_into_memory(self) -> None:
        """Kill the workers that lose least work. Only a slice that does not fit alone fails."""
        share = share_in_use(self._max_memory)
        if share < _REGROW_SHARE:
            self.workers = min(self.workers + 1, self._most_workers)
        while share > 1 and self._started:
            worker = min(self._started, key=_cost_of_killing)
            self._started.remove(worker)
            self.workers = max(len(self._started), 1)
            self._report(
                worker.work, worker.kill_at, GivenBack() if self._started else OutOfMemory()
            )
            worker.kill()
            share = share_in_use(self._max_memory)

    def _report(self, work: Slice | None, kill_at: float, answer: Answer) -> None:
        if work and kill_at == inf:
            self._answers.append((work, answer))

    def _drop_killed(self) -> None:
        self._started = [worker for worker in self._started if not worker.is_killed()]

    def _busy(self) -> list[Worker]:
        return [worker for worker in self._started if worker.work is not None]


def _cost_of_killing(worker: Worker) -> tuple[bool, int]:
    return worker.work is not None and worker.kill_at == inf, bytes_held(worker.process.pid)
