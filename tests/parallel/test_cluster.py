"""On a real `dask scheduler` and `dask worker`s. The last tests use up the shared cluster."""

import json
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from distributed import Client

from benchmarks.loopback_cluster import loopback_cluster
from starverify import verify
from starverify.cli import starverify
from starverify.errors import InputError, InternalError
from starverify.parallel.cluster import Cluster
from starverify.parallel.job import Ending, Job
from starverify.parallel.resources import Resources
from starverify.parallel.scheduler import run_jobs
from tests.cli.long_instances import BRIEF, save_instance
from tests.parallel.searches import (
    COORDINATOR,
    Leaves,
    every_leaf_once,
    exhaust_memory,
    explore,
    fail,
)


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(workers=2) as started:
        yield started


@pytest.fixture
def resources(cluster):
    with Client(cluster.address, set_as_default=False) as client:
        yield Resources(client=client)


def test_one_search_is_spread_over_all_workers(cluster, resources):
    ending, found = explore([Leaves(9)], resources)
    assert (ending, every_leaf_once(found, 9)) == (Ending.EXHAUSTED, True)
    assert {pid for *_, pid in found} - {COORDINATOR} == {each.pid for each in cluster.workers}


def test_the_api_takes_a_client(resources, edge, monkeypatch):
    monkeypatch.setattr("starverify.parallel.scheduler._SECONDS_BEFORE_POOL", -1)
    monkeypatch.setattr("starverify.parallel.in_process.InProcess.submit", None)
    monkeypatch.setattr("starverify.parallel.pool.Pool.submit", None)
    result = verify(edge / "pair.onnx", edge / "two_ors.vnnlib", client=resources.client)
    assert result.verdict == "UNSAFE"


@pytest.mark.parametrize(
    ("fault", "timeout", "ending"),
    [(None, 0.3, Ending.TIMEOUT), (exhaust_memory, 60, Ending.MEMORY)],
)
def test_limits_end_the_job(resources, fault, timeout, ending):
    assert explore([Leaves(40, fault)], resources, timeout)[0] is ending


def test_a_failure_in_a_worker_is_an_internal_error(resources):
    with pytest.raises(InternalError, match="a fault of the search"):
        explore([Leaves(20, fault=fail)], resources)


def test_workers_of_another_release_are_refused(resources, monkeypatch):
    monkeypatch.setattr("starverify.parallel.cluster._release", lambda: "0.0.1")
    with pytest.raises(InputError, match=r"and this is 0\.0\.1"):
        explore([Leaves(20)], resources)


def test_a_batch_needs_no_shared_files_and_outlives_a_killed_worker(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_instance(tmp_path, BRIEF)
    Path("list.csv").write_text("net.onnx,prop.vnnlib\n" * 2)
    Path("one.csv").write_text("net.onnx,prop.vnnlib\n")
    places, submit = [], Cluster.submit

    def submit_and_kill(executor, work):
        submit(executor, work)
        places.append(list(executor._placed.values())[-1].address)
        if len(set(places)) == 2 and len(set(places[:-1])) == 1:
            cluster.workers[0].kill()

    def answers(line):
        run = CliRunner().invoke(starverify, f"batch {line} -m exact --json".split())
        return [(row["verdict"], row["stars"]) for row in map(json.loads, run.stdout.splitlines())]

    (alone,) = answers("one.csv -j 1")
    monkeypatch.setattr("starverify.parallel.scheduler._SECONDS_BEFORE_POOL", -1)
    monkeypatch.setattr(Cluster, "submit", submit_and_kill)
    assert answers(f"list.csv --scheduler {cluster.address}") == [alone, alone]
    assert (alone[0], cluster.workers[0].poll()) == ("SAFE", -signal.SIGKILL)


def test_a_timeout_holds_with_no_workers(cluster, resources):
    for worker in cluster.workers:
        worker.kill()
    jobs = [Job([Leaves(20)], lambda index, leaves: False, 0.3) for _ in range(2)]
    assert [job.ending for job in run_jobs(jobs, resources)] == [Ending.TIMEOUT] * 2
