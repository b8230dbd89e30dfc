"""Count the MNIST images that are certified on StarV's GRU and LSTM classifiers."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from benchmarks.printing import print_table
from benchmarks.processes import measure_success
from benchmarks.verifiers import STARVERIFY

# Each network is tried at one to five times its least radius.
LEAST_RADII = {"GRU15": 0.005, "GRU30": 0.0025, "LSTM15": 0.005, "LSTM30": 0.0025}
STEPS, SHAPE = 5, "2,1,392"
OUTCOMES = ("safe", "unsafe", "unknown")


def cells(
    network: Path, images: Path, least_radius: float, options: Sequence[str | float]
) -> Iterator[dict[str, Any]]:
    for step in range(1, STEPS + 1):
        attack = "--attack", "linf", "--delta", f"{step * least_radius:g}"
        command = [*STARVERIFY, "robustness", network, images, "--shape", SHAPE, *attack]
        yield json.loads(measure_success([*command, "-m", "auto", "--json", *options]).stdout)


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(list(LEAST_RADII)), help="One network.")
@click.option("--count", default=100, help="Take the first N rightly classified images.")
@click.option("--timeout", default=3.0, help="The seconds for each image.")
@click.option("-j", "--jobs", default=2, help="The processes that each run may use.")
def main(
    folder: Path, images: Path, only: tuple[str, ...], count: int, timeout: float, jobs: int
) -> None:
    """Certify the labelled IMAGES, unclipped, on MNIST_GRU15net.onnx and the others in FOLDER.

    The target for the default options is over 1,300 of 2,000 certified.
    """
    options = "--count", count, "--timeout", timeout, "--jobs", jobs
    labels, figures = [], []
    for name in only or LEAST_RADII:
        for cell in cells(folder / f"MNIST_{name}net.onnx", images, LEAST_RADII[name], options):
            labels.append([name, cell["delta"]])
            counts = [len(cell[outcome]) for outcome in OUTCOMES]
            figures.append([cell["count"], *counts, round(cell["seconds"]["total"])])
            click.echo(f"{name}, {cell['delta']}: {counts[0]} of {cell['count']}", err=True)
    rows = [[*label, *row] for label, row in zip(labels, figures, strict=True)]
    columns = ["network", "radius", "images", "certified", "falsified", "open", "seconds"]
    print_table(columns, [*rows, ["all", "", *map(sum, zip(*figures, strict=True))]])


if __name__ == "__main__":
    main()
