"""`starverify spec`: a VNN-LIB file, from what must hold."""

from fractions import Fraction
from pathlib import Path

import click

from starverify.cli.messages import warn
from starverify.cli.options.boxes import Ends, box_option
from starverify.cli.options.common import (
    FILE_PATH,
    allow_vacuous_option,
    gather_options,
    reading_options,
)
from starverify.cli.options.images import (
    clip_option,
    index_option,
    positive,
    scale_option,
)
from starverify.options import Options


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


@click.command()
@click.argument("network", metavar="NET", type=FILE_PATH)
@box_option("An input's range, like -pi pi/2. Give it for each input, in order, or once for all.")
@click.option("--image", type=FILE_PATH, help="A .npy, .npz, CSV or PNG file, in place of a box.")
@click.option("--radius", type=positive, metavar="R", help="How far each scaled pixel may move.")
@scale_option
@clip_option
@index_option
@click.option(
    "--holds",
    multiple=True,
    metavar="CONDITION",
    help="What must hold; repeat it for more. By default an image must keep its label.",
)
@click.option(
    "--assume",
    "assumed",
    multiple=True,
    metavar="CONDITION",
    help="Take only the inputs that meet this; repeat it for more.",
)
@click.option("--input-names", type=_names, metavar="A,B,...", help="A name for each input.")
@click.option("--output-names", type=_names, metavar="A,B,...", help="A name for each output.")
@click.option(
    "--normalised",
    nargs=3,
    multiple=True,
    metavar="NAME MEAN SCALE",
    help="The network has (NAME - MEAN) / SCALE, and the claim is about NAME itself. Repeatable.",
)
@reading_options
@allow_vacuous_option
@gather_options
@click.option("-o", "--output", type=FILE_PATH, help="Write to this file and not standard output.")
def spec(
    network: Path,
    box: Ends,
    image: Path | None,
    radius: Fraction | None,
    scale: Fraction | None,
    clip: tuple[Fraction, Fraction] | None,
    index: int | None,
    holds: tuple[str, ...],
    assumed: tuple[str, ...],
    input_names: list[str] | None,
    output_names: list[str] | None,
    normalised: tuple[tuple[str, str, str], ...],
    options: Options,
    output: Path | None,
) -> None:
    """Write a VNN-LIB property from what must hold.

    The file states the opposite, the unsafe set, as the format requires. A CONDITION is about
    the inputs X_0, X_1, ... and the outputs Y_0, Y_1, ..., their names, or the vectors X and Y.
    It is linear, and may use pi, and, or, not, abs, min, max, sum, all, any, and argmax(Y) or
    argmin(Y) with == K, != K, in (J, K) or not in (J, K).

    \b
    Examples:
      starverify spec net.onnx --box 0 20 --box -1 1 --holds "Y_0 < 0.5" -o prop.vnnlib
      starverify spec net.onnx --image digit.png --radius 0.01 --clip 0 1 -o prop.vnnlib
    """
    if bool(box) == bool(image):
        raise click.UsageError("Give either --box or --image.")
    if image and not radius:
        raise click.UsageError("--image needs a --radius.")
    if box and any(option is not None for option in (radius, scale, clip, index)):
        raise click.UsageError("--radius, --scale, --clip and --index go only with --image.")
    if image and normalised:
        raise click.UsageError("--normalised goes only with --box; an image has --scale.")
    if box and not holds:
        raise click.UsageError('Say what must hold, as in --holds "Y_0 < 0.5".')

    from starverify.analysis.claims import Claim, claim_around_image, claim_in_box
    from starverify.analysis.reading import read_network
    from starverify.analysis.robustness.dataset import ImageDataset
    from starverify.formats.networks import read_as
    from starverify.formats.output_files import PROPERTY, check_outputs, replacing

    check_outputs([(output, PROPERTY)], filter(None, [network, image]))
    claim = Claim(holds, assumed, input_names, output_names, normalised, options.allow_vacuous)
    if image and radius:
        dataset = ImageDataset.read(network, image, scale=scale, clip=clip, **options.reading)
        index, warnings = dataset.chosen(index), list(dataset.warnings)
        if not holds and dataset.network.output_size == 1:
            raise click.UsageError("A network with one output has no labels, so give --holds.")
        if not holds and (mistake := dataset.mistake(index)):
            warnings.append(f"{image}: the claim fails on the image itself: {mistake}")
        for warning in warnings:
            warn(warning)
        text = claim_around_image(dataset, index, radius, claim)
    else:
        text = claim_in_box(read_as(read_network, network, **options.reading), box, claim)
    if output:
        with replacing(output, PROPERTY) as file:
            file.write(text.encode())
    else:
        click.echo(text, nl=False)
