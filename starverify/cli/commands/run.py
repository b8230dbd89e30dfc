"""`starverify run`: one network against its properties."""

import sys
from pathlib import Path

import click

from starverify.cli.exits import verdict_status
from starverify.cli.options.common import (
    FILE_NAME,
    FILE_PATH,
    allow_vacuous_option,
    expect_option,
    json_option,
    method_option,
    method_switches,
    report_option,
    timeout_option,
)
from starverify.cli.options.resources import resource_options
from starverify.cli.page_writing import check_page, reported, unless_unchecked
from starverify.cli.reporting_command import ReportingCommand
from starverify.formats.output_files import PLOT, PROOF, VNNCOMP_RESULT, check_outputs
from starverify.options import Method, Options
from starverify.parallel.resources import Resources
from starverify.report.machine.vnncomp_result import (
    revoke_result_file,
    start_result_file,
    write_result_file,
)
from starverify.report.page.placeholder import revoke_page
from starverify.verification.result import Result, Verdict


@click.command(
    cls=ReportingCommand, revokers={"--result-file": revoke_result_file, "--report": revoke_page}
)
@click.argument("network", metavar="NET", type=FILE_NAME)
@click.argument("properties", metavar="PROP...", type=FILE_NAME, nargs=-1, required=True)
@method_option
@allow_vacuous_option
@method_switches
@resource_options
@timeout_option
@json_option
@expect_option
@click.option(
    "--result-file",
    type=FILE_PATH,
    help="Also write the answer to this file, in the format of VNN-COMP.",
)
@click.option(
    "--reachable-set",
    type=FILE_PATH,
    metavar="FILE",
    help="Check against this set from `starverify reach --save`, and build none.",
)
@click.option(
    "--plot",
    type=FILE_PATH,
    metavar="FILE",
    help="Draw a classifier's counterexample in a .png, .svg or .pdf file.",
)
@click.option(
    "--proof",
    type=FILE_PATH,
    metavar="FILE",
    help="Write a proof of the verdict, for `starverify check`.",
)
@report_option
def run(
    network: str,
    properties: tuple[str, ...],
    method: Method,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
    expect: Verdict | None,
    result_file: Path | None,
    reachable_set: Path | None,
    plot: Path | None,
    proof: Path | None,
    page: Path | None,
) -> None:
    """Verify a network against one or more properties.

    NET is an ONNX file. PROP is a VNN-LIB file, which states the unsafe set.
    The exit status is 0 for SAFE, 1 for UNSAFE, 3 for UNKNOWN and 2 for bad input.

    \b
    Example:
      starverify run net.onnx prop.vnnlib --timeout 60
    """
    # First of all, since even the imports can fail.
    if result_file:
        if len(properties) > 1:
            raise click.UsageError("--result-file holds one answer, so give one property.")
        inputs = filter(None, [network, *properties, reachable_set])
        check_outputs([(result_file, VNNCOMP_RESULT)], inputs)
        start_result_file(result_file)
    if plot:
        from starverify.report.plots.figures import check_plot

        if len(properties) > 1:
            raise click.UsageError("--plot draws one counterexample, so give one property.")
        check_outputs(
            [(plot, PLOT)], filter(None, [network, *properties, reachable_set, result_file])
        )
        check_plot(plot)
    if proof:
        if len(properties) > 1:
            raise click.UsageError("--proof holds one proof, so give one property.")
        others = network, *properties, reachable_set, result_file, plot
        check_outputs([(proof, PROOF)], filter(None, others))
    check_page(page, [network, *properties, reachable_set, result_file, plot, proof])

    from starverify.analysis.batch.tasks import Task
    from starverify.cli.printing import Report, verify_and_print

    report: Report
    if as_json:
        from starverify.report.machine.json_lines import json_lines as report
    else:
        from starverify.report.text.verdicts import detailed_results as report

    tasks = [
        Task(network, name, method, timeout, options=options, proof=proof) for name in properties
    ]
    with reported(page, tasks, resources, {"saved set": reachable_set}) as evidence:
        outcomes = verify_and_print(
            tasks,
            report,
            resources=resources,
            share_walks=True,
            reachable_set=reachable_set,
            on_row=evidence.add if evidence else None,
        )
        if result_file and isinstance(outcomes[0], Result):
            write_result_file(result_file, outcomes[0])
        if plot and isinstance(outcomes[0], Result):
            _draw(plot, network, properties[0], options, outcomes[0])
            if evidence and outcomes[0].counterexample:
                evidence.plot = plot
    sys.exit(unless_unchecked(verdict_status(outcomes, expect), evidence))


def _draw(plot: Path, network: str, unsafe: str, options: Options, result: Result) -> None:
    from starverify.analysis.reading import read_query
    from starverify.cli.messages import warn
    from starverify.report.plots.counterexamples import plot_counterexample

    if result.counterexample:
        query = read_query(network, unsafe, allow_vacuous=True, **options.reading)
        plot_counterexample(plot, query, result)
    else:
        warn(f"{plot} was not written, since there is no counterexample")
