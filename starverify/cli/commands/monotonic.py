"""`starverify monotonic`: whether an output only rises, or only falls, with an input."""

from fractions import Fraction
from functools import partial

import click

from starverify.cli.options.boxes import Ends, question_options, region, region_options
from starverify.cli.options.common import FILE_NAME
from starverify.cli.options.images import decimal
from starverify.options import Options
from starverify.parallel.resources import Resources


@click.command()
@click.argument("network", metavar="NET", type=FILE_NAME)
@region_options
@click.option("--input", "rising", type=int, required=True, metavar="I", help="X_I rises.")
@click.option("--output", type=int, default=0, metavar="J", help="Y_J must not fall; Y_0 if none.")
@click.option("--decreasing", is_flag=True, help="The output must not rise.")
@click.option("--margin", type=decimal, default="0", metavar="M", help="But it may by this much.")
@question_options
def monotonic(
    network: str,
    property_name: str | None,
    box: Ends,
    rising: int,
    output: int,
    decreasing: bool,
    margin: Fraction,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Prove that raising one input never lowers an output.

    \b
    Example:
      starverify monotonic net.onnx --box 0 1 --input 2 --output 0 --margin 0.001
    """
    inputs = region(property_name, box)

    from starverify.analysis.refining import pairs
    from starverify.cli.bound_printing import answer_and_exit
    from starverify.report.text.bounds import pair_report

    ask = partial(
        pairs.monotonic,
        network,
        inputs,
        input=rising,
        output=output,
        decreasing=decreasing,
        margin=margin,
        options=options,
        timeout=timeout,
        **resources.as_keywords(),
    )
    answer_and_exit(ask, pair_report, {"network": network, "property": property_name}, as_json)
