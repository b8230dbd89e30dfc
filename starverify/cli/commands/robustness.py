"""`starverify robustness`: the certified accuracy of a set of images, over a grid of attacks."""

import sys
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path

import click

from starverify.cli.exits import Status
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
    decimal,
    output_range_option,
    positive,
    scale_option,
)
from starverify.cli.options.resources import resource_options
from starverify.options import Method, Options
from starverify.parallel.resources import Resources
from starverify.verification.result import Result

_DELTAS = {
    "brightening": ("0.01", "0.05", "0.1"),
    "linf": ("0.001", "0.005", "0.01"),
    "l1": ("0.5", "1", "2"),
    "l2": ("0.1", "0.25", "0.5"),
}
_THRESHOLDS = ("254", "250", "245")
# For each image, where `auto` was not asked for. With no limit, one hard image could take days.
_AUTO_SECONDS = 10.0


def _percentage(text: str) -> Fraction:
    if not 0 <= (number := decimal(text.removesuffix("%"))) <= 100:
        raise ValueError(f"{text} is not between 0 and 100")
    return number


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
    help="The attack's size, like 0.01 or 2/255; repeat it for more.  [default: "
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
@methods_option(
    (),
    "A method to compare; repeat it for more.  [default: approx, abstract-domain and zonotope;"
    f" auto for {_AUTO_SECONDS:g} s an image on a large network; abstract-domain for l1 and l2]",
)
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
    metavar="N",
    help="Take the first N images that the network gets right and the attack changes."
    "  [default: all if they have labels, or else 100]",
)
@click.option(
    "--min-accuracy",
    type=_percentage,
    metavar="PERCENT",
    help="Exit with 1 if under some attack no method certifies this accuracy.",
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
    count: int | None,
    min_accuracy: Fraction | None,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Certify a set of images against an attack, over a grid of its parameters.

    IMAGES are .npy, .npz, CSV or PNG files, or folders of PNG files. Under `linf`, each scaled
    input moves by up to delta, and under `l1` and `l2` they do so together, in that norm. Under
    `brightening`, each pixel x of at least the threshold d takes any value from 0 to delta * x.
    With labels, the report leads with the clean, certified and attacked accuracy.

    \b
    Example:
      starverify robustness net.onnx digits.npz --attack linf --delta 2/255 --clip 0 1
    """
    if thresholds and attack != "brightening":
        raise click.UsageError("--threshold goes only with --attack brightening.")
    if labels and output_range:
        raise click.UsageError("Give --labels or --output-range, but not both.")

    from starverify.analysis.batch.tasks import Task
    from starverify.analysis.budget import ResourceBudget
    from starverify.analysis.robustness.attacks import OutputRange, named_attack
    from starverify.analysis.robustness.certification import DEFAULT_COUNT, certify, choose_sample
    from starverify.analysis.robustness.dataset import ImageDataset
    from starverify.analysis.robustness.methods import check_method, default_methods
    from starverify.report.progress import ProgressBar
    from starverify.report.text.robustness import (
        cell_json,
        robustness_text,
        sample_warnings,
        shortfalls,
        so_far_text,
    )

    sizes = dict.fromkeys(deltas or map(positive, _DELTAS[attack]))
    levels = dict.fromkeys(thresholds or map(positive, _THRESHOLDS))
    attacks = [
        named_attack(attack, delta, level)
        for level in (levels if attack == "brightening" else [None])
        for delta in sizes
    ]
    methods = tuple(dict.fromkeys(methods))
    for method in methods:
        check_method(attacks[0], method)

    goal = OutputRange(*output_range) if output_range else None
    # The files serve every image, so their reading may take the time of all.
    budget = ResourceBudget(timeout and timeout * (count or DEFAULT_COUNT), resources)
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
    if min_accuracy is not None and not dataset.has_accuracy:
        raise click.UsageError("--min-accuracy needs images with labels, and no --output-range.")
    if not methods:
        methods = budget.spend(partial(default_methods, dataset.network, attacks[0]))
        if Method.AUTO in methods and timeout is None:
            timeout = _AUTO_SECONDS
    samples = [budget.spend(partial(choose_sample, dataset, each, count)) for each in attacks]
    for warning in (*dataset.warnings, *sample_warnings(dataset, samples)):
        warn(warning)

    bar = ProgressBar(len(methods) * sum(len(sample.goals) for sample in samples), sys.stderr)
    cells = []
    latest: list[Result] = []

    def on_image(index: int, result: Result) -> None:
        latest.append(result)
        bar.finish(Task(network, dataset.name, result.method))

    try:
        for sample, method in product(samples, methods):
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
            latest.clear()
            if as_json:
                bar.clear()
                click.echo(cell_json(cell, network, dataset))
    except KeyboardInterrupt:
        bar.clear()
        click.echo(so_far_text(cells, latest), err=True)
        raise
    finally:
        bar.clear()
    if not as_json:
        click.echo(robustness_text(cells, network, dataset))
    if min_accuracy is not None and (lines := list(shortfalls(cells, min_accuracy))):
        click.echo("\n".join(lines), err=True)
        sys.exit(Status.VIOLATED)
