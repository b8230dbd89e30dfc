"""Apply the limits on time and memory to work in the main process.

A worker that overruns is killed. The main process cannot be, so a timer interrupts it.
"""

import signal
import threading
from collections.abc import Callable
from time import monotonic
from traceback import walk_stack
from types import FrameType
from typing import TypeVar

from starverify.errors import LimitError, OutOfMemoryError, OutOfTimeError
from starverify.parallel.memory import SECONDS_BEFORE_CHECKS, SECONDS_BETWEEN_CHECKS, share_in_use

Value = TypeVar("Value")

# Work that knows its deadline gets this long to end by itself.
_GRACE_SECONDS = 0.05
# Python drops an exception that is raised in a finaliser, so the interruption is repeated.
_SECONDS_TO_UNWIND = 1.0


class _Interruption(BaseException):
    """No `except Exception` in the work can take this for a failure of its own."""

    def __init__(self, error: LimitError) -> None:
        self.error = error


def watched(work: Callable[[], Value], seconds: float, max_memory: int | None) -> Value:
    """The value of `work`, or a LimitError. Whatever it was changing may then be half changed."""
    try:
        return _with_timer(work, seconds, max_memory) if _is_timer_free() else work()
    except MemoryError:
        raise OutOfMemoryError from None
    except _Interruption as interruption:
        raise interruption.error from None


def _with_timer(work: Callable[[], Value], seconds: float, max_memory: int | None) -> Value:
    deadline = monotonic() + max(seconds, 0) + _GRACE_SECONDS
    is_working = True

    def overrun() -> LimitError | None:
        if monotonic() > deadline:
            return OutOfTimeError()
        return OutOfMemoryError() if share_in_use(max_memory) > 1 else None

    def check(number: int, frame: FrameType | None) -> None:
        # A library that is half imported could not be used for the next instance.
        if is_working and not _is_importing(frame) and (error := overrun()):
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_UNWIND)
            raise _Interruption(error)
        if is_working:
            signal.setitimer(signal.ITIMER_REAL, SECONDS_BETWEEN_CHECKS)

    former = signal.signal(signal.SIGALRM, check)
    try:
        signal.setitimer(signal.ITIMER_REAL, SECONDS_BEFORE_CHECKS)
        return work()
    finally:
        is_working = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, former)


def _is_timer_free() -> bool:
    """Only the main thread gets signals, and the caller's program may have a use for this one."""
    return (
        hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGALRM) is signal.SIG_DFL
    )


def _is_importing(frame: FrameType | None) -> bool:
    for caller, _ in walk_stack(frame):
        if caller.f_code is _with_timer.__code__:
            break
        if caller.f_code.co_filename.startswith("<frozen importlib"):
            return True
    return False
