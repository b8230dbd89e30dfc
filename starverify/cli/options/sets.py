"""The options that `reach` and `counterset` share."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from starverify.cli.options.common import FILE_PATH, json_option, timeout_meaning
from starverify.cli.options.resources import resource_options
from starverify.formats.output_files import PLOT, SAVED_SET, check_outputs
from starverify.report.plots.figures import check_plot

_OPTIONS: tuple[Callable[[Callable[..., None]], Callable[..., None]], ...] = (
    resource_options,
    timeout_meaning("Give up on a set after this time, and exit with 3."),
    json_option,
    click.option("--save", type=FILE_PATH, metavar="FILE", help="Write the set to this file."),
    click.option(
        "--plot", type=FILE_PATH, metavar="FILE", help="Draw the set in a .png, .svg or .pdf file."
    ),
    click.option(
        "--pair",
        "pairs",
        nargs=2,
        multiple=True,
        metavar="A B",
        help="The axes of a panel of the plot, like X_0, Y_4 or Y_4=Title; repeat it for more.",
    ),
)


def set_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def check_files(
    inputs: Sequence[str], save: Path | None, plot: Path | None, pairs: Sequence[object]
) -> None:
    if pairs and not plot:
        raise click.UsageError("--pair chooses the axes of a plot, so it needs --plot.")
    check_outputs([(save, SAVED_SET), (plot, PLOT)], inputs)
    if plot:
        check_plot(plot)
