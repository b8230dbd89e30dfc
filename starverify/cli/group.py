"""`starverify` itself: the group of all the commands."""

from importlib import import_module
from importlib.util import find_spec

import click

from starverify import __version__
from starverify.cli import commands
from starverify.cli.exits import GroupWithExitStatuses
from starverify.cli.help import fit_help


class _Commands(GroupWithExitStatuses):
    """Imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        from pkgutil import iter_modules

        return [module.name for module in iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        module = f"{commands.__name__}.{name}"
        if not (name.isalpha() and find_spec(module)):
            return None
        command: click.Command = getattr(import_module(module), name)
        fit_help(command)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(version)s")
@click.version_option(
    "starverify", "--name", message="%(version)s", help="Show the solver's name and exit."
)
def starverify() -> None:
    """Prove that a neural network meets a property, or find an input on which it does not.

    \b
    Examples:
      starverify run net.onnx prop.vnnlib
      starverify table networks/*.onnx -p prop.vnnlib
      starverify batch instances.csv
    """
