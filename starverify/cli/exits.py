"""Exit statuses. Python and click end a failure with 1, which here would read as UNSAFE."""

import errno
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from threading import Timer
from typing import Any, NoReturn

import click
from click.exceptions import Exit

from starverify.errors import InputError, InternalError, LimitError, OutOfMemoryError
from starverify.verification.result import Result, Verdict


class Status(IntEnum):
    OK = 0
    VIOLATED = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    INTERNAL_FAILURE = 4
    # As a shell reports SIGINT, SIGPIPE and SIGTERM.
    INTERRUPTED = 130
    CLOSED_PIPE = 141
    TERMINATED = 143


_SIGNAL_EXITS = {
    signal.SIGINT: KeyboardInterrupt(),
    signal.SIGTERM: SystemExit(Status.TERMINATED),
}
_SECONDS_TO_REPEAT = 0.05
_OUTPUT_FAILURES = errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO


# By priority: the overall verdict is the first of these that any result has.
_VERDICT_STATUSES = {
    Verdict.UNSAFE: Status.VIOLATED,
    Verdict.UNKNOWN: Status.UNKNOWN,
    Verdict.SAFE: Status.OK,
}


def reading_status(outcomes: Sequence[Result | InputError]) -> Status:
    """The status of a command that reports verdicts and does not judge them."""
    unreadable = any(isinstance(outcome, InputError) for outcome in outcomes)
    return Status.BAD_INPUT if unreadable else _unless_a_proof_is_missing(Status.OK, outcomes)


def verdict_status(
    outcomes: Sequence[Result | InputError], expected: Verdict | None = None
) -> Status:
    verdicts = [outcome.verdict for outcome in outcomes if isinstance(outcome, Result)]
    if len(verdicts) < len(outcomes):
        return Status.BAD_INPUT
    return _unless_a_proof_is_missing(overall_status(verdicts, expected), outcomes)


def _unless_a_proof_is_missing(status: Status, outcomes: Sequence[Result | InputError]) -> Status:
    """A check in CI that asks for proofs must not pass without them."""
    proofs = (each.proof for each in outcomes if isinstance(each, Result) and each.proof)
    return status or (Status.UNKNOWN if any(each.missing for each in proofs) else Status.OK)


def overall_status(verdicts: Sequence[Verdict], expected: Verdict | None) -> Status:
    overall = min(verdicts, key=list(_VERDICT_STATUSES).index)
    if expected is None:
        return _VERDICT_STATUSES[overall]
    return Status.OK if overall is expected else Status.VIOLATED


class GroupWithExitStatuses(click.Group):
    """Gives each failure its status before click's own handlers see it."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _lost_output_as_status(), _failures_as_statuses():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _lost_output_as_status(), _failures_as_statuses():
            return super().invoke(ctx)


def unwind_on_signals() -> None:
    """Let Ctrl-C and SIGTERM stop the workers and clear the screen. A second one ends at once."""
    wanted = [each for each in _SIGNAL_EXITS if signal.getsignal(each) is not signal.SIG_IGN]

    def unwind(number: int, frame: object) -> None:
        for each in wanted:
            signal.signal(each, signal.SIG_DFL)
        raise _SIGNAL_EXITS[signal.Signals(number)]

    def repeat_if_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finaliser, or just after a fork."""
        for each in wanted:
            if dropped.exc_value is _SIGNAL_EXITS[each]:
                signal.signal(each, unwind)
                Timer(_SECONDS_TO_REPEAT, os.kill, [os.getpid(), each]).start()
                return
        sys.__unraisablehook__(dropped)

    sys.unraisablehook = repeat_if_dropped
    for each in wanted:
        signal.signal(each, unwind)


@contextmanager
def worker_pipe_failures() -> Iterator[None]:
    """A broken pipe to a worker is an internal error, unlike one to a reader such as `head`."""
    try:
        yield
    except BrokenPipeError as error:
        raise InternalError("the connection to a worker broke") from error


@contextmanager
def _failures_as_statuses() -> Iterator[None]:
    try:
        yield
    except Exit:
        raise
    except click.ClickException as error:
        error.show()
        raise Exit(Status.BAD_INPUT) from None
    except InputError as error:
        _exit_with(Status.BAD_INPUT, f"Error: {error}")
    except LimitError as error:
        _exit_with(Status.UNKNOWN, f"Error: {error}")
    except MemoryError:
        _exit_with(Status.UNKNOWN, f"Error: {OutOfMemoryError()}")
    except KeyboardInterrupt:
        _exit_with(Status.INTERRUPTED, "Interrupted.")
    except Exception as error:
        if _is_lost_output(error):
            raise
        # An InternalError explains itself. Anything else is a bug, and its report needs the trace.
        if not isinstance(error, InternalError):
            traceback.print_exc()
        _exit_with(Status.INTERNAL_FAILURE, f"Internal error: {str(error) or type(error).__name__}")


@contextmanager
def _lost_output_as_status() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_closed = isinstance(error, BrokenPipeError)
        if not is_closed:
            with suppress(OSError):
                click.echo(f"Error: the output cannot be written: {error.strerror}", err=True)
        # Python flushes both streams as it exits, and would complain again.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in filter(None, (sys.stdout, sys.stderr)):
            os.dup2(nowhere, stream.fileno())
        raise Exit(Status.CLOSED_PIPE if is_closed else Status.BAD_INPUT) from None


def _is_lost_output(error: Exception) -> bool:
    """Output files raise InputError, so these come from standard output or standard error."""
    return isinstance(error, OSError) and error.errno in _OUTPUT_FAILURES


def _exit_with(status: Status, message: str) -> NoReturn:
    click.echo(message, err=True)
    raise Exit(status) from None
