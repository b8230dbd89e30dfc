"""What only a real process shows: its start, its pipes, signals and the terminal."""

import os
import pty
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from starverify import __version__
from starverify.cli import _in_one_stack_chunk
from starverify.cli.group import starverify

ROOT = Path(__file__).parents[2]

ENDLESS_RUN = """
import time
import starverify.analysis.batch.tasks
from starverify.cli import main
from starverify.verification.result import Progress

def verify_all(tasks, *, on_progress, **_):
    for _ in range(3000):
        on_progress(tasks[0], Progress(0.25, 7, 9))
        time.sleep(0.01)
    yield from ()

starverify.analysis.batch.tasks.verify_all = verify_all
main()
"""


def python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, text=True, timeout=60, **options)


def test_a_whole_run(edge):
    run = python("-m", "starverify", "run", edge / "pair.onnx", edge / "two_ors.vnnlib")
    assert (run.stdout.split()[:1], run.stderr, run.returncode) == (["UNSAFE"], "", 1)


def imported_by(*arguments):
    run = python("-X", "importtime", "-m", "starverify", *arguments)
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_help_loads_no_large_library():
    assert imported_by("run", "--help") & {"click", "numpy", "onnx", "rich"} == {"click"}


@pytest.mark.parametrize("query", ["two_ors.vnnlib", "nested_or.vnnlib"])
def test_a_plain_run_loads_no_slow_library_but_onnxruntime(edge, query):
    slow = {
        "highspy",
        "jinja2",
        "ml_dtypes",
        "mpmath",
        "numpy.random",
        "onnx",
        "onnxruntime",
        "rich",
        "scipy",
    }
    slow |= {"starverify.kernel.batched", "starverify.kernel.exact"}
    imported = imported_by("run", edge / "pair.onnx", edge / query)
    assert imported & slow == {"onnxruntime"}
    unasked = "proofs", "justifier", "starverify_checker", "evidence", "rendering", "plots", "loop"
    assert not [name for name in imported if set(name.split(".")).intersection(unasked)]


def test_calls_at_any_depth_touch_no_new_memory():
    def descend(depth):
        if depth:
            for _ in range(500):
                descend(0)
            descend(depth - 1)

    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    _in_one_stack_chunk(lambda: descend(400))
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 400


@pytest.mark.parametrize("command", starverify.list_commands(None))
def test_each_help_has_an_example(cli, command):
    assert f"Example:\n    starverify {command} " in cli(f"{command} --help").stdout.replace(
        "Examples", "Example"
    )


def test_the_version_is_that_of_the_package(cli):
    assert cli("--version").stdout == f"{__version__}\n"


@pytest.mark.parametrize("option", ["--json", "--help"])
def test_a_closed_pipe_ends_quietly(edge, option):
    reader, writer = os.pipe()
    os.close(reader)
    files = edge / "pair.onnx", edge / "nested_or.vnnlib"
    run = python("-m", "starverify", "run", *files, option, stdout=writer)
    os.close(writer)
    assert (run.stderr, run.returncode) == ("", 141)


def test_long_work_draws_a_bar_that_ctrl_c_erases():
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS_RUN, "run", "n.onnx", "p.vnnlib"],
        cwd=ROOT,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "80"},
        stdout=subprocess.PIPE,
        stderr=terminal,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        # A second draw shows that the first is complete.
        for _ in range(2):
            read_until(screen, b"25.0%  7 stars")
        process.send_signal(signal.SIGINT)
        assert b"\x1b[2KInterrupted." in read_until(screen, b"Interrupted.")
        assert (process.stdout.read(), process.wait()) == (b"", 130)
    os.close(screen)


def read_until(screen, ending):
    seen = b""
    while not seen.endswith(ending):
        character = os.read(screen, 1)
        assert character, seen
        seen += character
    return seen


def test_help_is_whole_in_a_narrow_terminal():
    overview, options = (
        CliRunner().invoke(starverify, [*command, "--help"], terminal_width=50).stdout
        for command in ([], ["run"])
    )
    assert "..." not in overview.partition("Commands:")[2]
    assert "Print one JSON object a line." in options


@pytest.mark.parametrize(
    ("line", "offers"), [("ba", ["batch"]), ("batch --ju", ["--junit"]), ("run -m z", ["zonotope"])]
)
def test_completion(line, offers):
    words = {"COMP_WORDS": f"starverify {line}", "COMP_CWORD": str(len(line.split()))}
    run = CliRunner().invoke(starverify, env=words | {"_STARVERIFY_COMPLETE": "bash_complete"})
    assert run.stdout.split() == [f"plain,{offer}" for offer in offers]
