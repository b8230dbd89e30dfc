"""`starverify batch`: the instances that a CSV file lists."""

import sys
from pathlib import Path

import click

from starverify.cli.exits import reading_status
from starverify.cli.options import (
    json_option,
    method_option,
    method_switches,
    timeout_option,
)
from starverify.cli.resource_options import resource_options
from starverify.formats.instances import read_instances
from starverify.parallel.resources import Resources
from starverify.search.result import Method, Options


@click.command()
@click.argument("listing", metavar="INSTANCES.csv", type=click.Path(readable=False, path_type=Path))
@method_option
@method_switches
@resource_options
@timeout_option
@json_option
def batch(
    listing: Path,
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
    Example:
      starverify batch benchmark/instances.csv --timeout 30 --json
    """
    from starverify.analysis.batch import Task
    from starverify.cli.printing import verify_and_print
    from starverify.report.json_lines import json_lines
    from starverify.report.text import lines_and_summary

    tasks = [
        Task(each.network, each.property, method, timeout or each.timeout, listing.parent, options)
        for each in read_instances(listing)
    ]
    report = json_lines if as_json else lines_and_summary
    sys.exit(reading_status(verify_and_print(tasks, report, resources=resources)))
