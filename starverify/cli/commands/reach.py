"""`starverify reach`: the outputs that a region of inputs can give."""

import sys
from functools import partial
from pathlib import Path

import click

from starverify.cli.exits import Status
from starverify.cli.messages import warn
from starverify.cli.options.boxes import Ends, region, region_options
from starverify.cli.options.common import (
    FILE_NAME,
    allow_vacuous_option,
    method_switches,
    methods_option,
)
from starverify.cli.options.sets import check_files, set_options
from starverify.options import Method, Options
from starverify.parallel.resources import Resources
from starverify.verification.result import Reason


@click.command()
@click.argument("network", metavar="NET", type=FILE_NAME)
@region_options
@methods_option(
    [Method.EXACT],
    "How to find the ranges; repeat it to compare. auto refines them, for any activations.",
)
@click.option(
    "--tolerance",
    metavar="T",
    help="For auto: how close each bound must be to an attained value. "
    "It is a number, or by default 1% of the output's range.",
)
@allow_vacuous_option
@method_switches
@set_options
def reach(
    network: str,
    property_name: str | None,
    box: Ends,
    methods: tuple[Method, ...],
    tolerance: str | None,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
    save: Path | None,
    plot: Path | None,
    pairs: tuple[tuple[str, str], ...],
) -> None:
    """Find the range of each output over a box, or a property's input region.

    The exact method also gives the input that attains each bound. A saved set can answer other
    properties, by `starverify run --reachable-set`.

    \b
    Examples:
      starverify reach net.onnx --box -1 1 -m auto --tolerance 0.001
      starverify reach net.onnx prop.vnnlib -m exact -m approx --plot set.png --pair Y_0 Y_4
    """
    if save and len(set(methods)) > 1:
        raise click.UsageError("--save holds one set, so give one method.")
    if tolerance is not None and Method.AUTO not in methods:
        raise click.UsageError("--tolerance goes only with -m auto.")
    check_files([network, *filter(None, [property_name])], save, plot, pairs)
    inputs = region(property_name, box)

    from starverify import api
    from starverify.analysis.batch.tasks import Task
    from starverify.analysis.budget import ResourceBudget
    from starverify.analysis.reach.projections import output_planes, parse_plane
    from starverify.analysis.reach.set_building import is_refined, method_for
    from starverify.cli.set_printing import build_and_print, plot_title, read_or_exit
    from starverify.report.text.sets import reach_json, reach_text

    task_of = partial(Task, network, property_name or "--box", options=options)
    asked = list(map(task_of, dict.fromkeys(methods)))
    report = reach_json if as_json else reach_text
    budget = ResourceBudget(timeout, resources)
    query = read_or_exit(asked, report, budget, inputs)
    unsafe = query.property
    needs_set = bool(save or plot)
    refines = Method.AUTO in methods and is_refined(
        query, Method.AUTO, tolerance, needs_set=needs_set
    )
    chosen = dict.fromkeys(each if refines else method_for(query, each) for each in methods)
    planes = [parse_plane(pair, "Y", unsafe) for pair in pairs] or output_planes(unsafe)
    build = partial(api.reach, query, options=options, planes=planes if plot else ())
    sets = {}
    for task in map(task_of, chosen):
        own = tolerance if task.method is Method.AUTO else None
        by_method = partial(build, method=task.method, tolerance=own)
        if built := build_and_print(task, by_method, report, budget, save):
            sets[task.method] = built
        elif plot:
            warn(f"the set of -m {task.method} is unfinished, and is not drawn")
    if plot and sets:
        from starverify.report.plots.figures import save_figure
        from starverify.report.plots.sets import reach_figure

        save_figure(reach_figure(sets, planes, unsafe, plot_title(task)), plot)
    finished = [each for each in sets.values() if each.reason in (None, Reason.ROUNDING)]
    sys.exit(Status.OK if len(finished) == len(chosen) else Status.UNKNOWN)
