"""Time a `batch` without proofs and with them, and the check of those proofs."""

import csv
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks.instances import Instance, read_instances
from benchmarks.printing import print_table
from benchmarks.processes import measure
from benchmarks.verifiers import STARVERIFY

COLUMNS = "benchmark", "SAFE", "proved", "UNSAFE", "proved", "plain", "with proofs", "check", "size"


def timed_rows(*arguments: object) -> tuple[str, list[dict[str, Any]]]:
    """A status below 4 only sums up the rows."""
    finished = measure([*STARVERIFY, *arguments, "--json"])
    if finished.status not in range(4) or not finished.stdout:
        raise finished.failure()
    return f"{finished.seconds:.1f} s", list(map(json.loads, finished.stdout.splitlines()))


def measure_proofs(instances: list[Instance], scratch: Path, jobs: int) -> list[str]:
    listing, proofs = scratch / "instances.csv", scratch / "proofs"
    with listing.open("w", newline="") as file:
        csv.writer(file).writerows((*each.files(), each.limit) for each in instances)
    batch = "batch", listing, "--allow-vacuous", "--jobs", jobs
    plain, results = timed_rows(*batch)
    proving, _ = timed_rows(*batch, "--proofs", proofs)
    checking, checks = timed_rows("check", listing, proofs, "--jobs", jobs)
    counts = []
    for verdict in ("SAFE", "UNSAFE"):
        own = [k for k, result in enumerate(results) if result["verdict"] == verdict]
        unproved = [k for k in own if checks[k]["verdict"] != verdict]
        counts += [len(own), len(own) - len(unproved)]
        for k in unproved:
            click.echo(f"No proof of {verdict}: {checks[k]['reason']}", err=True)
    size = sum(each.stat().st_size for each in proofs.iterdir())
    return [*map(str, counts), plain, proving, checking, f"{size / 1e6:.1f} MB"]


@click.command(context_settings={"show_default": True})
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--timeout", default=60.0, help="The most seconds for a verdict and its proof.")
@click.option("--only-safe", is_flag=True, help="Take only the instances known to be SAFE.")
@click.option("-j", "--jobs", default=2, help="The cores to use.")
def main(folders: tuple[Path, ...], timeout: float, only_safe: bool, jobs: int) -> None:
    """Count the verdicts of the plain batch that get a valid proof, in each of the FOLDERS."""
    rows = []
    for folder in folders:
        listed = read_instances(folder, timeout)
        instances = [each for each in listed if each.expected == "unsat" or not only_safe]
        with TemporaryDirectory() as scratch:
            rows.append([folder.name, *measure_proofs(instances, Path(scratch), jobs)])
    print_table(COLUMNS, rows)


if __name__ == "__main__":
    main()
