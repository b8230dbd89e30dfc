import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import multiprocess
import pytest

from starverify.errors import InternalError
from starverify.parallel.job import Ending, Job
from starverify.parallel.pool import Pool
from starverify.parallel.scheduler import run_jobs
from starverify.parallel.work import Slice

COORDINATOR = os.getpid()


@dataclass(frozen=True)
class Leaves:
    """A binary tree whose findings are its leaves. In a worker, it first suffers `fault`."""

    depth: int
    fault: object = None
    coordinator: int = COORDINATOR

    def roots(self):
        return [""]

    def advance(self, nodes, budget):
        if self.fault and os.getpid() != self.coordinator:
            self.fault()
        leaves = []
        while nodes and not (leaves and time.monotonic() > budget.until):
            node = nodes.pop()
            if len(node) < self.depth:
                nodes += [node + "0", node + "1"]
            else:
                time.sleep(0.001)
                leaves.append((node, os.getpid()))
        return leaves, nodes


@dataclass(frozen=True)
class DieOnce:
    marker: Path

    def __call__(self):
        if not self.marker.exists():
            self.marker.touch()
            die()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def crash():
    os._exit(7)


def fail():
    raise KeyError("a fault of the search")


def exhaust_memory():
    raise MemoryError


def hang():
    time.sleep(600)


def explore(searches, workers, timeout=None):
    found = []
    job = Job(searches, lambda index, leaves: found.extend((index, *x) for x in leaves), timeout)
    assert list(run_jobs([job], workers)) == [job]
    assert not multiprocess.active_children()
    return job.ending, found


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_each_leaf_is_found_once_and_every_worker_helps(workers):
    ending, found = explore([Leaves(9)], workers)
    assert ending is Ending.EXHAUSTED
    assert sorted(leaf for _, leaf, _ in found) == [f"{n:09b}" for n in range(512)]
    assert len({pid for *_, pid in found} - {COORDINATOR}) == (workers > 1) * workers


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


@pytest.mark.parametrize("start_method", ["fork", "forkserver", "spawn"])
def test_the_pool_under_each_start_method(start_method):
    pool = Pool(1, start_method)
    try:
        pool.submit(Slice(Leaves(1), [""], seconds=60, limit=60))
        ((_, answer),) = pool.collect(timeout=60)
    finally:
        pool.close()
    assert [leaf for leaf, _ in answer.findings] == ["1", "0"]
