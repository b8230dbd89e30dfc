"""Build sets while their results, messages and progress bar share the terminal."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from starverify.analysis.allowance import Allowance, reason_for
from starverify.analysis.batch import Task
from starverify.analysis.counter_inputs import CounterInputs
from starverify.analysis.ranges import Reach
from starverify.analysis.surveys import Effort, Settings, UnfinishedError
from starverify.cli.exits import Status
from starverify.cli.messages import warn
from starverify.errors import InputError, InternalError, LimitError
from starverify.formats.fingerprints import fingerprint
from starverify.formats.queries import QueryReader
from starverify.formats.saved_sets import SetWriter, new_set
from starverify.methods.exact import NotPiecewiseLinearError
from starverify.model.network import Network
from starverify.model.property import Property
from starverify.report.progress import ProgressBar
from starverify.search.result import Seconds

Built = TypeVar("Built", Reach, CounterInputs)


def read_or_exit(
    tasks: Sequence[Task], report: Callable[[Task, UnfinishedError], str], allowance: Allowance
) -> tuple[Network, Property]:
    """The files that the tasks share. If those cannot be read in time, no set is finished."""
    files = Path(tasks[0].network), Path(tasks[0].property)
    try:
        return allowance.spend(partial(QueryReader().read, *files))
    except LimitError as error:
        effort = Effort(stars=0, lps=0, seconds=Seconds(allowance.spent, 0.0), settled=0.0)
        for task in tasks:
            click.echo(report(task, UnfinishedError(reason_for(error), effort)))
        sys.exit(Status.UNKNOWN)


def build_and_print(
    task: Task,
    network: Network,
    build: Callable[..., Built],
    report: Callable[[Task, Built | UnfinishedError], str],
    allowance: Allowance,
    save: Path | None,
    content: str,
) -> Built | None:
    """`build` takes the settings and a `writer`. Returns None if the set is unfinished."""
    bar = ProgressBar(1, sys.stderr)
    limits = allowance.resources, allowance.seconds_left
    settings = Settings(task.method, task.options, *limits, partial(bar.update, task))
    saving: AbstractContextManager[SetWriter | None] = nullcontext()
    if save:
        saving = new_set(save, content, task.method, fingerprint(Path(task.network), network))
    try:
        with saving as writer:
            built = build(settings, writer=writer)
    except NotPiecewiseLinearError as error:
        raise InputError.in_file(task.network, str(error)) from None
    except BrokenPipeError as error:
        raise InternalError("the connection to a worker broke") from error
    except UnfinishedError as unfinished:
        bar.clear()
        click.echo(report(task, unfinished))
        if save:
            warn(f"{save} was not written, since the set is unfinished")
        return None
    finally:
        bar.clear()
    for warning in built.warnings:
        warn(f"{task.property}: {warning}")
    click.echo(report(task, built))
    return built


def plot_title(task: Task) -> str:
    return f"{Path(task.network).name}, {Path(task.property).name}"
