"""How close `reach`, `compare` and `probability` bring their bounds within their time limits.

Each answer is also checked against quasi-random samples of the network.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click
import numpy as np
import onnx
from onnx import numpy_helper
from scipy import stats

from benchmarks.printing import print_table
from benchmarks.processes import measure, measure_success
from benchmarks.verifiers import GRACE_SECONDS, STARVERIFY
from starverify.arithmetic import Matrix
from starverify.formats.onnx import read_onnx
from starverify.formats.vnnlib import read_vnnlib
from starverify.graph.property import Region

BOX = "--box", -1, 1
SAMPLES = 2**18
# A sampled probability may be this many standard errors outside its bounds.
STANDARD_ERRORS = 4


class Row(NamedTuple):
    name: str
    figure: str
    seconds: float
    meets_target: bool
    fits_samples: bool


@dataclass(frozen=True)
class Setting:
    data: Path
    scratch: Path
    every: int
    jobs: int

    def networks(self, folder: str, is_wanted: Callable[[Path], bool] = bool) -> list[Path]:
        found = [*filter(is_wanted, sorted((self.data / folder).glob("*.onnx")))]
        if not found:
            raise click.ClickException(f"{self.data / folder} has no network for this measure")
        return found[:: self.every]

    def ask(self, timeout: int, *arguments: Any) -> tuple[dict[str, Any], float]:
        """The answer and its seconds. The status 2 is an error, and others below 4 are answers."""
        command = [*STARVERIFY, *arguments, "--jobs", self.jobs, "--timeout", timeout, "--json"]
        finished = measure(command, timeout + GRACE_SECONDS)
        if finished.status not in (0, 1, 3):
            raise finished.failure()
        return json.loads(finished.stdout), finished.seconds

    def in_float16(self, network: Path) -> Path:
        """A copy with its weights rounded to float16, which still computes in its own types."""
        model, copy = onnx.load(network), self.scratch / "copy.onnx"
        for tensor in model.graph.initializer:
            if (values := numpy_helper.to_array(tensor)).dtype.kind == "f":
                rounded = values.astype(np.float16).astype(values.dtype)
                tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
        onnx.save(model, copy)
        return copy


def sample(network: Path, region: Region | None = None, normal: int | None = None) -> Matrix:
    """The outputs on a box, by default [-1, 1]. Each call takes the same inputs."""
    read = read_onnx(network)
    places = stats.qmc.Sobol(read.input_size, seed=0).random(SAMPLES)
    if normal:
        places = (stats.truncnorm.ppf(places, -normal, normal) / normal + 1) / 2
    lower, upper = np.array([region.lower, region.upper], float) if region else (-1, 1)
    points = lower + (upper - lower) * places
    return np.vstack([read.evaluate(each) for each in np.split(points, SAMPLES // 1024)])


def sampled_difference(one: Path, other: Path, region: Region | None = None) -> float:
    return float(abs(sample(one, region) - sample(other, region)).max())


def ranges(setting: Setting) -> Iterator[Row]:
    """Each bound within 1% of the range from an attained value, in 30 s"""
    for network in setting.networks("modern", lambda each: read_onnx(each).input_size == 4):
        found, seconds = setting.ask(30, "reach", network, *BOX, "--method", "auto")
        keys = "lower", "lower_attained", "upper_attained", "upper"
        lower, lowest, highest, upper = (np.array(found[key], float) for key in keys)
        gap = (np.maximum(lowest - lower, upper - highest) / (highest - lowest)).max()
        fits = not ((outputs := sample(network)) < lower).any() and not (outputs > upper).any()
        yield Row(network.stem, f"{gap:.2%}", seconds, found["reason"] is None, fits)


def is_dense_relu(network: Path) -> bool:
    operators = {node.op_type for node in onnx.load(network, load_external_data=False).graph.node}
    return "Relu" in operators and "Conv" not in operators


def copies(setting: Setting) -> Iterator[Row]:
    """For a float16 copy, `upper` within 1.5 times `lower`, in 30 s"""
    for network in setting.networks("exports", is_dense_relu):
        pair = network, setting.in_float16(network)
        found, seconds = setting.ask(30, "compare", *pair, *BOX, "--tolerance", "50%")
        upper = np.inf if found["upper"] is None else found["upper"]
        figure = f"{found['lower']:.3g} to {upper:.3g}"
        fits = sampled_difference(*pair) <= upper
        yield Row(network.stem, figure, seconds, found["reason"] is None, fits)


def within(setting: Setting) -> Iterator[Row]:
    """For a float16 copy on property 3's box, a verdict at twice the sampled difference, in 60 s"""
    prop = setting.data / "acasxu/vnnlib/prop_3.vnnlib"
    for network in setting.networks("acasxu/onnx"):
        pair = network, setting.in_float16(network)
        sampled = sampled_difference(*pair, read_vnnlib(prop).cases[0].region)
        found, seconds = setting.ask(60, "compare", *pair, prop, "--within", 2 * sampled)
        upper = np.inf if found["upper"] is None else found["upper"]
        figure = f"{found['verdict']}, {upper / sampled:.3g} times {sampled:.3g}"
        yield Row(network.stem, figure, seconds, found["verdict"] != "UNKNOWN", sampled <= upper)


