import errno
import os
import time
from contextlib import closing
from functools import partial
from typing import NamedTuple

import multiprocess
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from starverify.errors import InputError, InternalError
from starverify.formats.networks import read_network
from starverify.parallel.calls import call_in_worker
from starverify.parallel.job import Ending, Job
from starverify.parallel.pool import Pool
from starverify.parallel.scheduler import run_jobs
from starverify.parallel.work import Advanced, Budget, Lost, Slice
from starverify.parallel.worker import Worker
from tests.parallel.searches import (
    COORDINATOR,
    BlasThreads,
    Cache,
    Caching,
    DieOnce,
    Leaves,
    crash,
    die,
    every_leaf_once,
    exhaust_memory,
    explore,
    fail,
    hang,
)


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_each_leaf_is_found_once_and_every_worker_helps(workers):
    ending, found = explore([Leaves(9)], workers)
    assert ending is Ending.EXHAUSTED
    assert every_leaf_once(found, 9)
    assert len({pid for *_, pid in found} - {COORDINATOR}) == (workers > 1) * workers


class Endless:
    """It has work for only one worker."""

    def roots(self):
        return [0]

    def advance(self, nodes, budget):
        time.sleep(0.01)
        return None, nodes


def test_a_job_can_be_yielded_before_an_earlier_one():
    slow, quick = Job([Endless()], lambda *_: False, timeout=0.3), Job.nothing()
    assert list(run_jobs([slow, quick], 2, in_order=False)) == [quick, slow]


def test_a_small_job_starts_no_pool():
    assert {pid for *_, pid in explore([Leaves(0)], 2)[1]} == {COORDINATOR}


def test_the_nodes_of_a_killed_worker_run_again(tmp_path):
    ending, found = explore([Leaves(8, DieOnce(tmp_path / "died"))], 2)
    assert (tmp_path / "died").exists()
    assert (ending, len(found), len({leaf for _, leaf, _ in found})) == (Ending.EXHAUSTED, 256, 256)


@pytest.mark.parametrize("fault", [die, exhaust_memory])
def test_running_out_of_memory_ends_the_job(fault):
    assert explore([Leaves(20, fault)], 2)[0] is Ending.MEMORY


@pytest.mark.parametrize(("fault", "message"), [(crash, "exit code 7"), (fail, "of the search")])
def test_a_failing_worker_is_an_internal_error(fault, message):
    with pytest.raises(InternalError, match=message):
        explore([Leaves(20, fault)], 2)
    assert not multiprocess.active_children()


@pytest.mark.parametrize(("workers", "fault"), [(1, None), (2, None), (2, hang)])
def test_a_timeout_ends_the_job(workers, fault):
    assert explore([Leaves(40, fault)], workers, timeout=0.2)[0] is Ending.TIMEOUT


def test_an_endless_search_does_not_starve_another():
    job = Job([Leaves(40), Leaves(1)], lambda index, leaves: index == 1, timeout=30)
    assert [job.ending for job in run_jobs([job], 1)] == [Ending.STOPPED]


def test_jobs_come_back_in_order_and_outlive_a_hung_one():
    def job(search, timeout=None):
        return Job([search], lambda index, leaves: False, timeout)

    jobs = [job(Leaves(7)), job(Leaves(9, hang), 0.1), Job.nothing(), job(Leaves(7))]
    assert list(run_jobs(jobs, 2)) == jobs
    assert [job.ending.name for job in jobs] == ["EXHAUSTED", "TIMEOUT", "EXHAUSTED", "EXHAUSTED"]


def test_the_stream_goes_on_while_every_worker_holds_an_abandoned_slice():
    jobs = [Job([Leaves(9, hang)], lambda index, leaves: False, 0.2), Job.nothing()]
    assert list(run_jobs(jobs, 2)) == jobs


def test_a_large_search_never_works_in_the_coordinator():
    ((*_, pid),) = explore([Leaves(0, ballast=np.zeros(3_000_000))], 1)[1]
    assert pid != COORDINATOR


def test_a_timeout_ends_a_slice_in_the_coordinator():
    assert explore([Leaves(1, hang, coordinator=0)], 1, timeout=0.1)[0] is Ending.TIMEOUT


def test_findings_that_were_not_taken_in_leave_the_job_unfinished():
    job = Job([Leaves(0)], lambda index, leaves: hang(), timeout=0.1)
    assert [job.ending for job in run_jobs([job], 1)] == [Ending.TIMEOUT]


