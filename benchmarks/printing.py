"""Markdown tables on standard output, and progress on standard error."""

from collections.abc import Iterable, Sequence

import click

from benchmarks.attempts import Attempt


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in [columns, ["---"] * len(columns), *rows]:
        click.echo(f"| {' | '.join(map(str, cells))} |")


def print_progress(attempt: Attempt) -> None:
    click.echo(
        f"{attempt.verifier}: {attempt.network} {attempt.property}: "
        f"{attempt.answer}, {attempt.outcome}, {attempt.seconds:.2f} s",
        err=True,
    )
