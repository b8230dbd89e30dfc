"""Build sets while their results, messages and progress bar share the terminal."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from starverify.analysis.batch.tasks import Task
from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reach.counter_inputs import CounterInputs
from starverify.analysis.reach.ranges import Reach
from starverify.analysis.reach.reach_analysis import UnfinishedError
from starverify.analysis.reach.set_building import read_within
from starverify.analysis.reading import InputRanges
from starverify.cli.exits import Status, worker_pipe_failures
from starverify.cli.messages import warn
from starverify.formats.queries import Query
from starverify.formats.results.cells import locate_networks
from starverify.report.progress import ProgressBar

Built = TypeVar("Built", Reach, CounterInputs)


def read_or_exit(
    tasks: Sequence[Task],
    report: Callable[[Task, UnfinishedError], str],
    budget: ResourceBudget,
    region: str | InputRanges | None = None,
) -> Query:
    """The files that the tasks share. If those cannot be read in time, no set is finished."""
    first = tasks[0]
    try:
        networks = locate_networks(first.network, Path())
        return read_within(budget, networks, region or first.property, first.options)
    except UnfinishedError as unfinished:
        for task in tasks:
            click.echo(report(task, unfinished))
        sys.exit(Status.UNKNOWN)


def build_and_print(
    task: Task,
    build: Callable[..., Built],
    report: Callable[[Task, Built | UnfinishedError], str],
    budget: ResourceBudget,
    save: Path | None,
) -> Built | None:
    """`build` is a function of the API, with its query. Returns None if the set is unfinished."""
    bar = ProgressBar(1, sys.stderr)
    try:
        with worker_pipe_failures():
            built = build(
                save=save,
                timeout=max(budget.seconds_left, sys.float_info.min),
                on_progress=partial(bar.update, task),
                **budget.resources.as_keywords(),
            )
    except UnfinishedError as unfinished:
        bar.clear()
        click.echo(report(task, unfinished))
        if save:
            warn(f"{save} was not written, since the set is unfinished")
        return None
    except KeyboardInterrupt as interruption:
        bar.clear()
        for so_far in interruption.args:
            click.echo(report(task, so_far))
        raise
    finally:
        bar.clear()
    for warning in built.warnings:
        warn(f"{task.property}: {warning}")
    click.echo(report(task, built))
    return built


def plot_title(task: Task) -> str:
    files = locate_networks(task.network, Path())
    networks = [files] if isinstance(files, Path) else files.values()
    return ", ".join(path.name for path in (*networks, Path(task.property)))
