"""`starverify table`: methods side by side on many networks."""

import sys
from collections.abc import Iterable
from itertools import product
from pathlib import PurePath

import click

from starverify.cli.exits import reading_status
from starverify.cli.options import (
    FILE_NAME,
    MethodChoice,
    jobs_option,
    json_option,
    method_switches,
    timeout_option,
)
from starverify.search.result import Method, Options

_PROPERTY_FLAGS = ("-p", "--property")


class _CommandWithPropertyLists(click.Command):
    """Reads `-p a.vnnlib b.vnnlib`, as a shell glob gives it, as `-p a.vnnlib -p b.vnnlib`.

    The list ends at an option or at a file of another kind, so that networks may follow it.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            follows_property = len(words) >= 2 and words[-2] in _PROPERTY_FLAGS
            if follows_property and not word.startswith("-") and _kind(word) == _kind(words[-1]):
                words.append("-p")
            words.append(word)
        return super().parse_args(ctx, words)


def _kind(name: str) -> str:
    return PurePath(name.removesuffix(".gz")).suffix


@click.command(cls=_CommandWithPropertyLists)
@click.argument("networks", metavar="NET...", type=FILE_NAME, nargs=-1, required=True)
@click.option(
    *_PROPERTY_FLAGS,
    "properties",
    metavar="PROP...",
    type=FILE_NAME,
    multiple=True,
    required=True,
    help="The properties; each gets a table.",
)
@click.option(
    "-m",
    "--method",
    "methods",
    type=MethodChoice(),
    multiple=True,
    default=[Method.EXACT.value, Method.APPROX.value],
    show_default=True,
    help="A method to compare; repeat it for more.",
)
@method_switches
@jobs_option
@timeout_option
@json_option
def table(
    networks: tuple[str, ...],
    properties: tuple[str, ...],
    methods: tuple[Method, ...],
    options: Options,
    jobs: int | None,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Compare methods on many networks, building whole reachable sets.

    Res. is the verdict, VT the verification time in seconds, and Imp. the first method's time
    over this method's.

    \b
    Example:
      starverify table networks/*.onnx -p specs/*.vnnlib -m exact -m approx
    """
    from starverify.analysis.batch import Row, Task
    from starverify.cli.printing import verify_and_print
    from starverify.report.comparison import comparisons
    from starverify.report.json_lines import json_lines
    from starverify.report.text_table import text_table

    # Overlapping globs name a file twice.
    networks = tuple(dict.fromkeys(networks))
    properties = tuple(dict.fromkeys(properties))
    methods = tuple(dict.fromkeys(methods))

    def tables(rows: Iterable[Row]) -> Iterable[str]:
        return map(text_table, comparisons(rows, networks, methods))

    tasks = [
        Task(network, name, method, timeout, options=options)
        for name, network, method in product(properties, networks, methods)
    ]
    report = json_lines if as_json else tables
    sys.exit(reading_status(verify_and_print(tasks, report, jobs=jobs, whole_sets=True)))
