"""`starverify verify`: the solver command of the VNN-LIB 2.0 standard."""

from functools import partial
from pathlib import Path
from time import monotonic

import click

from starverify.cli.messages import warn
from starverify.cli.options.common import FILE_PATH, method_option, method_switches, timeout_option
from starverify.cli.options.resources import resource_options
from starverify.errors import LimitError
from starverify.options import Method, Options
from starverify.parallel.resources import Resources


def _files_by_name(_: click.Context, __: click.Parameter, pairs: list[str]) -> dict[str, Path]:
    files = {}
    for pair in pairs:
        name, _equals, path = pair.partition("=")
        if not (name and path):
            raise click.BadParameter(f"expected NAME=PATH, with a declared name, not {pair!r}")
        if name in files:
            raise click.BadParameter(f"the network {name!r} is given twice")
        files[name] = Path(path)
    return files


@click.command()
@click.argument("query", type=FILE_PATH)
@click.option(
    "--network",
    "files",
    metavar="NAME=PATH",
    multiple=True,
    callback=_files_by_name,
    help="The file of a declared network. Give one for each that is not `equal-to` another.",
)
@timeout_option
@click.option(
    "--serialise-assignments",
    "folder",
    metavar="FOLDER",
    type=FILE_PATH,
    help="Write the counterexample here as ONNX tensors, and not to standard output.",
)
@method_option
@method_switches
@resource_options
def verify(
    query: Path,
    files: dict[str, Path],
    timeout: float | None,
    folder: Path | None,
    method: Method,
    options: Options,
    resources: Resources,
) -> None:
    """Answer a query as the VNN-LIB 2.0 standard asks.

    The answer is sat (UNSAFE) and the counterexample, unsat (SAFE), unknown or timed-out.
    The exit status is 0 for any answer, and 2 for bad input.

    \b
    Example:
      starverify verify query.vnnlib --network f=big.onnx --network g=small.onnx
    """
    start = monotonic()

    from starverify.analysis.budget import ResourceBudget
    from starverify.analysis.reading import read_network
    from starverify.analysis.solving import solve
    from starverify.formats.strict_queries import read_strictly
    from starverify.report.machine.assignments import (
        assignment_lines,
        prepare_folder,
        serialise,
        variables_of,
    )
    from starverify.report.machine.vnncomp_result import answer_word

    budget = ResourceBudget(timeout and timeout - (monotonic() - start), resources)
    try:
        strict = budget.spend(partial(read_strictly, query, files, read_network, **options.reading))
        variables = variables_of(strict.unsafe)
        if folder:
            prepare_folder(folder, variables, [query, *files.values()])
        result = solve(strict, method, options, budget)
    except LimitError as error:
        result = budget.unknown(method, options.arithmetic, error)

    for warning in result.warnings:
        warn(warning)
    lines = [answer_word(result, for_timeout="timed-out")]
    if result.counterexample and folder:
        serialise(folder, variables, result.counterexample)
    elif result.counterexample:
        lines += assignment_lines(variables, result.counterexample)
    click.echo("\n".join(lines))
    if result.reason:
        click.echo(f"Reason: {result.reason}", err=True)
