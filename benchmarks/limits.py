"""How long after its timeout, a Ctrl-C or a SIGTERM does `starverify run` end?"""

import os
import signal
import subprocess
import time
from pathlib import Path

import click

from benchmarks.printing import print_table
from benchmarks.processes import Command
from benchmarks.verifiers import STARVERIFY

_METHODS = "auto", "exact", "approx", "zonotope", "abstract-domain"
_STOPS = {"timeout (0.5 s)": None, "Ctrl-C (1 s)": signal.SIGINT, "SIGTERM (1 s)": signal.SIGTERM}


def lateness(command: Command, seconds: float, stop: signal.Signals | None) -> str:
    """The clock starts with the process, so a timeout's figure includes the start-up."""
    words = [*command] if stop else [*command, "--timeout", seconds]
    due = time.monotonic() + seconds
    with subprocess.Popen(
        list(map(str, words)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        time.sleep(max(due - time.monotonic(), 0))
        if process.poll() is not None:
            return f"ended sooner, status {process.returncode}"
        if stop:
            os.killpg(process.pid, stop)
    return f"{time.monotonic() - due:.2f} s"


@click.command(help=__doc__)
@click.argument("network", type=click.Path(exists=True, path_type=Path))
@click.argument("prop", type=click.Path(exists=True, path_type=Path))
@click.option("-m", "--method", "methods", multiple=True, default=_METHODS, help="Repeat for more.")
@click.option("--after", default=2.0, help="The seconds after which the run is stopped.")
@click.option("-j", "--jobs", default=2, help="The processes that the run may use.")
def main(network: Path, prop: Path, methods: tuple[str, ...], after: float, jobs: int) -> None:
    run = [*STARVERIFY, "run", network, prop, "--jobs", jobs, "--method"]
    rows = (
        [method, *(lateness([*run, method], after, stop) for stop in _STOPS.values())]
        for method in methods
    )
    print_table(["method", *_STOPS], rows)


if __name__ == "__main__":
    main()
