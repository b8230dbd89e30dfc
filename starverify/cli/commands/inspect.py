"""`starverify inspect`: describes a network and a property as they are read."""

import sys
from pathlib import Path

import click

from starverify.cli.exits import Status
from starverify.cli.options.common import (
    FILE_NAME,
    allow_vacuous_option,
    gather_options,
    reading_options,
)
from starverify.errors import printable
from starverify.options import Options


@click.command()
@click.argument("network", metavar="NET", type=FILE_NAME)
@click.argument("prop", metavar="[PROP]", type=FILE_NAME, required=False)
@reading_options
@allow_vacuous_option
@gather_options
def inspect(network: str, prop: str | None, options: Options) -> None:
    """Show a network's layers, and a property in words.

    All that is unsupported is listed at once, and the exit status is then 2.

    \b
    Example:
      starverify inspect net.onnx prop.vnnlib
    """
    from starverify.analysis.inspection import inspect_files
    from starverify.report.text.inspection import network_lines, property_lines

    path = None if prop is None else Path(prop)
    found = inspect_files(network, path, allow_vacuous=options.allow_vacuous, **options.reading)
    paragraphs = [
        [f"Network {name}", *network_lines(*each)] for name, each in found.networks.items()
    ]
    if found.unsafe:
        paragraphs.append([f"Property {prop}", *property_lines(found.unsafe)])
    if paragraphs:
        click.echo("\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs))
    for fault in found.faults:
        click.echo(f"Error: {printable(fault)}", err=True)
    sys.exit(Status.BAD_INPUT if found.faults else Status.OK)
