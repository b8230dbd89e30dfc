"""Time the exact and approximate star methods on ACAS Xu, each beside a yardstick."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click

from benchmarks.instances import Outcome, read_instances
from benchmarks.printing import print_progress, print_table
from benchmarks.processes import Command, Finished, measure_success
from benchmarks.verifiers import STARVERIFY, Loop

# How many of the 45 networks each method proves safe, by property: the paper's Tables 1 and 2.
PROVED = {"exact": {3: 42, 4: 42}, "approx": {3: 29, 4: 32}}
HIGHS_BASELINE = (sys.executable, Path(__file__).with_name("highs_baseline.py"))
BARE_IMPORTS = "import numpy, onnx, onnxruntime, click, rich.console"
# A start is short and so it is noisy, but it is also cheap to repeat.
STARTS_PER_REPEAT = 5


class Row(NamedTuple):
    measure: str
    starverify: str
    yardstick: str
    result: str
    target: str


@dataclass(frozen=True)
class Setup:
    folder: Path
    jobs: int
    repeats: int
    peer: Loop | None
    peer_timeout: float

    def network(self, name: str) -> Path:
        return self.folder / "onnx" / f"ACASXU_run2a_{name}_batch_2000.onnx"

    def property(self, number: int) -> Path:
        return self.folder / "vnnlib" / f"prop_{number}.vnnlib"

    def table_arguments(self) -> Command:
        networks = [self.network(f"{a}_{b}") for a in range(1, 6) for b in range(1, 10)]
        return [*networks, "-p", self.property(3), "-p", self.property(4)]

    def table(self, method: str) -> Command:
        options = ["--method", method, "--jobs", self.jobs, "--json"]
        return [*STARVERIFY, "table", *self.table_arguments(), *options]

    def run(self, network: str, number: int, jobs: int) -> Command:
        files = [self.network(network), self.property(number)]
        return [*STARVERIFY, "run", *files, "--method", "exact", "--jobs", jobs]


def take_turns(commands: Sequence[Command], repeats: int) -> list[list[Finished]]:
    """The runs of each command. They alternate, so that the machine's drift hits all alike."""
    rounds = [[measure_success(command) for command in commands] for _ in range(repeats)]
    return [list(runs) for runs in zip(*rounds, strict=True)]


def median_seconds(runs: Sequence[Finished]) -> float:
    return median(run.seconds for run in runs)


def check_proofs(runs: Sequence[Finished], method: str) -> None:
    """Speed counts only if the work was done."""
    for run in runs:
        rows = [json.loads(line) for line in run.stdout.splitlines()]
        safe = [Path(row["property"]).stem for row in rows if row["verdict"] == "SAFE"]
        proved = {number: safe.count(f"prop_{number}") for number in PROVED[method]}
        if proved != PROVED[method]:
            raise click.ClickException(f"`{run.command}` proved {proved}, not {PROVED[method]}")


def exact(setup: Setup) -> list[Row]:
    def our_runs() -> list[Finished]:
        runs = [measure_success(setup.table("exact")) for _ in range(setup.repeats)]
        check_proofs(runs, "exact")
        return runs

    row = partial(Row, "exact, 90 instances", target="50 times faster than nnenum's exact mode")
    before = our_runs()
    if setup.peer is None:
        return [row(f"{median_seconds(before):.2f} s", "no --peer given", "")]
    instances = [
        instance
        for instance in read_instances(setup.folder, setup.peer_timeout)
        if Path(instance.property).stem in ("prop_3", "prop_4")
    ]
    peer = setup.peer.attempt_all(instances, setup.jobs, print_progress)
    # The peer takes minutes, in which the machine's speed can drift.
    ours = median_seconds(before + our_runs())
    yardstick = f"{peer.seconds:.1f} s for the peer, which solved {peer.count(Outcome.SOLVED)}"
    return [row(f"{ours:.2f} s", yardstick, f"{peer.seconds / ours:.1f} times faster")]


def approx(setup: Setup) -> list[Row]:
    commands = [setup.table("approx"), [*HIGHS_BASELINE, *setup.table_arguments()]]
    our_runs, baseline_runs = take_turns(commands, setup.repeats)
    check_proofs(our_runs + baseline_runs, "approx")
    ours, baseline = median_seconds(our_runs), median_seconds(baseline_runs)
    return [
        Row(
            "approx, 90 instances",
            f"{ours:.2f} s",
            f"{baseline:.2f} s with plain warm highspy",
            f"{baseline / ours:.1f} times faster",
            "3 times faster",
        )
    ]


def startup(setup: Setup) -> list[Row]:
    commands = [setup.run("5_7", 3, setup.jobs), [sys.executable, "-c", BARE_IMPORTS]]
    ours, imports = map(median_seconds, take_turns(commands, STARTS_PER_REPEAT * setup.repeats))
    return [
        Row(
            "a whole `run` of 5_7, property 3",
            f"{ours:.3f} s",
            f"{imports:.3f} s for `{BARE_IMPORTS}`",
            f"{ours / imports:.2f} times as long",
            "at most 1.6 times",
        )
    ]


def scaling(setup: Setup) -> list[Row]:
    commands = [setup.run("4_6", 1, jobs) for jobs in (1, setup.jobs)]
    serial_runs, parallel_runs = take_turns(commands, setup.repeats)
    serial, parallel = median_seconds(serial_runs), median_seconds(parallel_runs)
    peak = max(run.peak_megabytes for run in serial_runs + parallel_runs)
    return [
        Row(
            f"exact, 4_6, property 1, `-j {setup.jobs}`",
            f"{parallel:.2f} s",
            f"{serial:.2f} s with `-j 1`",
            f"{serial / parallel:.2f} times faster",
            "1.8 times faster on two cores",
        ),
        Row("its largest process", f"{peak:.0f} MB", "", "", "under 200 MB"),
    ]


MEASURES: dict[str, Callable[[Setup], list[Row]]] = {
    measure.__name__: measure for measure in (exact, approx, startup, scaling)
}


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(MEASURES), help="Take only this measure.")
@click.option(
    "--peer",
    type=lambda template: Loop("peer", template),
    metavar="TEMPLATE",
    help="An exact verifier, with {network} {property} {timeout} {result} {jobs} to fill in.",
)
@click.option("--timeout", default=120.0, help="Shorten the peer's time limits to these seconds.")
@click.option("--repeats", default=3, type=click.IntRange(1), help="The runs behind each median.")
@click.option("-j", "--jobs", default=2, help="The cores that each verifier is told to use.")
def main(
    folder: Path, only: tuple[str, ...], peer: Loop | None, timeout: float, repeats: int, jobs: int
) -> None:
    """Measure on the ACAS Xu FOLDER, which holds onnx/, vnnlib/ and the two CSV files."""
    setup = Setup(folder, jobs, repeats, peer, timeout)
    rows = []
    try:
        for name in only or MEASURES:
            click.echo(f"Measuring {name}", err=True)
            rows += MEASURES[name](setup)
    finally:
        # A late failure should not lose minutes of finished measurements.
        print_table(Row._fields, rows)


if __name__ == "__main__":
    main()
