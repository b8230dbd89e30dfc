"""Measure a whole process: its wall-clock time, its peak memory and what it prints."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Timer
from typing import IO, TypeAlias

import click

Command: TypeAlias = Sequence[str | Path | float]

BYTES_PER_MAXRSS = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Finished:
    """`peak_megabytes` is of the largest process, among this one and those that it waited for."""

    command: str
    status: int
    seconds: float
    peak_megabytes: float
    stdout: str
    stderr: str

    def failure(self) -> click.ClickException:
        return click.ClickException(
            f"`{self.command}` ended with status {self.status}\n{self.stderr}".strip()
        )


def measure(
    command: Command, timeout: float | None = None, on_line: Callable[[str], object] | None = None
) -> Finished:
    """Run a command, passing each line to `on_line` as it is printed.

    The command gets a process group of its own, so that a timeout ends its workers too, and none
    of them stays behind to slow the next measurement.
    """
    words = [str(word) for word in command]
    with TemporaryFile("w+", errors="replace") as stderr, ThreadPoolExecutor(1) as reader:
        start = time.perf_counter()
        process = _start(words, stderr)
        watchdog = Timer(timeout or 0, _kill_group, [process.pid])
        try:
            stdout = reader.submit(_read_lines, process.stdout, on_line)
            if timeout is not None:
                watchdog.start()
            # Popen.wait gives no resource usage, and with a timeout it polls, which blurs the time.
            _, wait_status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(wait_status)
        finally:
            watchdog.cancel()
            _kill_group(process.pid)
        stderr.seek(0)
        megabytes = usage.ru_maxrss * BYTES_PER_MAXRSS / 1e6
        return Finished(
            shlex.join(words), process.wait(), seconds, megabytes, stdout.result(), stderr.read()
        )


def measure_success(command: Command) -> Finished:
    """The time of a command that failed would mean nothing."""
    finished = measure(command)
    if finished.status != 0:
        raise finished.failure()
    return finished


def _start(words: list[str], stderr: IO[str]) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise click.ClickException(f"cannot start {words[0]}: {error.strerror}") from error


def _read_lines(stream: IO[str], on_line: Callable[[str], object] | None) -> str:
    lines = []
    with stream:
        for line in stream:
            lines.append(line)
            if on_line:
                on_line(line)
    return "".join(lines)


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
