"""Where the experiments find their files, run their commands and leave their results."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from networks.mnist import SIDE, Digits, load_digits
from starverify.errors import InputError
from starverify.formats.output_files import FileKind, replacing

# Relative where it can be, so that the printed commands are short.
ROOT = Path(os.path.relpath(Path(__file__).parents[1]))

_DIGITS = FileKind("a NumPy archive", rb"PK\x03\x04")
_TEXT = FileKind("text", rb"[^\0]*\Z")


@dataclass(frozen=True)
class Workspace:
    """`data` is searched with its subfolders. `timeout` bounds a complete method's radius."""

    output: Path
    data: Path | None = None
    acasxu_source: str | None = None
    timeout: float = 30

    def find(self, *patterns: str) -> Path | None:
        found = [path for each in patterns for path in self.data.rglob(each)] if self.data else []
        return min(found, key=lambda path: (len(path.parts), path), default=None)

    @cached_property
    def digits(self) -> tuple[Digits, Digits]:
        """To train on, and to test on."""
        found = self.find("train*.npz", "train-images?idx3-ubyte*")
        return load_digits(found and found.parent)

    def save_digits(self, name: str, digits: Digits) -> Path:
        with replacing(self.output / name, _DIGITS) as file:
            images = digits.images.reshape(-1, SIDE, SIDE)
            np.savez_compressed(file, images=images, labels=digits.labels)
        return self.output / name

    def write(self, name: str, text: str) -> Path:
        with replacing(self.output / name, _TEXT) as file:
            file.write(text.encode(errors="backslashreplace"))
        return self.output / name

    def publish(self, name: str, text: str) -> None:
        print(text, flush=True)
        self.write(name, text)


def starverify(*arguments: object) -> str:
    """Show a command, run it over the real numbers, as the paper does, and return its output."""
    words = [*map(str, arguments), "--arithmetic", "real"]
    shown = words if len(words) < 30 else [*words[:2], "...", *words[-12:]]
    print(f"$ starverify {shlex.join(shown)}", flush=True)
    command = [sys.executable, "-m", "starverify", *words]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    # Status 1 is the verdict UNSAFE.
    if run.returncode not in (0, 1) or not run.stdout:
        raise InputError(f"starverify {words[0]} ended with status {run.returncode}")
    return run.stdout


def starverify_json(*arguments: object) -> Any:
    return json.loads(starverify(*arguments, "--json"))


def repeated(flag: str, *values: object) -> list[object]:
    return [word for value in values for word in (flag, value)]


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
