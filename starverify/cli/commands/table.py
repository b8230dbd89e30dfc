"""`starverify table`: methods side by side on many networks."""

import sys
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path, PurePath

import click

from starverify.cli.exits import reading_status
from starverify.cli.messages import warn
from starverify.cli.options.common import (
    FILE_NAME,
    FILE_PATH,
    allow_vacuous_option,
    json_option,
    method_switches,
    methods_option,
    timeout_option,
)
from starverify.cli.options.resources import resource_options
from starverify.options import Method, Options
from starverify.parallel.resources import Resources

_PROPERTY_FLAGS = ("-p", "--property")
_PAPER_METHODS = (Method.EXACT, Method.APPROX, Method.ZONOTOPE, Method.ABSTRACT_DOMAIN)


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
@methods_option(_PAPER_METHODS, "A method to compare; repeat it for more.")
@click.option(
    "--baseline",
    "baseline_file",
    metavar="CSV",
    type=FILE_PATH,
    help="Another tool's results, as the first column and the base of Imp.",
)
@click.option(
    "--baseline-tool",
    "tools",
    metavar="NAME",
    multiple=True,
    help="Of a baseline with several tools, show this one; repeat it for more.",
)
@click.option(
    "--format",
    "table_format",
    type=click.Choice(["text", "markdown", "csv", "latex"], case_sensitive=False),
    help="How to write the tables; by default, as text.",
)
@allow_vacuous_option
@method_switches
@resource_options
@timeout_option
@json_option
def table(
    networks: tuple[str, ...],
    properties: tuple[str, ...],
    methods: tuple[Method, ...],
    baseline_file: Path | None,
    tools: tuple[str, ...],
    table_format: str | None,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Compare methods on many networks, building whole reachable sets.

    Res. is the verdict, VT the verification time in seconds, and Imp. the first column's time
    over this column's.

    \b
    Example:
      starverify table networks/*.onnx -p specs/*.vnnlib -m exact -m approx
      starverify table networks/*.onnx -p prop.vnnlib --baseline peer.csv --format latex
    """
    if as_json and (baseline_file or table_format):
        raise click.UsageError("--json prints no table, so it takes no --baseline or --format.")
    if tools and not baseline_file:
        raise click.UsageError("--baseline-tool needs --baseline.")

    from starverify.analysis.batch.tasks import Row, Task
    from starverify.cli.printing import verify_and_print
    from starverify.report.machine.json_lines import json_lines
    from starverify.report.tables.baseline import load_baseline
    from starverify.report.tables.comparison import Comparison, comparisons
    from starverify.report.tables.table_formats import TABLE_FORMATS

    # Overlapping globs name a file twice.
    networks = tuple(dict.fromkeys(networks))
    properties = tuple(dict.fromkeys(properties))
    methods = tuple(dict.fromkeys(methods))
    baseline = load_baseline(baseline_file, networks, properties, tools) if baseline_file else None
    contradictions: list[str] = []

    def compared(rows: Iterable[Row]) -> Iterator[Comparison]:
        for comparison in comparisons(rows, networks, methods, baseline):
            contradictions.extend(comparison.contradictions())
            yield comparison

    def tables(rows: Iterable[Row]) -> Iterable[str]:
        return TABLE_FORMATS[table_format or "text"](compared(rows))

    tasks = [
        Task(network, name, method, timeout, options=options)
        for name, network, method in product(properties, networks, methods)
    ]
    report = json_lines if as_json else tables
    outcomes = verify_and_print(tasks, report, resources=resources, whole_sets=True)
    for contradiction in contradictions:
        warn(contradiction)
    sys.exit(reading_status(outcomes))
