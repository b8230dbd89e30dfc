"""`starverify supports`: the capabilities, as VNN-LIB 2.0 asks for them."""

from collections.abc import Callable

import click

from starverify.formats.capabilities import CAPABILITIES


def _a_flag_for_each(command: Callable[..., None]) -> Callable[..., None]:
    for name, capability in reversed(CAPABILITIES.items()):
        command = click.option(f"--{name}", is_flag=True, help=capability.meaning)(command)
    return command


@click.command()
@_a_flag_for_each
def supports(**flags: bool) -> None:
    """Print one capability, a value a line, as the VNN-LIB 2.0 standard asks.

    \b
    Example:
      starverify supports --onnx-operators
    """
    asked = [name.replace("_", "-") for name, is_given in flags.items() if is_given]
    if len(asked) != 1:
        raise click.UsageError("Ask for one capability, such as --onnx-operators.")
    for value in CAPABILITIES[asked[0]].values():
        click.echo(value)
