"""`starverify radius`: the largest certified L-infinity radius around an image."""

import sys
from fractions import Fraction

import click

from starverify.cli.messages import warn
from starverify.cli.options.common import (
    FILE_NAME,
    json_option,
    method_option,
    method_switches,
    timeout_meaning,
)
from starverify.cli.options.images import (
    clip_option,
    index_option,
    output_range_option,
    positive,
    scale_option,
)
from starverify.cli.options.resources import resource_options
from starverify.options import Method, Options
from starverify.parallel.resources import Resources


@click.command()
@click.argument("network", metavar="NET", type=FILE_NAME)
@click.argument("image", type=FILE_NAME)
@method_option
@method_switches
@scale_option
@clip_option
@click.option(
    "--label",
    type=click.IntRange(min=0),
    metavar="K",
    help="Robust means that this output stays the highest; by default the image's own label.",
)
@output_range_option
@click.option(
    "--tolerance",
    type=positive,
    default="0.0001",
    show_default=True,
    metavar="T",
    help="The step between radii.",
)
@index_option
@resource_options
@timeout_meaning("End the whole search after this time, with the radii that it has.")
@json_option
def radius(
    network: str,
    image: str,
    method: Method,
    options: Options,
    scale: Fraction | None,
    clip: tuple[Fraction, Fraction] | None,
    label: int | None,
    output_range: tuple[Fraction, Fraction] | None,
    tolerance: Fraction,
    index: int | None,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Find the largest certified L-infinity radius around an image.

    IMAGE is a .npy, .npz, CSV or PNG file. Radii are on the scale of the network's input.
    A complete method also gives the smallest radius at which it found a counterexample. It
    can search for very long, so give it a --timeout.

    \b
    Example:
      starverify radius net.onnx digit.png --scale 255 --clip 0 1 --timeout 60
    """
    if label is not None and output_range:
        raise click.UsageError("Give --label or --output-range, but not both.")

    from starverify import api
    from starverify.analysis.robustness.radius import Radii
    from starverify.report.text.radius import probe_text, radii_json, radii_so_far_text, radii_text

    so_far: Radii | None = None

    def show(radii: Radii) -> None:
        nonlocal so_far
        for warning in () if so_far else radii.warnings:
            warn(warning)
        so_far = radii
        if sys.stderr.isatty():
            click.echo(probe_text(radii.probes[-1]), err=True)

    try:
        radii = api.radius(
            network,
            image,
            label=label,
            output_range=output_range,
            scale=scale,
            clip=clip,
            index=index,
            tolerance=tolerance,
            method=method,
            options=options,
            timeout=timeout,
            on_probe=show,
            **resources.as_keywords(),
        )
    except KeyboardInterrupt:
        if so_far:
            click.echo(radii_so_far_text(so_far), err=True)
        raise
    click.echo(radii_json(radii, network, image) if as_json else radii_text(radii))
