"""Ask a question of the API while its progress bar is shown, print the answer, and exit."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn

import click

from starverify.analysis.batch.tasks import Task
from starverify.cli.exits import Status, overall_status, worker_pipe_failures
from starverify.cli.messages import warn
from starverify.options import Method
from starverify.report.progress import ProgressBar


def answer_and_exit(
    ask: Callable[..., Any], report: Callable[..., str], names: Mapping[str, object], as_json: bool
) -> NoReturn:
    """`ask` takes `on_progress`. After Ctrl-C, the bounds so far are printed."""
    bar = ProgressBar(1, sys.stderr)

    def show(answer: Any) -> None:
        bar.clear()
        for warning in answer.warnings:
            warn(warning)
        click.echo(report(answer, names, as_json))

    try:
        with worker_pipe_failures():
            answer = ask(on_progress=partial(bar.update, Task("", "", Method.AUTO)))
    except KeyboardInterrupt as interruption:
        for so_far in interruption.args:
            show(so_far)
        raise
    finally:
        bar.clear()
    show(answer)
    if answer.verdict:
        sys.exit(overall_status([answer.verdict], None))
    sys.exit(Status.UNKNOWN if answer.reason else Status.OK)
