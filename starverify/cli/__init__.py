"""The command line.

A command imports what it needs when it runs. So `--help` is quick, and numpy loads only after
`main` has limited its threads.
"""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

import click

from starverify import __version__
from starverify.cli import commands
from starverify.cli.exits import GroupWithExitStatuses, unwind_on_signals
from starverify.cli.help import fit_help
from starverify.parallel.resources import THREAD_VARIABLES

# More objects than the imports of any command make.
_OBJECTS_AT_START = 200_000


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


def main() -> None:
    # The parallelism comes from processes, and the libraries' thread pools slow the start.
    for variable in THREAD_VARIABLES:
        os.environ.setdefault(variable, "1")
    # multiprocess falls back on pickle, which is enough here, and then loads twice as fast.
    sys.modules.setdefault("dill", None)  # type: ignore[arg-type]
    # A file name that the terminal cannot encode must not lose the result.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _collect_garbage_later()
    unwind_on_signals()
    statuses: list[object] = []
    # Registered before the handlers of the libraries, so that it runs after them.
    atexit.register(_skip_teardown, statuses)
    try:
        starverify(prog_name="starverify")
    except SystemExit as ending:
        statuses.append(ending.code)
        raise


def _collect_garbage_later() -> None:
    """Collections during the imports find nothing, and take a quarter of a short run."""
    usual = gc.get_threshold()

    def restore(phase: str, info: object) -> None:
        gc.set_threshold(*usual)
        gc.callbacks.remove(restore)

    gc.set_threshold(_OBJECTS_AT_START)
    gc.callbacks.append(restore)


def _skip_teardown(statuses: list[object]) -> None:
    """Leave without freeing the modules one by one. The commands close their own files."""
    if statuses and isinstance(statuses[0], int):
        with suppress(OSError, ValueError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(statuses[0])
