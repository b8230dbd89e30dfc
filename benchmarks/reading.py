"""How long a property takes to read, and how that time grows with its size."""

import random
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import click

from benchmarks.printing import print_table
from starverify.formats.vnnlib import read_vnnlib

SIDE, CHANNELS, CLASSES = 32, 3, 10
GROWTH = 10
TARGET_MILLISECONDS = 50


def version_1(channels: int) -> str:
    inputs = [f"X_{index}" for index in range(channels * SIDE * SIDE)]
    outputs = [f"Y_{index}" for index in range(CLASSES)]
    declarations = [f"(declare-const {name} Real)" for name in inputs + outputs]
    return "\n".join([*declarations, *robustness(inputs, outputs)])


def version_2(channels: int) -> str:
    pixels = product(range(channels), range(SIDE), range(SIDE))
    inputs = [f"X[0,{channel},{row},{column}]" for channel, row, column in pixels]
    outputs = [f"Y[0,{index}]" for index in range(CLASSES)]
    declarations = [
        "(vnnlib-version <2.0>)",
        f"(declare-network N (declare-input X float32 [1,{channels},{SIDE},{SIDE}])",
        f"  (declare-output Y float32 [1,{CLASSES}]))",
    ]
    return "\n".join([*declarations, *robustness(inputs, outputs)])


def robustness(inputs: list[str], outputs: list[str]) -> Iterator[str]:
    """Some class beats the first near a random image. No two bounds have the same digits."""
    generator = random.Random(0)
    for name in inputs:
        pixel = generator.random()
        yield f"(assert (<= {name} {pixel + 0.01}))"
        yield f"(assert (>= {name} {pixel - 0.01}))"
    yield "(assert (or"
    yield from (f"  (and (>= {name} {outputs[0]}))" for name in outputs[1:])
    yield "))"


def milliseconds(text: str, repeats: int, clock: Callable[[], float]) -> float:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "property.vnnlib"
        path.write_text(text, encoding="utf-8")
        times = []
        for _ in range(repeats):
            start = clock()
            read_vnnlib(path)
            times.append(clock() - start)
    return 1000 * median(times)


@click.command()
@click.option("--repeats", type=click.IntRange(min=1), default=9, show_default=True)
@click.option("--cpu-time", is_flag=True, help="Count CPU time, for a machine that is busy.")
def main(repeats: int, cpu_time: bool) -> None:
    """Print the median time to read an image's robustness property, and one ten times as large."""
    clock = process_time if cpu_time else perf_counter
    inputs = CHANNELS * SIDE * SIDE
    rows = []
    for version, write in (("1.0", version_1), ("2.0", version_2)):
        small = milliseconds(write(CHANNELS), repeats, clock)
        large = milliseconds(write(CHANNELS * GROWTH), repeats, clock)
        rows.append([version, f"{small:.1f} ms", f"{large:.0f} ms", f"{large / small:.1f}"])
    rows.append(["target", f"under {TARGET_MILLISECONDS} ms", "", f"about {GROWTH}"])
    print_table(["VNN-LIB", f"{inputs:,} inputs", f"{inputs * GROWTH:,} inputs", "ratio"], rows)


if __name__ == "__main__":
    main()
