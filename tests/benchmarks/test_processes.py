import os
import signal
import sys

import click
import pytest

from benchmarks.processes import measure, measure_success


def python(code):
    return [sys.executable, "-c", code]


def test_reports_the_status_and_both_streams():
    lines = []
    finished = measure(["sh", "-c", "echo a; echo b; echo c >&2; exit 3"], on_line=lines.append)
    assert (finished.status, finished.stdout, finished.stderr) == (3, "a\nb\n", "c\n")
    assert lines == ["a\n", "b\n"]


def test_a_timeout_ends_the_workers_too():
    finished = measure(["sh", "-c", "(sleep 5; echo survived) & wait"], timeout=0.2)
    assert (finished.status, finished.stdout) == (-signal.SIGKILL, "")


def test_no_worker_outlives_its_command():
    assert measure(["sh", "-c", "(sleep 5; echo survived) &"]).stdout == ""


def test_the_command_is_outside_our_process_group():
    assert int(measure(python("import os; print(os.getpgrp())")).stdout) != os.getpgrp()


def test_the_peak_memory_is_that_of_the_largest_worker():
    # On Linux a child starts with its parent's peak, so the worker has to go beyond that.
    floor = measure(["true"]).peak_megabytes
    worker = python(f"b'x' * {int(floor + 50)} * 10**6")
    finished = measure(python(f"import subprocess; subprocess.run({worker})"))
    assert floor + 49 < finished.peak_megabytes < floor + 150


@pytest.mark.parametrize(
    ("command", "message"),
    [(["sh", "-c", "echo oh >&2; exit 4"], "status 4\noh"), (["./absent"], "cannot start")],
)
def test_a_failure_is_not_a_measurement(command, message):
    with pytest.raises(click.ClickException, match=message):
        measure_success(command)
