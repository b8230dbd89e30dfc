"""The command line.

A command imports what it needs when it runs. So `--help` is quick, and numpy loads only after
`main` has limited its threads.
"""

import io
import os
import sys

import click

from starverify.cli.batch import batch
from starverify.cli.exits import GroupWithExitStatuses
from starverify.cli.run import run
from starverify.cli.table import table


@click.group(
    cls=GroupWithExitStatuses,
    commands=[run, table, batch],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="starverify", message="%(version)s")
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
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # A file's name that the terminal cannot spell must not cost the result.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    starverify(prog_name="starverify")
