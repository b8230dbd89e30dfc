"""What befalls the real processes of a long run: signals, deaths and a lack of memory."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import multiprocess
import psutil
import pytest

from starverify.analysis.batch.tasks import Task, verify_all
from starverify.options import Method
from starverify.parallel.resources import Resources, usable_cores
from starverify.verification.result import Verdict
from tests.cli.long_instances import BRIEF, ENDLESS, save_instance

ROOT = Path(__file__).parents[2]
PROGRAM = """
import sys
import multiprocess
from starverify.cli import main

multiprocess.set_start_method(sys.argv.pop(1))
main()
"""
SIGNAL_IN_FINALISER = """
import signal, time
from starverify.cli.exits import unwind_on_signals

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

unwind_on_signals()
Garbage()
time.sleep(30)
"""
# The resource tracker.
SERVERS = {"fork": 0, "spawn": 1}


@pytest.fixture
def start():
    started = []

    def start(*arguments, method="fork", **options):
        process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, method, *map(str, arguments)],
            cwd=ROOT,
            text=True,
            start_new_session=True,
            # A shell's background jobs inherit an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("method", "send", "number", "status"),
    [
        ("spawn", os.killpg, signal.SIGINT, 130),
        ("fork", os.kill, signal.SIGTERM, 143),
        ("fork", os.kill, signal.SIGKILL, -9),
    ],
)
def test_a_signal_leaves_no_process_and_no_file(start, tmp_path, method, send, number, status):
    files = save_instance(tmp_path, ENDLESS)
    process = start("reach", *files, "-j", 2, "--save", tmp_path / "set", method=method)
    while len(psutil.Process(process.pid).children(recursive=True)) < SERVERS[method] + 2:
        assert process.poll() is None
        time.sleep(0.02)

    send(process.pid, number)

    # Each worker and server holds these pipes open for as long as it lives.
    output, errors = process.communicate(timeout=30)
    assert (process.returncode, output, (tmp_path / "set").exists()) == (status, "", False)
    if number != signal.SIGKILL:
        assert errors == "Interrupted.\n" * (number == signal.SIGINT)
        assert set(tmp_path.iterdir()) == set(files)


def test_a_signal_that_comes_during_a_finaliser_is_not_lost():
    run = subprocess.run([sys.executable, "-c", SIGNAL_IN_FINALISER], cwd=ROOT, capture_output=True)
    assert (run.returncode, run.stderr) == (143, b"")


def test_killed_workers_change_nothing_even_with_more_jobs_than_cores(tmp_path, monkeypatch):
    task = Task(*map(str, save_instance(tmp_path, BRIEF)), Method.EXACT)
    killed = []

    def kill_the_first_workers(task, progress):
        for worker in multiprocess.active_children()[: 2 - len(killed)]:
            killed.append(worker.pid)
            worker.kill()

    (calm,) = verify_all([task], resources=Resources(1))
    crowd = Resources(usable_cores() + 1, serial_seconds=0)
    (troubled,) = verify_all([task], resources=crowd, on_progress=kill_the_first_workers)

    assert len(killed) == 2
    assert (troubled.outcome.verdict, troubled.outcome.stars) == (Verdict.SAFE, calm.outcome.stars)


@pytest.mark.skipif(sys.platform != "linux", reason="the accounts are those of Linux")
def test_a_run_that_needs_too_much_memory_is_unknown(start, tmp_path):
    files = save_instance(tmp_path, (2, 30_000, 2, 30_000, 1))
    process = start("run", *files, "-m", "zonotope", "--max-memory", "300M")
    output, errors = process.communicate(timeout=60)
    assert ("memory: " in output, errors, process.returncode) == (True, "", 3)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gives_one_line(start):
    with Path("/dev/full").open("w") as full:
        process = start("run", "--help", stdout=full)
    message = "Error: the output cannot be written: No space left on device\n"
    assert (process.communicate(timeout=60)[1], process.returncode) == (message, 2)


@pytest.mark.parametrize(
    "line",
    [
        "run n.onnx p.vnnlib --result-file",
        "batch instances.csv --output",
        "batch instances.csv --junit",
        "reach n.onnx p.vnnlib --save",
        "reach n.onnx p.vnnlib --plot",
        "counterset n.onnx p.vnnlib --save",
        "verify two_ors.vnnlib --network f=pair.onnx --serialise-assignments",
    ],
)
def test_an_output_that_cannot_be_written_is_reported_before_the_work(cli, monkeypatch, line):
    monkeypatch.delattr("starverify.parallel.job.Job.next_slice")
    run = cli(line, "pair.onnx/out.png")
    assert (run.stderr.startswith("Error: pair.onnx/out.png: cannot be"), run.exit_code) == (
        True,
        2,
    )
