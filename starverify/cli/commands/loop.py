"""`starverify loop`: a controller together with its plant."""

import sys
from pathlib import Path

import click

from starverify.cli.exits import overall_status, worker_pipe_failures
from starverify.cli.options.common import (
    FILE_NAME,
    FILE_PATH,
    allow_vacuous_option,
    arithmetic_option,
    expect_option,
    gather_options,
    json_option,
    reading_options,
    report_option,
    timeout_option,
)
from starverify.cli.options.resources import resource_options
from starverify.cli.page_writing import check_page, reported
from starverify.cli.reporting_command import ReportingCommand
from starverify.errors import InputError, printable
from starverify.formats.output_files import PLOT, TUBE, check_outputs
from starverify.options import Method, Options
from starverify.parallel.resources import Resources
from starverify.report.page.placeholder import revoke_page
from starverify.report.plots.figures import check_plot
from starverify.verification.result import Verdict


@click.command(cls=ReportingCommand, revokers={"--report": revoke_page})
@click.argument("problem", metavar="PROBLEM.toml", type=FILE_NAME)
@click.option(
    "--plot",
    type=FILE_PATH,
    metavar="FILE",
    help="Draw the reachable tube in a .png, .svg or .pdf file.",
)
@click.option(
    *("--pair", "pairs"),
    nargs=2,
    multiple=True,
    metavar="A B",
    help="The axes of a panel of the plot: time, or an expression of the states, like gap or "
    "gap=Title; repeat it for more.",
)
@click.option(
    "--save", type=FILE_PATH, metavar="FILE", help="Write each state's bounds over time, as CSV."
)
@report_option
@allow_vacuous_option
@arithmetic_option
@reading_options
@gather_options
@resource_options
@timeout_option
@json_option
@expect_option
def loop(
    problem: str,
    plot: Path | None,
    pairs: tuple[tuple[str, str], ...],
    save: Path | None,
    page: Path | None,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
    expect: Verdict | None,
) -> None:
    """Verify a controller together with its plant.

    PROBLEM.toml names the network, and states the plant, the initial set and the requirements.
    The exit status is 0 for SAFE, 1 for UNSAFE, 3 for UNKNOWN and 2 for bad input.

    \b
    Example:
      starverify loop cruise.toml --plot tube.png --pair time gap
    """
    if pairs and not plot:
        raise click.UsageError("--pair chooses the axes of a plot, so it needs --plot.")
    check_outputs([(save, TUBE), (plot, PLOT)], [problem])
    check_page(page, [problem, save, plot])
    if plot:
        check_plot(plot)

    from starverify.analysis.batch.tasks import Task
    from starverify.analysis.budget import ResourceBudget
    from starverify.analysis.loop.instance import LoopInstance, states_of
    from starverify.analysis.loop.views import Views
    from starverify.graph.loop.expressions import Expression
    from starverify.graph.loop.problem import LoopProblem
    from starverify.report.machine.loop import loop_error_json, loop_json, save_tube
    from starverify.report.plots.loop import plot_loop
    from starverify.report.progress import ProgressBar
    from starverify.report.text.loop import loop_text

    views: list[Views] = []

    def quantities(read: LoopProblem) -> dict[str, Expression]:
        views.extend([Views(read, pairs)] if plot else [])
        return (states_of(read) if save else {}) | (views[0].quantities() if plot else {})

    instance = LoopInstance(Path(problem), options, ResourceBudget(timeout, resources), quantities)
    bar, task = (
        ProgressBar(1, sys.stderr),
        Task(problem, problem, Method.AUTO, timeout, options=options),
    )
    with reported(page, [task], resources, {}, are_loops=True) as evidence:
        try:
            with worker_pipe_failures():
                result = instance.run(lambda progress: bar.update(task, progress))
        except InputError as error:
            if evidence:
                evidence.entries[0].outcome = error
            if as_json:
                click.echo(loop_error_json(problem, error))
            raise
        finally:
            bar.clear()
        if evidence:
            evidence.entries[0].outcome = result
        for warning in result.warnings:
            click.echo(printable(f"Warning: {problem}: {warning}"), err=True)
        click.echo((loop_json if as_json else loop_text)(problem, result))
        if result.tube and instance.verification:
            if save:
                save_tube(result.tube, instance.verification.problem.states, save)
            if plot:
                plot_loop(views[0], result, Path(problem).name, plot)
                if evidence:
                    evidence.plot = plot
        elif save or plot:
            click.echo("Warning: the search never began, so there is no tube to write", err=True)
    sys.exit(overall_status([result.verdict], expect))
