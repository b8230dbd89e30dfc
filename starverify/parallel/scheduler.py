"""Keep the workers busy with a stream of jobs."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from time import monotonic

from starverify.parallel.job import Job
from starverify.parallel.work import Executor, InProcess

# Work that ends sooner than this would gain less from a pool than it costs to start one.
_SECONDS_BEFORE_POOL = 0.03
_LONGEST_WAIT = 0.5


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_jobs(jobs: Iterable[Job], workers: int) -> Generator[Job, None, None]:
    """Yield each job once it has ended, in the order given.

    The oldest job gets every worker that it has nodes for, and the rest start on later jobs. So a
    hard job has all the cores and easy ones run side by side. A job's clock stands still while it
    waits for a worker.
    """
    scheduler = _Scheduler(jobs, workers)
    try:
        while scheduler.has_jobs():
            scheduler.start_pool_when_due()
            scheduler.deal()
            scheduler.take_answers()
            yield from scheduler.ended()
    finally:
        scheduler.executor.close()


class _Scheduler:
    def __init__(self, jobs: Iterable[Job], workers: int) -> None:
        self.executor: Executor = InProcess()
        self._workers = workers
        self._upcoming: Iterator[Job] | None = iter(jobs)
        self._admitted: deque[Job] = deque()
        self._worked = 0.0

    def has_jobs(self) -> bool:
        return bool(self._admitted) or self._upcoming is not None

    def start_pool_when_due(self) -> None:
        is_due = self.executor.workers < self._workers and self._worked > _SECONDS_BEFORE_POOL
        if is_due and self.executor.has_room():
            from starverify.parallel.pool import Pool

            self.executor = Pool(self._workers)

    def deal(self) -> None:
        """Give each free worker a slice of the oldest job that has one."""
        before, ongoing = monotonic(), self._running()
        while self.executor.has_room():
            if job := next((job for job in self._admitted if job.has_nodes()), None):
                self.executor.submit(job.next_slice(self.executor.workers))
            elif self._has_result() or not self._admit():
                break
        for job in ongoing:
            job.seconds += monotonic() - before

    def take_answers(self) -> None:
        """Wait for some answers, and hand them to their jobs."""
        if self._has_result() or not self.has_jobs():
            return
        before, jobs = monotonic(), self._running()
        patience = min([_LONGEST_WAIT, *(job.seconds_left for job in jobs)])
        for work, answer in self.executor.collect(patience):
            next(job for job in jobs if work in job.running).receive(work, answer)
        seconds = monotonic() - before
        self._worked += seconds
        for job in jobs:
            job.seconds += seconds
            job.check_clock()
            while job.ending and job.running:
                self.executor.abandon(job.running.popitem()[0])

    def ended(self) -> Iterator[Job]:
        while self._has_result():
            yield self._admitted.popleft()

    def _admit(self) -> bool:
        if job := next(self._upcoming or iter(()), None):
            self._admitted.append(job)
        else:
            self._upcoming = None
        return job is not None

    def _has_result(self) -> bool:
        return bool(self._admitted and self._admitted[0].ending)

    def _running(self) -> list[Job]:
        return [job for job in self._admitted if job.running]
