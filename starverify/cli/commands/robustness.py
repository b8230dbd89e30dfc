"""`starverify robustness`: the certified share of a set of images, over a grid of attacks."""

import sys
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path

import click

from starverify.cli.messages import warn
from starverify.cli.options.common import (
    FILE_NAME,
    FILE_PATH,
    json_option,
    method_switches,
    methods_option,
    timeout_option,
)
from starverify.cli.options.images import (
    clip_option,
    output_range_option,
    positive,
    scale_option,
)
from starverify.cli.options.resources import resource_options
from starverify.options import Method, Options
from starverify.parallel.resources import Resources

_DELTAS = {"brightening": ("0.01", "0.05", "0.1"), "linf": ("0.001", "0.005", "0.01")}
_THRESHOLDS = ("254", "250", "245")
_METHODS = (Method.APPROX, Method.ABSTRACT_DOMAIN, Method.ZONOTOPE)


@click.command()
@click.argument("network", metavar="NET", type=FILE_NAME)
@click.argument("images", metavar="IMAGES...", type=FILE_PATH, nargs=-1, required=True)
@click.option("--attack", type=click.Choice(list(_DELTAS)), required=True, help="See above.")
@click.option(
    "--delta",
    "deltas",
    type=positive,
    multiple=True,
    metavar="X",
    help="The attack's size; repeat it for more.  [default: "
    + "; ".join(f"{', '.join(deltas)} for {attack}" for attack, deltas in _DELTAS.items())
    + "]",
)
@click.option(
    "--threshold",
    "thresholds",
    type=positive,
    multiple=True,
    metavar="D",
    help=f"For brightening; repeat it for more.  [default: {', '.join(_THRESHOLDS)}]",
)
@methods_option(_METHODS, "A method to compare; repeat it for more.")
@method_switches
@scale_option
@clip_option
@click.option(
    "--labels",
    type=FILE_PATH,
    metavar="FILE|NAME",
    help="A .npy or CSV file with each image's label, or their array or column in IMAGES.",
)
@output_range_option
@click.option(
    "--count",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    metavar="N",
    help="Take the first N images that the network gets right and the attack changes.",
)
@resource_options
@timeout_option
@json_option
def robustness(
    network: str,
    images: tuple[Path, ...],
    attack: str,
    deltas: tuple[Fraction, ...],
    thresholds: tuple[Fraction, ...],
    methods: tuple[Method, ...],
    options: Options,
    scale: Fraction | None,
    clip: tuple[Fraction, Fraction] | None,
    labels: Path | None,
    output_range: tuple[Fraction, Fraction] | None,
    count: int,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Certify a set of images against an attack, over a grid of its parameters.

    IMAGES are .npy, .npz, CSV or PNG files, or folders of PNG files. Under `linf`, each scaled
    input moves by up to delta. Under `brightening`, each pixel x of at least the threshold d
    takes any value from 0 to delta * x.

    \b
    Example:
      starverify robustness net.onnx digits.npz --attack linf --delta 0.01 --clip 0 1
    """
    if thresholds and attack != "brightening":
        raise click.UsageError("--threshold goes only with --attack brightening.")
    if labels and output_range:
        raise click.UsageError("Give --labels or --output-range, but not both.")

    from starverify.analysis.batch.tasks import Task
    from starverify.analysis.budget import ResourceBudget
    from starverify.analysis.robustness.attacks import Attack, Brightening, Linf, OutputRange
    from starverify.analysis.robustness.certification import certify, choose_sample
    from starverify.analysis.robustness.dataset import ImageDataset
    from starverify.report.progress import ProgressBar
    from starverify.report.text.robustness import cell_json, robustness_text, sample_warnings

    sizes = dict.fromkeys(deltas or map(positive, _DELTAS[attack]))
    levels = dict.fromkeys(map(float, thresholds or _THRESHOLDS))
    attacks: list[Attack] = [Linf(delta) for delta in sizes]
    if attack == "brightening":
        attacks = [Brightening(delta, level) for level in levels for delta in sizes]
    methods = tuple(dict.fromkeys(methods))

    goal = OutputRange(*output_range) if output_range else None
    # The files serve every image, so their reading may take the time of all.
    budget = ResourceBudget(timeout and timeout * count, resources)
    dataset = budget.spend(
        partial(
            ImageDataset.read,
            network,
            images,
            labels=labels,
            scale=scale,
            clip=clip,
            goal=goal,
            **options.reading,
        )
    )
    samples = [budget.spend(partial(choose_sample, dataset, each, count)) for each in attacks]
    for warning in (*dataset.warnings, *sample_warnings(dataset, samples)):
        warn(warning)

    bar = ProgressBar(len(methods) * sum(len(sample.goals) for sample in samples), sys.stderr)
    cells = []
    try:
        for sample, method in product(samples, methods):
            on_image = partial(bar.finish, Task(network, dataset.name, method))
            cell = certify(
                dataset,
                sample,
                method,
                options=options,
                timeout=timeout,
                resources=resources,
                on_image=on_image,
            )
            cells.append(cell)
            if as_json:
                bar.clear()
                click.echo(cell_json(cell, network, dataset))
    finally:
        bar.clear()
    if not as_json:
        click.echo(robustness_text(cells, network, dataset))
