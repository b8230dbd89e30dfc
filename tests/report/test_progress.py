import io
import re
import threading

import pytest

from starverify.analysis.batch.tasks import Task
from starverify.options import Method
from starverify.report.progress import ProgressBar
from starverify.verification.result import Progress

TASK = Task("n.onnx", "p.vnnlib", Method.EXACT)
HALF = Progress(0.5, 70, 900)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def capable_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


def bar_on(stream, task_count, times):
    return ProgressBar(task_count, stream, clock=iter([0.0, *times]).__next__)


@pytest.mark.parametrize(("stream", "time"), [(Terminal(), 0.4), (io.StringIO(), 60.0)])
def test_nothing_is_drawn_early_or_into_a_pipe(stream, time):
    bar = bar_on(stream, 1, [time])
    bar.update(TASK, HALF)
    bar.clear()
    assert stream.getvalue() == ""


def test_draws_are_throttled_and_need_no_thread():
    terminal, threads = Terminal(), threading.active_count()
    bar = bar_on(terminal, 1, [0.6, 0.61, 0.8])
    for stars in (11, 22, 33):
        bar.update(TASK, Progress(0.5, stars, 0))
    assert threading.active_count() == threads
    assert [f"{stars} stars" in terminal.getvalue() for stars in (11, 22, 33)] == [1, 0, 1]


def test_the_share_covers_all_tasks_and_counts_each_once():
    terminal = Terminal()
    bar = bar_on(terminal, 4, [1.0, 2.0])
    bar.update(TASK, HALF)
    assert "12.5%  0 of 4 done" in terminal.getvalue()
    bar.finish(TASK)
    assert "25.0%  1 of 4 done" in terminal.getvalue()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_the_bar_respects_no_color_and_a_narrow_terminal(monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("COLUMNS", "30")
    terminal = Terminal()
    bar_on(terminal, 1, [1.0]).update(TASK, HALF)
    assert bool(re.search(r"\x1b\[[\d;]*m", terminal.getvalue())) != bool(no_color)
    drawn = re.sub(r"\x1b\[[\d;?]*\w", "", terminal.getvalue()).splitlines()[-1]
    assert drawn.endswith("50.0%  70 stars")
    assert len(drawn) <= 30
