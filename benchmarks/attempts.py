"""One verifier's attempt at one instance, as a row of the results file."""

import csv
from pathlib import Path
from typing import NamedTuple, Self, TextIO

from benchmarks.instances import Answer, Instance, Outcome


class Attempt(NamedTuple):
    verifier: str
    benchmark: str
    network: str
    property: str
    expected: str
    answer: Answer
    outcome: Outcome
    seconds: float

    @classmethod
    def at(cls, instance: Instance, verifier: str, answer: Answer, seconds: float) -> Self:
        return cls(
            verifier,
            instance.folder.name,
            instance.network,
            instance.property,
            instance.expected,
            answer,
            instance.judge(answer, seconds),
            round(seconds, 6),
        )


class AttemptLog:
    """Writes each row at once, so that an interrupted run keeps what it has measured."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(Attempt._fields)

    def add(self, attempt: Attempt) -> None:
        self._writer.writerow(attempt)
        self._file.flush()


def read_attempts(path: Path) -> list[Attempt]:
    _header, *rows = csv.reader(path.read_text().splitlines())
    return [
        Attempt(*names, Answer(answer), Outcome(outcome), float(seconds))
        for *names, answer, outcome, seconds in rows
    ]
