"""Verify tasks while their results, messages and progress bar share the terminal."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from starverify.analysis.batch.tasks import Row, Task, verify_all
from starverify.cli.exits import worker_pipe_failures
from starverify.errors import InputError, printable
from starverify.parallel.resources import Resources
from starverify.report.progress import ProgressBar
from starverify.verification.result import Result

if TYPE_CHECKING:
    from starverify.analysis.batch.journal import Journal

Report = Callable[[Iterable[Row]], Iterable[str]]


def verify_and_print(
    tasks: Sequence[Task],
    report: Report,
    *,
    resources: Resources,
    whole_sets: bool = False,
    share_walks: bool = False,
    reachable_set: Path | None = None,
    journal: "Journal | None" = None,
    on_row: Callable[[int, Row], None] | None = None,
) -> list[Result | InputError]:
    """Print the report piece by piece as the rows come, and each distinct message once."""
    bar = ProgressBar(len(tasks), sys.stderr)
    outcomes: list[Result | InputError] = []
    printed: set[str] = set()

    def watched(rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            outcomes.append(row.outcome)
            bar.finish(row.task)
            for message in _messages(row):
                if message not in printed:
                    printed.add(message)
                    bar.clear()
                    click.echo(printable(message), err=True)
            yield row

    rows = (journal.verify_all if journal else verify_all)(
        tasks,
        resources=resources,
        whole_sets=whole_sets,
        share_walks=share_walks,
        reachable_set=reachable_set,
        on_progress=bar.update,
        on_row=on_row,
    )
    try:
        with closing(_guarded(rows)) as guarded:
            for piece in report(watched(guarded)):
                bar.clear()
                click.echo(piece)
    finally:
        bar.clear()
    return outcomes


def _messages(row: Row) -> list[str]:
    if isinstance(row.outcome, InputError):
        return [f"Error: {row.outcome}"]
    messages = [f"Warning: {row.task.property}: {warning}" for warning in row.outcome.warnings]
    if (proof := row.outcome.proof) and proof.missing:
        messages.append(f"Warning: {row.task.proof} was not written: {proof.missing}")
    return messages


def _guarded(rows: Iterable[Row]) -> Generator[Row, None, None]:
    with worker_pipe_failures():
        yield from rows
