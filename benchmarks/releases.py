"""Time the short jobs on ACAS Xu beside another installation, such as the last release."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.printing import print_table
from benchmarks.processes import Command, Finished, measure, measure_success
from benchmarks.reachability import BARE_IMPORTS, Setup, median_seconds
from benchmarks.verifiers import STARVERIFY

COLUMNS = "job", "this one", "the other", "times as fast"
# Or else the import starts a thread that reports over the network. starverify sets it too.
IMPORTS = "env", "ORT_DISABLE_TELEMETRY=1", sys.executable, "-c", BARE_IMPORTS


def measure_verdicts(command: Command) -> Finished:
    """The status 1 only says that something is UNSAFE."""
    finished = measure(command)
    if finished.status not in (0, 1) or not finished.stdout:
        raise finished.failure()
    return finished


def check_same(runs: Sequence[Finished], keys: Sequence[str]) -> None:
    """Speed counts only if all the runs found the same."""
    first, *others = (
        [[json.loads(line)[key] for key in keys] for line in run.stdout.splitlines()]
        for run in runs
    )
    if any(other != first for other in others):
        raise click.ClickException(f"the installations differ in {' or '.join(keys)}")


def row(job: str, ours: float, theirs: float) -> tuple[str, ...]:
    return job, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.2f}"


def loop_seconds(setup: Setup, programs: Sequence[Command]) -> list[float]:
    """Each program's total for a `run` of every network, and then that of the bare imports."""
    rounds = []
    for network in sorted((setup.folder / "onnx").glob("*.onnx")):
        arguments = "run", network, setup.property(3), "--jobs", setup.jobs
        runs = [measure_verdicts([*program, *arguments]) for program in programs]
        if len({run.status for run in runs}) > 1:
            raise click.ClickException(f"the installations differ on {network}")
        rounds.append([run.seconds for run in (*runs, measure_success(IMPORTS))])
    return list(map(sum, zip(*rounds, strict=True)))


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("other", type=shlex.split, metavar="COMMAND")
@click.option("--repeats", default=3, type=click.IntRange(1), help="The runs behind each median.")
@click.option("-j", "--jobs", default=2, help="The cores that each is told to use.")
def main(folder: Path, other: list[str], repeats: int, jobs: int) -> None:
    """Measure on the ACAS Xu FOLDER. COMMAND starts the other starverify."""
    setup, programs = Setup(folder, jobs, repeats, None, 0), [STARVERIFY, other]
    table = "table", *setup.table_arguments(), "--method"
    work = {
        "`exact`, 90 instances": ((*table, "exact"), ("verdict", "stars")),
        "`approx`, 90 instances": ((*table, "approx"), ("verdict", "stars")),
        "`batch`, 186 instances": (("batch", folder / "instances.csv"), ("verdict",)),
    }
    rows = []
    for job, (arguments, keys) in work.items():
        commands = [[*program, *arguments, "--jobs", jobs, "--json"] for program in programs]
        # They alternate, so that the machine's drift hits both alike.
        runs = [measure_verdicts(command) for command in commands * repeats]
        check_same(runs, keys)
        rows.append(row(job, median_seconds(runs[::2]), median_seconds(runs[1::2])))
    our_loop, their_loop, imports = loop_seconds(setup, programs)
    print_table(COLUMNS, [*rows, row("a `run` for each network, property 3", our_loop, their_loop)])
    click.echo(
        f"\nThe runs take {our_loop / imports:.2f} and {their_loop / imports:.2f} times as long as "
        f"`{BARE_IMPORTS}` as often, which takes {imports:.2f} s."
    )


if __name__ == "__main__":
    main()
