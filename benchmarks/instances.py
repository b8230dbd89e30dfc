"""Benchmark folders in the layout of VNN-COMP, and how an answer to an instance is judged."""

import csv
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import click


class Answer(StrEnum):
    SAT = "sat"
    UNSAT = "unsat"
    UNKNOWN = "unknown"
    ERROR = "error"


class Outcome(StrEnum):
    SOLVED = "solved"
    UNSOLVED = "unsolved"
    WRONG = "wrong"
    ERROR = "error"


@dataclass(frozen=True)
class Instance:
    """`expected` is an answer, several that are joined by `|`, or `open` if none is known."""

    folder: Path
    network: str
    property: str
    limit: float
    expected: str

    def files(self) -> tuple[Path, Path]:
        return self.folder / self.network, self.folder / self.property

    def judge(self, answer: Answer, seconds: float) -> Outcome:
        """A late verdict solves nothing, but it can still be wrong."""
        if answer is Answer.ERROR:
            return Outcome.ERROR
        if answer is Answer.UNKNOWN:
            return Outcome.UNSOLVED
        if self.expected != "open" and answer not in self.expected.split("|"):
            return Outcome.WRONG
        return Outcome.SOLVED if seconds <= self.limit else Outcome.UNSOLVED


def read_instances(folder: Path, timeout: float) -> list[Instance]:
    """The rows of `instances.csv`, each with its own limit or `timeout`, whichever is less."""
    folder = folder.resolve()
    expected = {
        (network, prop): verdict for network, prop, verdict in _read_rows(folder / "expected.csv")
    }
    return [
        Instance(
            folder, network, prop, min(float(limit), timeout), expected.get((network, prop), "open")
        )
        for network, prop, limit in _read_rows(folder / "instances.csv")
    ]


def _read_rows(path: Path) -> list[list[str]]:
    try:
        return [row for row in csv.reader(path.read_text().splitlines()) if row]
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from error
