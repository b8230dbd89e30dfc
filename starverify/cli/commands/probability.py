"""`starverify probability`: how likely a random input is to violate a property."""

from fractions import Fraction
from functools import partial

import click

from starverify.cli.options.boxes import question_options
from starverify.cli.options.common import FILE_NAME
from starverify.cli.options.images import decimal, positive
from starverify.options import Options
from starverify.parallel.resources import Resources


@click.command()
@click.argument("network", metavar="NET", type=FILE_NAME)
@click.argument("property_name", metavar="PROP", type=FILE_NAME)
@click.option(
    "--normal",
    type=positive,
    metavar="K",
    help="Take independent Gaussians, with K deviations to the box's half-width, and not uniform.",
)
@click.option(
    "--deviation",
    type=decimal,
    multiple=True,
    metavar="S",
    help="In place of --normal: an input's deviation, once for each input or once for all.",
)
@click.option(
    "--mean",
    type=decimal,
    multiple=True,
    metavar="M",
    help="An input's mean, given in the same way; by default the centre of the box.",
)
@click.option(
    "--precision",
    type=positive,
    metavar="P",
    help="Refine until the bounds are this close; by default 0.001.",
)
@click.option("--at-most", type=decimal, metavar="P", help="SAFE if the probability is no higher.")
@question_options
def probability(
    network: str,
    property_name: str,
    normal: Fraction | None,
    deviation: tuple[Fraction, ...],
    mean: tuple[Fraction, ...],
    precision: Fraction | None,
    at_most: Fraction | None,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Bound the probability that a random input of the region is unsafe.

    \b
    Examples:
      starverify probability net.onnx prop.vnnlib --precision 0.01
      starverify probability net.onnx prop.vnnlib --normal 3 --at-most 0.05
    """
    if precision is not None and at_most is not None:
        raise click.UsageError("Give --precision or --at-most, but not both.")

    from starverify.analysis.refining import likelihood
    from starverify.cli.bound_printing import answer_and_exit
    from starverify.report.text.bounds import probability_report

    ask = partial(
        likelihood.probability,
        network,
        property_name,
        normal=normal,
        mean=mean or None,
        deviation=deviation or None,
        precision=precision or likelihood.DEFAULT_PRECISION,
        at_most=at_most,
        options=options,
        timeout=timeout,
        **resources.as_keywords(),
    )
    names = {"network": network, "property": property_name}
    answer_and_exit(ask, probability_report, names, as_json)
