import inspect

import pytest

from starverify.analysis.batch.tasks import Row
from starverify.cli.exits import verdict_status
from starverify.errors import InternalError
from starverify.verification.result import Verdict
from tests.report.rows import SAFE, TIMED_OUT, UNREADABLE, UNSAFE


@pytest.mark.parametrize(
    ("outcomes", "expected", "status"),
    [
        ([SAFE, SAFE], None, 0),
        ([SAFE, TIMED_OUT], None, 3),
        ([TIMED_OUT, UNSAFE, SAFE], None, 1),
        ([UNSAFE, UNREADABLE], None, 2),
        ([SAFE, TIMED_OUT], Verdict.SAFE, 1),
        ([SAFE, UNSAFE], Verdict.UNSAFE, 0),
        ([UNSAFE, UNREADABLE], Verdict.UNSAFE, 2),
    ],
)
def test_several_properties(outcomes, expected, status):
    assert verdict_status(outcomes, expected) == status


@pytest.mark.parametrize(
    ("failure", "status", "has_traceback"),
    [
        (ZeroDivisionError(), 4, True),
        (EOFError(), 4, True),
        (BrokenPipeError(), 4, False),
        (InternalError("the kernel is not compiled"), 4, False),
        (KeyboardInterrupt(), 130, False),
    ],
)
def test_a_failure_never_looks_like_a_verdict(
    cli, engine, tmp_path, failure, status, has_traceback
):
    def fail(tasks, **_):
        raise failure
        yield

    engine(fail)
    run = cli("run n.onnx p.vnnlib --result-file", tmp_path / "out")
    assert (run.stdout, run.exit_code) == ("", status)
    assert ("Traceback" in run.stderr) == has_traceback
    assert (tmp_path / "out").read_text() == "error\n"


def test_the_work_is_stopped_when_the_report_fails(cli, engine):
    started = []

    def unprintable_rows(tasks, **_):
        started.append(Row(task, outcome=None) for task in tasks)
        return started[0]

    engine(unprintable_rows)
    assert cli("run n.onnx p.vnnlib q.vnnlib").exit_code == 4
    assert inspect.getgeneratorstate(started[0]) == inspect.GEN_CLOSED
