"""Keep the workers busy with a stream of jobs."""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from time import monotonic

from starverify.errors import LimitError
from starverify.parallel.in_process import InProcess
from starverify.parallel.job import Job
from starverify.parallel.resources import Resources
from starverify.parallel.watch import watched
from starverify.parallel.work import Answer, Executor, GivenBack, Slice

# In a larger job, one matrix product could delay a deadline or Ctrl-C, so it goes to a worker.
_MOST_BYTES_IN_PROCESS = 16_000_000
_LONGEST_WAIT = 0.5
_BRIEF_SECONDS = 0.05
# While the next job's files are read, the workers finish their slices and then stand idle.
_LONGEST_CHARGE_FOR_READING = 0.1


def run_jobs(
    jobs: Iterable[Job],
    resources: Resources | int,
    *,
    in_order: bool = True,
    job_after: Callable[[Job], Job | None] = lambda ended: None,
) -> Generator[Job, None, None]:
    """Yield each job once it has ended. An integer `resources` is a number of processes.

    The oldest job gets every worker that it has nodes for, and the rest start on later jobs. So a
    hard job has all the cores and easy ones run side by side. A job's clock stands still while it
    waits for a worker. If `job_after` gives another for one that has ended, that takes its place.
    """
    scheduler = _Scheduler(jobs, Resources(resources) if isinstance(resources, int) else resources)
    try:
        while scheduler.has_jobs():
            scheduler.deal()
            scheduler.take_answers()
            yield from scheduler.ended(in_order, job_after)
    finally:
        scheduler.executor.close()


def run_briefly(job: Job, max_memory: int | None) -> None:
    """Work on a job in this process for a moment. If it does not end, `run_jobs` can go on."""
    if job.has_nodes() and not _is_large(job):
        executor = InProcess(max_memory)
        while job.has_nodes() and job.seconds < _BRIEF_SECONDS:
            before = monotonic()
            executor.submit(job.next_slice(executor.workers, is_alone=False))
            [(work, answer)] = executor.collect(job.seconds_left)
            _hand_over(job, work, answer, monotonic() - before, max_memory)
            job.seconds += monotonic() - before
            job.check_clock()
    if job.ending:
        job.drop_nodes()


class _Scheduler:
    def __init__(self, jobs: Iterable[Job], resources: Resources) -> None:
        self.executor: Executor = InProcess(resources.max_memory)
        self._resources = resources
        self._processes = resources.processes
        self._upcoming: Iterator[Job] | None = iter(jobs)
        self._admitted: deque[Job] = deque()
        self._count = 0
        self._worked = 0.0

    def has_jobs(self) -> bool:
        return bool(self._admitted) or self._upcoming is not None

    def deal(self) -> None:
        """Give each free worker a slice of the oldest job that has one."""
        while self.executor.has_room() and all(job.seconds_left > 0 for job in self._running()):
            before = monotonic()
            if job := next((job for job in self._admitted if job.has_nodes()), None):
                if isinstance(self.executor, InProcess) and self._needs_workers(job):
                    self.executor = self._start_workers()
                executor, is_alone = self.executor, self._count == 1
                executor.submit(job.next_slice(executor.workers, executor.pace, is_alone=is_alone))
                seconds = monotonic() - before
            elif not self._has_result() and self._admit():
                seconds = min(monotonic() - before, _LONGEST_CHARGE_FOR_READING)
            else:
                break
            for job in self._running():
                job.seconds += seconds

    def take_answers(self) -> None:
        """Wait for some answers, and hand them to their jobs."""
        if self._has_result() or not self.has_jobs():
            return
        before, jobs = monotonic(), self._running()
        patience = min([_LONGEST_WAIT, *(job.seconds_left for job in jobs)])
        for work, answer in self.executor.collect(patience):
            job = next(job for job in jobs if work in job.running)
            _hand_over(job, work, answer, monotonic() - before, self._resources.max_memory)
        seconds = monotonic() - before
        self._worked += seconds if jobs else 0
        for job in jobs:
            job.seconds += seconds
            job.check_clock()
            for work in list(job.running) if job.ending else ():
                self.executor.abandon(work)
                job.receive(work, GivenBack())

    def ended(self, in_order: bool, job_after: Callable[[Job], Job | None]) -> Iterator[Job]:
        for job in list(self._admitted):
            if job.ending:
                job.drop_nodes()
                if following := job_after(job):
                    self._admitted[self._admitted.index(job)] = following
                else:
                    self._admitted.remove(job)
                    yield job
                    continue
            if in_order:
                return

    def _needs_workers(self, job: Job) -> bool:
        can_spread = self._processes > 1 or self._resources.client is not None
        if can_spread and self._worked >= self._resources.serial_seconds:
            return True
        return job.needs_worker or (not job.seconds and _is_large(job))

    def _start_workers(self) -> Executor:
        if self._resources.client is not None:
            from starverify.parallel.cluster import Cluster

            return Cluster(self._resources.client, self._resources.jobs)
        from starverify.parallel.pool import Pool

        return Pool(self._processes, self._resources.max_memory)

    def _admit(self) -> bool:
        if job := next(self._upcoming or iter(()), None):
            self._admitted.append(job)
            self._count += 1
        else:
            self._upcoming = None
        return job is not None

    def _has_result(self) -> bool:
        return bool(self._admitted and self._admitted[0].ending)

    def _running(self) -> list[Job]:
        return [job for job in self._admitted if job.running]


def _hand_over(
    job: Job, work: Slice, answer: Answer, waited: float, max_memory: int | None
) -> None:
    """This can be slow, since it replays counterexamples."""
    try:
        watched(partial(job.receive, work, answer), job.seconds_left - waited, max_memory)
    except LimitError as error:
        job.interrupt(error)


def _is_large(job: Job) -> bool:
    """By the bytes of its pickle, found without copying its arrays."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(job.contents(), pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
    return len(rest) + sum(memoryview(array).nbytes for array in arrays) > _MOST_BYTES_IN_PROCESS
