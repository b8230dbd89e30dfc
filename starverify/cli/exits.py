"""Exit statuses. Python and click end a failure with 1, which here would read as UNSAFE."""

import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import click
from click.exceptions import Exit

from starverify.errors import InputError, InternalError
from starverify.search.result import Result, Verdict


class Status(IntEnum):
    OK = 0
    VIOLATED = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    INTERNAL_FAILURE = 4
    # As a shell reports SIGINT and SIGPIPE.
    INTERRUPTED = 130
    CLOSED_PIPE = 141


# In order of rank: the first verdict that any property has is the verdict of them all.
_VERDICT_STATUSES = {
    Verdict.UNSAFE: Status.VIOLATED,
    Verdict.UNKNOWN: Status.UNKNOWN,
    Verdict.SAFE: Status.OK,
}


def reading_status(outcomes: Sequence[Result | InputError]) -> Status:
    """The status of a command that reports verdicts and does not judge them."""
    unreadable = any(isinstance(outcome, InputError) for outcome in outcomes)
    return Status.BAD_INPUT if unreadable else Status.OK


def verdict_status(outcomes: Sequence[Result | InputError], expected: Verdict | None) -> Status:
    verdicts = [outcome.verdict for outcome in outcomes if isinstance(outcome, Result)]
    if len(verdicts) < len(outcomes):
        return Status.BAD_INPUT
    overall = min(verdicts, key=list(_VERDICT_STATUSES).index)
    if expected is None:
        return _VERDICT_STATUSES[overall]
    return Status.OK if overall is expected else Status.VIOLATED


class GroupWithExitStatuses(click.Group):
    """Gives each failure its status before click's own handlers see it."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _quiet_on_closed_pipe(), _failures_as_statuses():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _quiet_on_closed_pipe(), _failures_as_statuses():
            return super().invoke(ctx)


@contextmanager
def _failures_as_statuses() -> Iterator[None]:
    try:
        yield
    except (Exit, BrokenPipeError):
        raise
    except click.ClickException as error:
        error.show()
        raise Exit(Status.BAD_INPUT) from None
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        raise Exit(Status.BAD_INPUT) from None
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        raise Exit(Status.INTERRUPTED) from None
    except Exception as error:
        # An InternalError explains itself. Anything else is a bug, and its report needs the trace.
        if not isinstance(error, InternalError):
            traceback.print_exc()
        click.echo(f"Internal error: {str(error) or type(error).__name__}", err=True)
        raise Exit(Status.INTERNAL_FAILURE) from None


@contextmanager
def _quiet_on_closed_pipe() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # Python flushes both streams as it exits, and would complain again.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere, stream.fileno())
        raise Exit(Status.CLOSED_PIPE) from None
