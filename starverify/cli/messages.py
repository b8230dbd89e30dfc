"""Warnings on standard error."""

import click

from starverify.errors import printable


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)
