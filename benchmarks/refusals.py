"""How soon, and in how much memory, a text file that is past a limit is refused."""

import gzip
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.printing import print_table
from benchmarks.processes import measure

NETWORK = Path(__file__).parents[1] / "networks" / "cruise_control.onnx"
SPEC = Path(__file__).parents[1] / "specs" / "never_speeds_up_when_close.vnnlib"
CAP_SECONDS, CAP_GIGABYTES = 10, 2
CAPPED = ["sh", "-c", f'ulimit -v {CAP_GIGABYTES * 2**20}; ulimit -t {CAP_SECONDS}; exec "$@"', "-"]


def query(text: str) -> bytes:
    return (SPEC.read_text() + text).encode()


def choices(variable: str, count: int) -> bytes:
    pairs = (f"(or (< {variable} 0.{i}1) (> {variable} 0.{i}2))" for i in range(count))
    return query("".join(f"(assert {pair})" for pair in pairs))


def doubling(operator: str, first: str, last: str) -> bytes:
    steps = (f"(define-const a{i + 1} Real ({operator} a{i} a{i}))" for i in range(60))
    return query(f"(define-const a0 Real {first}){''.join(steps)}(assert {last})")


def packed_gigabytes() -> bytes:
    return gzip.compress(b" " * 2**24) * 256


def version_2(shape: str) -> bytes:
    tensors = f"(declare-input X real [{shape}]) (declare-output Y real [1])"
    return f"(vnnlib-version <2.0>) (declare-network f {tensors})".encode()


COMMANDS: dict[str, Callable[[Path], list[str | Path]]] = {
    "property": lambda path: ["run", NETWORK, path],
    "instances": lambda path: ["batch", path],
    "baseline": lambda path: ["table", NETWORK, "-p", SPEC, "--baseline", path],
    "image": lambda path: ["radius", NETWORK, path, "--output-range", "0", "1"],
}

FILES: list[tuple[str, str, Callable[[], bytes]]] = [
    ("property", "30-ors-on-outputs.vnnlib", lambda: choices("Y_0", 30)),
    ("property", "30-ors-on-inputs.vnnlib", lambda: choices("X_0", 30)),
    ("property", "nested.vnnlib", lambda: query(f"(assert {'(not ' * 9999}true{')' * 9999})")),
    ("property", "open-parentheses.vnnlib", lambda: query("(" * 90_000_000)),
    ("property", "closing-parentheses.vnnlib", lambda: query("(a" + ")" * 90_000_000)),
    ("property", "doubling-sums.vnnlib", lambda: doubling("+", "Y_0", "(< a60 0)")),
    ("property", "doubling-powers.vnnlib", lambda: doubling("*", "3", "(< Y_0 a60)")),
    ("property", "exponent.vnnlib", lambda: query("(assert (< Y_0 1e999999999))")),
    ("property", "digits.vnnlib", lambda: query(f"(assert (< Y_0 {'9' * 50_000_000}))")),
    ("property", "huge-tensor.vnnlib", lambda: version_2("100000,100000")),
    ("property", "unbounded-tensor.vnnlib", lambda: version_2("9000000")),
    ("property", "4-GB.vnnlib.gz", packed_gigabytes),
    ("property", "large.vnnlib", lambda: b" " * 100_000_001),
    ("instances", "4-GB.csv.gz", packed_gigabytes),
    ("instances", "lines.csv", lambda: b"a\n" * 9_000_000),
    ("instances", "cells.csv", lambda: b"a," * 9_000_000),
    ("baseline", "4-GB.csv.gz", packed_gigabytes),
    ("baseline", "lines.csv", lambda: b"a\n" * 30_000_000),
    ("baseline", "cells.csv", lambda: b"ab," * 20_000_000),
    ("baseline", "nested.jsonl", lambda: b'{"a":' + b"[" * 30_000_000),
    ("image", "4-GB.csv.gz", packed_gigabytes),
    ("image", "4-GB.npy.gz", packed_gigabytes),
    ("image", "lines.csv", lambda: b"1\n" * 60_000_000),
    ("image", "cells.csv", lambda: b"1," * 60_000_000),
]


@click.command()
def main() -> None:
    """Give the commands files past each limit, with caps on their CPU time and address space.

    The exit status is 1 unless each file is refused as bad input.
    """
    rows, statuses = [], set()
    for kind, name, content in FILES:
        with TemporaryDirectory() as folder:
            path = Path(folder) / name
            path.write_bytes(content())
            run = measure([*CAPPED, sys.executable, "-m", "starverify", *COMMANDS[kind](path)])
        statuses.add(run.status)
        message = run.stderr.replace(f"Error: {path}", "").strip(":, \n")[:90]
        rows.append([kind, name, run.status, f"{run.seconds:.1f} s", message])
    print_table(["reader", "file", "status", "time", "message"], rows)
    sys.exit(statuses != {2})


if __name__ == "__main__":
    main()
