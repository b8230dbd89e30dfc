"""On a real `dask scheduler` and `dask worker`s. The last tests use up the shared cluster."""

import json
import signal
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from distributed import Client, KilledWorker, get_task_stream

from benchmarks.loopback_cluster import loopback_cluster
from starverify import probability, verify, verify_loop
from starverify.cli.group import starverify
from starverify.errors import InputError, InternalError
from starverify.graph.operators.piecewise_linear import RELU
from starverify.parallel.cluster import Cluster
from starverify.parallel.job import Ending, Job
from starverify.parallel.resources import Resources
from starverify.parallel.scheduler import run_jobs
from tests.cli.long_instances import save_instance
from tests.loops import CART, write_problem
from tests.parallel.searches import (
    COORDINATOR,
    Leaves,
    every_leaf_once,
    exhaust_memory,
    explore,
    fail,
)
from tests.proofs.instances import Instance
from tests.small_networks import constraint
from tests.verification.beta_crown import test_search as large

# Long enough to outlast the work that is done in the calling process.
LONGER = 4, 17, 17, 16, 1


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(workers=2) as started:
        yield started


@pytest.fixture
def resources(cluster):
    with Client(cluster.address, set_as_default=False) as client:
        yield Resources(client=client)


@pytest.fixture
def no_serial_start(monkeypatch):
    """A fast machine would finish a short job before it turned to the workers."""
    monkeypatch.setattr("starverify.parallel.scheduler._Scheduler._needs_workers", lambda *_: True)


def test_one_search_is_spread_over_all_workers(cluster, resources):
    ending, found = explore([Leaves(9)], resources)
    assert (ending, every_leaf_once(found, 9)) == (Ending.EXHAUSTED, True)
    assert {pid for *_, pid in found} - {COORDINATOR} == {each.pid for each in cluster.workers}


def test_the_api_takes_a_client(resources, tmp_path):
    with get_task_stream(resources.client) as tasks:
        result = verify(*save_instance(tmp_path, LONGER), method="exact", client=resources.client)
    assert (result.verdict, bool(tasks.data)) == ("SAFE", True)


@pytest.mark.usefixtures("no_serial_start")
def test_a_probability_is_refined_on_the_workers(resources):
    root = Path(__file__).parents[2]
    files = root / "networks/cruise_control.onnx", root / "specs/never_speeds_up_when_close.vnnlib"
    with get_task_stream(resources.client) as tasks:
        found = probability(*files, normal=1, precision=1e-5, client=resources.client)
    alone = probability(*files, normal=1, jobs=1)
    assert (found.reason, bool(tasks.data)) == (None, True)
    assert max(found.lower, alone.lower) <= min(found.upper, alone.upper)


@pytest.mark.usefixtures("no_serial_start")
def test_a_closed_loop_runs_on_the_workers(resources, tmp_path):
    path = write_problem(tmp_path, CART.replace("1.1", "1.0046"))
    with get_task_stream(resources.client) as tasks:
        result = verify_loop(path, client=resources.client)
    assert (result.verdict, bool(tasks.data)) == ("SAFE", True)


def test_the_search_for_large_networks_runs_on_the_workers(resources):
    network, least, spread = large.network_and_least(RELU)
    at_once = Resources(client=resources.client, serial_seconds=0)
    result = large.verify(network, [constraint([1], least - spread / 50)], resources=at_once)
    assert (result.verdict, result.lps) == ("SAFE", 0)


@pytest.mark.parametrize("kind", ["few inputs", "many inputs"])
@pytest.mark.usefixtures("no_serial_start")
def test_the_workers_find_a_proof(kind, resources, tmp_path):
    instance = Instance(tmp_path, kind)
    with get_task_stream(resources.client) as tasks:
        instance.prove(jobs=None, client=resources.client)
    assert (instance.check().verdict, bool(tasks.data)) == ("SAFE", True)


@pytest.mark.parametrize("was_over_limit", [True, False])
def test_killed_workers_mean_memory_only_if_dask_killed_them_for_it(resources, was_over_limit):
    address = f"tcp://127.0.0.1:{1 + was_over_limit}"
    killed = Future()
    killed.set_exception(KilledWorker("task", SimpleNamespace(address=address), 3))
    client = Mock(wraps=resources.client, status="running")
    client.get_executor = lambda pure: SimpleNamespace(submit=lambda *_, **__: killed)
    resources.client.log_event("worker-restart-memory", {"worker": "tcp://127.0.0.1:2"})
    at_once = Resources(client=client, serial_seconds=0)
    if was_over_limit:
        assert explore([Leaves(3)], at_once)[0] is Ending.MEMORY
    else:
        with pytest.raises(InternalError, match=f"keep dying, the last at {address}"):
            explore([Leaves(3)], at_once)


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
    monkeypatch.setattr("starverify.parallel.cluster.__version__", "0.0.1")
    with pytest.raises(InputError, match=r"and this is 0\.0\.1"):
        explore([Leaves(20)], resources)


def test_a_batch_needs_no_shared_files_and_outlives_a_killed_worker(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_instance(tmp_path, LONGER)
    Path("list.csv").write_text("net.onnx,prop.vnnlib\n" * 2)
    Path("one.csv").write_text("net.onnx,prop.vnnlib\n")
    submit = Cluster.submit

    def submit_and_kill(executor, work):
        submit(executor, work)
        if executor.workers == 2 and not executor.has_room():
            cluster.workers[0].kill()

    def answers(line):
        run = CliRunner().invoke(starverify, f"batch {line} -m exact --json".split())
        return [(row["verdict"], row["stars"]) for row in map(json.loads, run.stdout.splitlines())]

    (alone,) = answers("one.csv -j 1")
    monkeypatch.setattr(Cluster, "submit", submit_and_kill)
    assert answers(f"list.csv --scheduler {cluster.address}") == [alone, alone]
    assert (alone[0], cluster.workers[0].poll()) == ("SAFE", -signal.SIGKILL)


def test_a_timeout_holds_with_no_workers(cluster, resources):
    for worker in cluster.workers:
        worker.kill()
    jobs = [Job([Leaves(20)], lambda index, leaves: False, 0.3) for _ in range(2)]
    assert [job.ending for job in run_jobs(jobs, resources)] == [Ending.TIMEOUT] * 2
