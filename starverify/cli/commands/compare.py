"""`starverify compare`: how far two networks' outputs can differ."""

from fractions import Fraction
from functools import partial

import click

from starverify.cli.options.boxes import Ends, question_options, region, region_options
from starverify.cli.options.common import FILE_NAME
from starverify.cli.options.images import decimal
from starverify.options import Options
from starverify.parallel.resources import Resources


@click.command()
@click.argument("first", metavar="A", type=FILE_NAME)
@click.argument("second", metavar="B", type=FILE_NAME)
@region_options
@click.option(
    "--tolerance",
    metavar="T",
    help="Refine until the bounds are this close: a number, or by default 10% of the lower one.",
)
@click.option("--within", type=decimal, metavar="EPS", help="SAFE if no output differs by more.")
@click.option("--same-class", is_flag=True, help="SAFE if both have the same highest output.")
@click.option("--argmin", is_flag=True, help="For --same-class: the class is the lowest output.")
@question_options
def compare(
    first: str,
    second: str,
    property_name: str | None,
    box: Ends,
    tolerance: str | None,
    within: Fraction | None,
    same_class: bool,
    argmin: bool,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Bound the largest difference between two networks' outputs.

    \b
    Examples:
      starverify compare net.onnx pruned.onnx --box -1 1
      starverify compare net.onnx pruned.onnx prop.vnnlib --within 0.01
    """
    if (tolerance is not None) + (within is not None) + same_class > 1:
        raise click.UsageError("Give only one of --tolerance, --within and --same-class.")
    if argmin and not same_class:
        raise click.UsageError("--argmin goes only with --same-class.")
    given = first, second, region(property_name, box)

    from starverify.analysis.refining import comparison, pairs
    from starverify.cli.bound_printing import answer_and_exit
    from starverify.report.text.bounds import comparison_report, pair_report

    names = {"networks": [first, second], "property": property_name}
    limits = {"options": options, "timeout": timeout, **resources.as_keywords()}
    if same_class:
        decide = partial(pairs.same_class, *given, argmin=argmin, **limits)
        answer_and_exit(decide, pair_report, names, as_json)
    ask = partial(comparison.compare, *given, within=within, tolerance=tolerance, **limits)
    answer_and_exit(ask, comparison_report, names, as_json)
