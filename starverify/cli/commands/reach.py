"""`starverify reach`: the outputs that a region of inputs can give."""

import sys
from functools import partial
from pathlib import Path

import click

from starverify.cli.exits import Status
from starverify.cli.messages import warn
from starverify.cli.options.common import (
    FILE_NAME,
    allow_vacuous_option,
    method_switches,
    methods_option,
)
from starverify.cli.options.sets import check_files, set_options
from starverify.options import Method, Options
from starverify.parallel.resources import Resources


@click.command()
@click.argument("network", metavar="NET", type=FILE_NAME)
@click.argument("property_name", metavar="PROP", type=FILE_NAME)
@methods_option(
    [Method.EXACT],
    "How to build the set; repeat it to compare. auto is exact if it applies, else approx.",
)
@allow_vacuous_option
@method_switches
@set_options
def reach(
    network: str,
    property_name: str,
    methods: tuple[Method, ...],
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
    save: Path | None,
    plot: Path | None,
    pairs: tuple[tuple[str, str], ...],
) -> None:
    """Find the range of each output over a property's input region.

    The exact method also gives the input that attains each bound. A saved set can answer other
    properties, by `starverify run --reachable-set`.

    \b
    Example:
      starverify reach net.onnx prop.vnnlib -m exact -m approx --plot set.png --pair Y_0 Y_4
    """
    if save and len(set(methods)) > 1:
        raise click.UsageError("--save holds one set, so give one method.")
    check_files([network, property_name], save, plot, pairs)

    from starverify import api
    from starverify.analysis.batch.tasks import Task
    from starverify.analysis.budget import ResourceBudget
    from starverify.analysis.reach.projections import output_planes, parse_plane
    from starverify.analysis.reach.set_building import method_for
    from starverify.cli.set_printing import build_and_print, plot_title, read_or_exit
    from starverify.report.text.sets import reach_json, reach_text

    task_of = partial(Task, network, property_name, options=options)
    asked = list(map(task_of, dict.fromkeys(methods)))
    report = reach_json if as_json else reach_text
    budget = ResourceBudget(timeout, resources)
    query = read_or_exit(asked, report, budget)
    unsafe = query.property
    chosen = dict.fromkeys(method_for(query, task.method) for task in asked)
    planes = [parse_plane(pair, "Y", unsafe) for pair in pairs] or output_planes(unsafe)
    build = partial(api.reach, query, options=options, planes=planes if plot else ())
    sets = {}
    for task in map(task_of, chosen):
        by_method = partial(build, method=task.method)
        if built := build_and_print(task, by_method, report, budget, save):
            sets[task.method] = built
        elif plot:
            warn(f"the set of -m {task.method} is unfinished, and is not drawn")
    if plot and sets:
        from starverify.report.plots.figures import save_figure
        from starverify.report.plots.sets import reach_figure

        save_figure(reach_figure(sets, planes, unsafe, plot_title(task)), plot)
    sys.exit(Status.OK if len(sets) == len(chosen) else Status.UNKNOWN)
