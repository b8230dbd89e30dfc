"""`starverify batch`: the instances that a CSV file lists."""

import sys
from functools import partial
from pathlib import Path

import click

from starverify.cli.exits import Status, reading_status
from starverify.cli.options.common import (
    FILE_PATH,
    json_option,
    method_option,
    method_switches,
    timeout_option,
)
from starverify.cli.options.resources import resource_options
from starverify.formats.results.instances import read_instances
from starverify.options import Method, Options
from starverify.parallel.resources import Resources


@click.command()
@click.argument("listing", metavar="INSTANCES.csv", type=FILE_PATH)
@click.option(
    "--expected",
    type=FILE_PATH,
    help="Exit with 1 if a verdict is not the one in this CSV file, such as an earlier --output.",
)
@click.option("--output", type=FILE_PATH, help="Write each result to this CSV file as it comes.")
@click.option(
    "--resume", is_flag=True, help="Keep the results in --output that are still up to date."
)
@click.option("--junit", type=FILE_PATH, help="Write a JUnit report to this file, for a CI system.")
@method_option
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
    method: Method,
    options: Options,
    resources: Resources,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Verify each instance that a CSV file lists.

    A row is network,property[,seconds], with paths relative to the file.
    --timeout overrides the file's seconds.

    \b
    Examples:
      starverify batch instances.csv --output results.csv --resume
      starverify batch instances.csv --expected results.csv --junit report.xml
    """
    if resume and not output:
        raise click.UsageError("--resume goes on from the file of --output, so give that too.")

    from starverify.analysis.batch.provenance import InputFiles
    from starverify.analysis.batch.tasks import Row, Task
    from starverify.cli.printing import verify_and_print
    from starverify.formats.output_files import check_outputs, replacing
    from starverify.formats.results.expectations import read_expectations
    from starverify.report.machine.journal import Journal
    from starverify.report.machine.json_lines import json_lines
    from starverify.report.machine.junit import junit_report, unfinished_report
    from starverify.report.text.regression import changes_text, checks_of
    from starverify.report.text.verdicts import lines_and_summary

    tasks = [
        Task(each.network, each.property, method, timeout or each.timeout, listing.parent, options)
        for each in read_instances(listing)
    ]
    names = [(task.network, task.property) for task in tasks]
    expectations = read_expectations(expected, names, listing.parent) if expected else {}
    files = InputFiles(tasks if output or junit or as_json else ())
    check_outputs([output, junit], filter(None, [listing, expected, *files.paths]))
    journal = Journal(output, tasks, files, resume=resume) if output else None
    for note in journal.notes if journal else ():
        click.echo(note, err=True)
    if junit:
        with replacing(junit) as file:
            file.write(unfinished_report(str(listing)))

    report = partial(json_lines, files=files) if as_json else lines_and_summary
    outcomes = verify_and_print(tasks, report, resources=resources, journal=journal)

    checks = checks_of(list(map(Row, tasks, outcomes)), expectations)
    if junit:
        with replacing(junit) as file:
            file.write(junit_report(str(listing), checks, files))
    if expected:
        click.echo(changes_text(checks), err=as_json)
    is_contradicted = any(check.is_contradicted for check in checks)
    sys.exit(Status.VIOLATED if is_contradicted else reading_status(outcomes))