def test_a_job_does_not_pay_for_the_slow_reading_of_the_next(monkeypatch):
    clock = [0]
    monkeypatch.setattr("starverify.parallel.scheduler.monotonic", lambda: clock[0])

    def stream():
        yield Job([Leaves(6, ballast=np.zeros(3_000_000))], lambda index, leaves: False, 60)
        clock[0] += 600
        yield Job.nothing()

    assert [job.ending for job in run_jobs(stream(), 2)] == [Ending.EXHAUSTED] * 2


def test_a_worker_that_takes_no_message_holds_up_no_timeout():
    class HangsWhenUnpickled:
        def __reduce__(self):
            return hang, ()

    ballast = HangsWhenUnpickled(), np.zeros(3_000_000)
    assert explore([Leaves(0, ballast=ballast)], 1, timeout=0.05)[0] is Ending.TIMEOUT


@pytest.mark.parametrize(("searches", "slices", "most"), [(1000, 1, 1), (1000, 3, 300), (5, 9, 5)])
def test_only_a_few_searches_keep_their_caches_at_a_time(searches, slices, most):
    Cache.alive.clear()
    counts = []
    job = Job([Caching(slices) for _ in range(searches)], lambda _, alive: counts.append(alive))
    list(run_jobs([job], 1))
    assert (job.ending, len(counts)) == (Ending.EXHAUSTED, searches * slices)
    assert max(counts) <= most + 1
    assert not Cache.alive


def test_arrays_of_any_layout_reach_a_worker_and_come_back():
    square = np.arange(90_000.0).reshape(300, 300)
    arrays = square, square.T, square[::2]
    assert all(map(np.array_equal, call_in_worker(partial(tuple, arrays)), arrays))


def test_losses_of_different_nodes_do_not_add_up():
    job = Job([Leaves(9)], lambda index, leaves: False)
    for number in range(20):
        job.receive(job.next_slice(1), Lost(-9))
        job.receive(job.next_slice(1), Advanced([], [f"{number:09b}"]))
    assert job.has_nodes()


def test_the_pool_makes_do_with_the_processes_that_the_system_allows(monkeypatch):
    def at_most_one(context):
        if multiprocess.active_children():
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        return Worker(context)

    monkeypatch.setattr("starverify.parallel.pool.Worker", at_most_one)
    assert every_leaf_once(explore([Leaves(7)], 4)[1], 7)


def test_a_bad_file_in_a_worker_is_the_users_error():
    with pytest.raises(InputError, match=r"^missing\.onnx: cannot be read"):
        explore([Leaves(20, partial(read_network, "missing.onnx"))], 2)


@pytest.mark.parametrize("start_method", ["fork", "forkserver", "spawn"])
def test_a_worker_has_one_thread_under_each_start_method(start_method, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    monkeypatch.setattr(
        multiprocess, "get_context", partial(multiprocess.get_context, start_method)
    )
    with threadpool_limits(4), closing(Pool(1)) as pool:
        pool.submit(Slice(BlasThreads(), [None], seconds=60, limit=60))
        while not (answers := pool.collect(timeout=60)):
            pass
    assert answers[0][1].findings == {1}


class Waiting(NamedTuple):
    queue: int
    bound: float


class EndlessQueue:
    """Queue 0 never empties, and the search stops once the node in queue 1 has had its turn."""

    def roots(self):
        return [Waiting(0, -1.0), Waiting(1, -5.0), Waiting(2, -3.0)]

    def advance(self, nodes, budget):
        is_found = nodes[-1].queue == 1
        return is_found, nodes[:-1] if is_found else sorted(nodes, reverse=True)


def test_queues_take_turns_and_the_least_bound_of_the_nodes_left_is_kept():
    job = Job([EndlessQueue()], lambda index, is_found: is_found, timeout=10)
    list(run_jobs([job], 1))
    assert (job.ending, job.bound) == (Ending.STOPPED, -3.0)


def test_findings_that_were_not_taken_in_leave_no_bound():
    job = Job([EndlessQueue()], lambda index, is_found: hang(), timeout=0.1)
    list(run_jobs([job], 1))
    assert (job.ending, job.bound) == (Ending.TIMEOUT, float("-inf"))


def test_a_slice_that_had_to_set_up_works_longer_but_not_past_its_deadline():
    assert Budget(0.05, 9).after_setup(0, 0.001) == (0.05, 9)
    assert Budget(0.05, 9).after_setup(0, 0.04).until == pytest.approx(0.36)
    assert Budget(0.05, 9).after_setup(0, 2).until == pytest.approx(2.4)
    assert Budget(0.05, 0.1).after_setup(0, 0.04) == (0.1, 0.1)
