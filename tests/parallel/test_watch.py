import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module

import pytest

from starverify.errors import OutOfTimeError
from starverify.parallel.watch import watched


def test_work_that_catches_every_exception_is_still_stopped():
    def stubborn():
        with suppress(Exception):
            time.sleep(60)

    with pytest.raises(OutOfTimeError):
        watched(stubborn, 0.01, None)
    assert signal.getsignal(signal.SIGALRM) is signal.SIG_DFL
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_an_import_is_finished_first(tmp_path, monkeypatch):
    (tmp_path / "slow_library.py").write_text("import time\ntime.sleep(0.3)")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(OutOfTimeError):
        watched(lambda: import_module("slow_library").time.sleep(60), 0.01, None)
    assert sys.modules.pop("slow_library")


def test_the_callers_own_alarm_is_left_alone():
    signal.signal(signal.SIGALRM, print)
    try:
        assert watched(lambda: signal.getsignal(signal.SIGALRM), 60, None) is print
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)


def test_another_thread_can_work():
    with ThreadPoolExecutor() as threads:
        assert threads.submit(watched, lambda: 7, 60, None).result() == 7
