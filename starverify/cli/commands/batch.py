"""`starverify batch`: the instances that a CSV file lists."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from starverify.cli.exits import Status, reading_status, verdict_status
from starverify.cli.options.common import (
    FILE_PATH,
    allow_vacuous_option,
    json_option,
    method_option,
    method_switches,
    report_option,
    timeout_option,
)
from starverify.cli.options.resources import resource_options
from starverify.cli.page_writing import check_page, reported, unless_unchecked
from starverify.cli.reporting_command import ReportingCommand
from starverify.errors import printable
from starverify.formats.output_files import (
    BATCH_RESULTS,
    JUNIT_REPORT,
    check_outputs,
    locked,
    replacing,
)
from starverify.formats.results.instances import read_instances
from starverify.options import Method, Options
from starverify.parallel.resources import Resources
from starverify.report.machine.junit_xml import revoke_report, unfinished_report
from starverify.report.page.placeholder import revoke_page


@click.command(cls=ReportingCommand, revokers={"--junit": revoke_report, "--report": revoke_page})
@click.argument("listing", metavar="INSTANCES.csv", type=FILE_PATH)
@click.option(
    "--expected",
    type=FILE_PATH,
    help="Exit with 1 unless the instances and verdicts are those of this CSV file, such as an "
    "earlier --output.",
)
@click.option("--output", type=FILE_PATH, help="Write each result to this CSV file as it comes.")
@click.option(
    "--resume", is_flag=True, help="Keep the results in --output that are still up to date."
)
@click.option("--junit", type=FILE_PATH, help="Write a JUnit report to this file, for a CI system.")
@click.option(
    "--proofs",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write a proof of each verdict in this folder, for `starverify check`.",
)
@report_option
@method_option
@allow_vacuous_option
@method_switches
@resource_options
@timeout_option
@json_option
def batch(
    listing: Path,
    expected: Path | None,
    output: Path | None,
    resume: bool,
    junit: Path | None,
    proofs: Path | None,
    page: Path | None,
    method: Method,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Verify each instance that a CSV file lists.

    A row is network,property[,seconds], with paths relative to the file.
    That of a closed loop is problem.toml[,seconds].
    --timeout overrides the file's seconds. Without --expected, the exit status is 1 if any
    instance is UNSAFE, else 3 if any is UNKNOWN, and 0 if all are SAFE.

    \b
    Examples:
      starverify batch instances.csv --output results.csv --resume
      starverify batch instances.csv --expected results.csv --junit report.xml
    """
    if resume and not output:
        raise click.UsageError("--resume goes on from the file of --output, so give that too.")

    from starverify.analysis.batch.journal import Journal
    from starverify.analysis.batch.provenance import InputFiles
    from starverify.analysis.batch.tasks import Row, Task
    from starverify.cli.printing import verify_and_print
    from starverify.formats.results.expectations import read_expectations
    from starverify.report.machine.json_lines import json_lines
    from starverify.report.machine.junit import junit_report
    from starverify.report.text.regression import find_mismatches, mismatches_text
    from starverify.report.text.verdicts import lines_and_summary

    tasks = [
        Task(each.network, each.property, method, timeout or each.timeout, listing.parent, options)
        for each in read_instances(listing)
    ]
    names = [(task.network, task.property) for task in tasks]
    expectations = read_expectations(expected, names, listing.parent) if expected else None
    files = InputFiles(tasks if output or junit or as_json else ())
    inputs = filter(None, [listing, expected, *files.paths])
    check_outputs([(output, BATCH_RESULTS), (junit, JUNIT_REPORT)], inputs)
    check_page(page, [listing, expected, output, junit, proofs])
    if junit:
        with replacing(junit, JUNIT_REPORT) as file:
            file.write(unfinished_report())
    if proofs:
        from starverify.analysis.batch.proof_folders import with_proofs

        tasks = with_proofs(tasks, proofs)

    with ExitStack() as stack:
        journal = None
        if output:
            stack.enter_context(locked(output))
            journal = Journal(output, tasks, files, resources, resume=resume)
            for note in journal.notes:
                click.echo(printable(note), err=True)
        lists = {"list": listing, "expected verdicts": expected}
        evidence = stack.enter_context(reported(page, tasks, resources, lists))
        report = partial(json_lines, files=files) if as_json else lines_and_summary
        outcomes = verify_and_print(
            tasks,
            report,
            resources=resources,
            journal=journal,
            on_row=evidence.add if evidence else None,
        )
        rows = list(map(Row, tasks, outcomes))
        mismatches = list(find_mismatches(rows, expectations)) if expectations else None
        if junit:
            with replacing(junit, JUNIT_REPORT) as file:
                file.write(junit_report(str(listing), rows, mismatches, files))
        status = verdict_status(outcomes)
        if mismatches is not None:
            comparison = mismatches_text(mismatches, len(rows))
            click.echo(comparison, err=as_json)
            if evidence:
                evidence.comparison = comparison.splitlines()
            has_regressed = any(each.is_regression for each in mismatches)
            status = Status.VIOLATED if has_regressed else reading_status(outcomes)
    sys.exit(unless_unchecked(status, evidence))
