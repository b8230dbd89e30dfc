"""`starverify counterset`: every input that violates a property."""

import sys
from functools import partial
from pathlib import Path

import click

from starverify.cli.exits import Status
from starverify.cli.messages import warn
from starverify.cli.options.common import (
    FILE_NAME,
    allow_vacuous_option,
    arithmetic_option,
    gather_options,
    reading_options,
)
from starverify.cli.options.sets import check_files, set_options
from starverify.options import Method, Options
from starverify.parallel.resources import Resources

_MOST_SAMPLES = 1_000_000


@click.command()
@click.argument("network", metavar="NET", type=FILE_NAME)
@click.argument("property_name", metavar="PROP", type=FILE_NAME)
@arithmetic_option
@reading_options
@allow_vacuous_option
@gather_options
@set_options
@click.option(
    "--sample",
    "samples",
    type=click.IntRange(0, _MOST_SAMPLES),
    default=0,
    metavar="N",
    help="Also print this many counterexamples from all over the set.",
)
def counterset(
    network: str,
    property_name: str,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
    save: Path | None,
    plot: Path | None,
    pairs: tuple[tuple[str, str], ...],
    samples: int,
) -> None:
    """Find all the inputs that violate a property, and their share of its region.

    The set is a union of polytopes, from the exact method.

    \b
    Example:
      starverify counterset net.onnx prop.vnnlib --plot inputs.png --sample 10
    """
    check_files([network, property_name], save, plot, pairs)

    from starverify import api
    from starverify.analysis.batch.tasks import Task
    from starverify.analysis.budget import ResourceBudget
    from starverify.analysis.reach.projections import input_planes, parse_plane
    from starverify.cli.set_printing import build_and_print, plot_title, read_or_exit
    from starverify.report.text.sets import counter_inputs_json, counter_inputs_text

    task = Task(network, property_name, Method.EXACT, options=options)
    report = counter_inputs_json if as_json else counter_inputs_text
    budget = ResourceBudget(timeout, resources)
    query = read_or_exit([task], report, budget)
    unsafe = query.property
    planes = [parse_plane(pair, "X", unsafe) for pair in pairs] or input_planes(unsafe)
    build = partial(
        api.counterset, query, options=options, samples=samples, planes=planes if plot else ()
    )
    found = build_and_print(task, build, report, budget, save)
    if plot and found:
        from starverify.report.plots.figures import save_figure
        from starverify.report.plots.sets import counter_inputs_figure

        save_figure(counter_inputs_figure(found, planes, unsafe, plot_title(task)), plot)
    elif plot:
        warn("the set is unfinished, and is not drawn")
    sys.exit(Status.OK if found else Status.UNKNOWN)
