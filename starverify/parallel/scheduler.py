"""Keep the workers busy with a stream of jobs."""

import os
from collections import deque
from collections.abc import Generator, Iterable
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
    upcoming = iter(jobs)
    admitted: deque[Job] = deque()
    executor: Executor = InProcess()
    worked = 0.0
    try:
        while True:
            if executor.workers < workers and worked > _SECONDS_BEFORE_POOL and executor.has_room():
                from starverify.parallel.pool import Pool

                executor = Pool(workers)
            before = monotonic()
            ongoing = [job for job in admitted if job.running]
            while executor.has_room():
                job = next((job for job in admitted if job.has_nodes()), None)
                if job is not None:
                    executor.submit(job.next_slice(executor.workers))
                elif (admitted and admitted[0].ending) or not (job := next(upcoming, None)):
                    break
                else:
                    admitted.append(job)
            if not admitted:
                return
            for job in ongoing:
                job.seconds += monotonic() - before
            if not admitted[0].ending:
                worked += _take_answers(executor, [job for job in admitted if job.running])
            while admitted and admitted[0].ending:
                yield admitted.popleft()
    finally:
        executor.close()


def _take_answers(executor: Executor, jobs: list[Job]) -> float:
    """Wait for some answers and hand them to their jobs. Returns the time that this took."""
    before = monotonic()
    answers = executor.collect(min([_LONGEST_WAIT, *(job.seconds_left for job in jobs)]))
    for work, answer in answers:
        next(job for job in jobs if work in job.running).receive(work, answer)
    seconds = monotonic() - before
    for job in jobs:
        job.seconds += seconds
        job.check_clock()
        while job.ending and job.running:
            executor.abandon(job.running.popitem()[0])
    return seconds