def probability(setting: Setting) -> Iterator[Row]:
    """A width of 0.001 in 60 s, for property 2 of ACAS Xu and the median of a GELU network"""
    prop = setting.data / "acasxu/vnnlib/prop_2.vnnlib"
    for network in setting.networks("acasxu/onnx"):
        yield from probabilities(setting, network, prop)
    prop = setting.scratch / "median.vnnlib"
    for network in setting.networks("modern", lambda each: "gelu" in each.name):
        claim = f"Y_0 < {np.median(sample(network)[:, 0]):.6f}"
        measure_success([*STARVERIFY, "spec", network, *BOX, "--holds", claim, "-o", prop])
        yield from probabilities(setting, network, prop)


def probabilities(setting: Setting, network: Path, prop: Path) -> Iterator[Row]:
    """For a property with one alternative, on the outputs alone."""
    [case] = read_vnnlib(prop).cases
    [conditions] = case.alternatives
    for normal in (None, 3):
        options = ("--normal", normal) if normal else ()
        found, seconds = setting.ask(60, "probability", network, prop, *options)
        lower, upper = found["lower"], found["upper"]
        outputs, is_unsafe = sample(network, case.region, normal), np.ones(SAMPLES, bool)
        for each in conditions:
            is_unsafe &= sum(float(k) * outputs[:, i] for i, k in each.outputs) <= float(each.bound)
        share = float(is_unsafe.mean())
        error = STANDARD_ERRORS * np.sqrt(max(share * (1 - share), 1 / SAMPLES) / SAMPLES)
        name = f"{network.stem}, {'normal' if normal else 'uniform'}"
        figure = f"{lower:.5f} to {upper:.5f}, sampled {share:.5f}"
        fits = lower - error <= share <= upper + error
        yield Row(name, figure, seconds, found["reason"] is None, fits)


MEASURES = {each.__name__: each for each in (ranges, copies, within, probability)}


def cells(row: Row) -> list[str]:
    words = "met" if row.meets_target else "MISSED", "fit" if row.fits_samples else "OUTSIDE"
    return [row.name, row.figure, f"{row.seconds:.1f}", *words]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(MEASURES), help="Repeat for more.")
@click.option("--every", default=1, type=click.IntRange(1), help="Take every Nth network.")
@click.option("-j", "--jobs", default=2, help="The processes that each run may use.")
def main(data: Path, only: tuple[str, ...], every: int, jobs: int) -> None:
    all_fit = True
    for name in only or MEASURES:
        rows = []
        with TemporaryDirectory() as scratch:
            for row in MEASURES[name](Setting(data, Path(scratch), every, jobs)):
                click.echo(f"{name}: {', '.join(cells(row))}", err=True)
                rows.append(row)
        met, seconds = sum(row.meets_target for row in rows), [row.seconds for row in rows]
        times = f"median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s"
        click.echo(f"\n{MEASURES[name].__doc__}: {met} of {len(rows)}, {times}\n")
        print_table(["network", name, "seconds", "target", "samples"], map(cells, rows))
        all_fit &= all(row.fits_samples for row in rows)
    if not all_fit:
        raise click.ClickException("some samples lie outside the bounds")


if __name__ == "__main__":
    main()
