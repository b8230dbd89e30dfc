"""The ways to put a verifier through a list of instances."""

import csv
import json
import math
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import click

from benchmarks.attempts import Attempt
from benchmarks.instances import Answer, Instance, Outcome
from benchmarks.processes import measure

# -P keeps the working directory off the path, so that the installed package is the one measured.
STARVERIFY = (sys.executable, "-P", "-m", "starverify")

ANSWERS = {
    **dict.fromkeys(["sat", "SAT", "violated", "UNSAFE"], Answer.SAT),
    **dict.fromkeys(["unsat", "UNSAT", "holds", "SAFE"], Answer.UNSAT),
    **dict.fromkeys(["unknown", "UNKNOWN", "timeout", "Timeout", "TIMEOUT"], Answer.UNKNOWN),
    **dict.fromkeys(["error", "ERROR"], Answer.ERROR),
}
# Time to report a timeout in good order, before the process is killed.
GRACE_SECONDS = 5


@dataclass(frozen=True)
class Series:
    """`seconds` is the wall-clock time of all the processes that the attempts took."""

    attempts: list[Attempt]
    seconds: float

    def count(self, outcome: Outcome) -> int:
        return sum(attempt.outcome is outcome for attempt in self.attempts)


class Verifier(Protocol):
    name: str

    def attempt_all(
        self, instances: Sequence[Instance], jobs: int, on_attempt: Callable[[Attempt], None]
    ) -> Series: ...


def read_answer(text: str) -> Answer | None:
    """The last answer that has a line to itself, or else the last that is a word in a line."""
    lines = [line.strip() for line in text.splitlines()]
    # Dots, dashes and slashes bind, so that a file's name is never taken for an answer.
    words = [word.rstrip(".") for word in re.findall(r"[\w./-]+", text)]
    return next((ANSWERS[word] for word in reversed(words + lines) if word in ANSWERS), None)


@dataclass(frozen=True)
class Loop:
    """A process for each instance, from a command template."""

    name: str
    template: str

    def __post_init__(self) -> None:
        try:
            self._command(network="", property="", timeout=0, result="", jobs=0)
        except (LookupError, ValueError) as error:
            raise click.BadParameter(
                f"cannot fill in `{self.template}` ({error}). The placeholders are "
                "{network}, {property}, {timeout}, {result} and {jobs}."
            ) from error

    def attempt_all(
        self, instances: Sequence[Instance], jobs: int, on_attempt: Callable[[Attempt], None]
    ) -> Series:
        attempts = []
        for instance in instances:
            attempts.append(self._attempt(instance, jobs))
            on_attempt(attempts[-1])
        return Series(attempts, sum(attempt.seconds for attempt in attempts))

    def _attempt(self, instance: Instance, jobs: int) -> Attempt:
        network, prop = instance.files()
        # Some verifiers take only whole seconds.
        timeout = math.ceil(instance.limit)
        with TemporaryDirectory() as scratch:
            result = Path(scratch, "result.txt")
            command = self._command(
                network=network, property=prop, timeout=timeout, result=result, jobs=jobs
            )
            finished = measure(command, instance.limit + GRACE_SECONDS)
            written = result.read_text(errors="replace") if result.exists() else ""
        silence = Answer.UNKNOWN if finished.seconds > instance.limit else Answer.ERROR
        answer = read_answer(written) or read_answer(finished.stdout) or silence
        return Attempt.at(instance, self.name, answer, finished.seconds)

    def _command(self, **values: object) -> list[str]:
        # Splitting comes first, so that a path with a space stays one argument.
        return [word.format(**values) for word in shlex.split(self.template)]


def starverify_loop(options: Sequence[str] = ()) -> Loop:
    arguments = "{network} {property} --timeout {timeout} --jobs {jobs} --result-file {result}"
    return Loop("starverify run", f"{shlex.join([*STARVERIFY, 'run', *options])} {arguments}")


@dataclass(frozen=True)
class Batch:
    """One `starverify batch` for all instances. An attempt has the time that its row reports."""

    options: Sequence[str] = ()
    name: str = "starverify batch"

    def attempt_all(
        self, instances: Sequence[Instance], jobs: int, on_attempt: Callable[[Attempt], None]
    ) -> Series:
        attempts: list[Attempt] = []

        def record(line: str) -> None:
            row = json.loads(line)
            seconds = (row.get("seconds") or {}).get("total", 0.0)
            instance = instances[len(attempts)]
            attempts.append(Attempt.at(instance, self.name, ANSWERS[row["verdict"]], seconds))
            on_attempt(attempts[-1])

        with TemporaryDirectory() as scratch:
            # A list of its own carries the subsample and the shortened limits.
            listing = Path(scratch, "instances.csv")
            with listing.open("w", newline="") as file:
                csv.writer(file).writerows([*each.files(), each.limit] for each in instances)
            command = [*STARVERIFY, "batch", listing, "--json", "--jobs", jobs, *self.options]
            timeout = sum(instance.limit + GRACE_SECONDS for instance in instances)
            finished = measure(command, timeout, on_line=record)
        if len(attempts) != len(instances):
            raise finished.failure()
        return Series(attempts, finished.seconds)
