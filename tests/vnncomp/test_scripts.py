import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.queries import ISOMORPHIC, SAME_INPUT, write_doubled, write_query

ROOT = Path(__file__).parents[2]


@pytest.fixture
def script(tmp_path):
    """Run a script from another folder, with stand-ins for the programs that it calls."""
    programs = tmp_path / "bin"
    programs.mkdir()
    bodies = {name: f'echo {name} "$@"' for name in ("apt-get", "make")}
    bodies |= {"sudo": 'exec "$@"'}
    bodies |= {"starverify": f'exec {shlex.quote(sys.executable)} -m starverify "$@"'}
    for name, body in bodies.items():
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
    variables = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}

    def script(name, *arguments):
        command = [ROOT / "vnncomp" / name, *arguments]
        options = {"capture_output": True, "text": True, "timeout": 60}
        return subprocess.run(command, cwd=tmp_path, env=variables, **options)

    return script


@pytest.mark.parametrize(
    ("name", "answer", "status"),
    [
        ("two_ors.vnnlib", "sat", 0),
        ("empty_input.vnnlib", "unsat", 0),
        ("unclosed.vnnlib", "error", 2),
    ],
)
def test_only_an_error_has_a_status(script, edge, tmp_path, name, answer, status):
    files = edge / "pair.onnx", edge / name, "the result.txt"
    assert script("run_instance.sh", "v1", "edge", *files, "30.0").returncode == status
    assert (tmp_path / "the result.txt").read_text().splitlines()[0] == answer


def test_a_query_on_two_files_gets_the_witness_of_version_2(script, edge, tmp_path):
    pairs = [("f", str(edge / "pair.onnx")), ("g", str(write_doubled(edge, tmp_path)))]
    query = write_query(tmp_path, ISOMORPHIC, SAME_INPUT, "(>= V[0,1] 4)")
    script("run_instance.sh", "v1", "pairs", str(pairs), query, "result", "30")
    assert (tmp_path / "result").read_text().splitlines() == [
        "sat",
        *("X float32 [1,2]", "1.0", "-1.0", "Y float32 [1,3]", "1.0", "2.0", "0.0"),
        *("U float32 [1,2]", "1.0", "-1.0", "V float32 [1,3]", "2.0", "4.0", "0.0"),
    ]


def test_installing_and_preparing(script):
    assert script("install_tool.sh", "v1").stdout.endswith(f"make -C {ROOT} .venv/installed\n")
    assert script("prepare_instance.sh", "v1", "edge", "a.onnx", "b.vnnlib").returncode == 0


@pytest.mark.parametrize("arguments", [[], ["v2"], ["v1", "more"]])
def test_another_interface_is_refused(script, arguments):
    run = script("install_tool.sh", *arguments)
    assert (run.returncode, run.stderr) == (2, "usage: install_tool.sh v1\n")
