"""No command lets a file's name pass for markup, a formula, a new line or a terminal's code."""

import csv
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from starverify.cli.group import starverify
from tests.cli.images import save_brighter_of_two

NAME = "\x1b[31m=[bold]é[oops :smile: $\\x{0}%s\nSAFE\x07"
SHOWN = "\\x1b[31m=[bold]é[oops :smile: $\\x{0}%s\\nSAFE\\x07"
NET, PROP, IMAGE = (f"{NAME}.{suffix}" for suffix in ("onnx", "vnnlib", "npy"))


def cli(*words):
    return CliRunner().invoke(starverify, words, color=True)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_brighter_of_two(NET)
    np.save(IMAGE, [0.8, 0.0])
    cli("spec", NET, "--box", "0", "1", "--holds", "Y_0 < 0.5", "-o", PROP)


@pytest.mark.parametrize(
    "words",
    [
        ["run", NET, PROP, "-j1"],
        ["run", NET, f"{NAME}.missing"],
        ["table", NET, "-p", PROP, "-j1"],
        ["table", NET, "-p", PROP, "-j1", "--format", "csv"],
        ["inspect", NET, PROP],
        ["inspect", IMAGE],
        ["verify", PROP, "--network", f"f={IMAGE}"],
        ["reach", NET, IMAGE, "-j1"],
        ["spec", NET, "--image", IMAGE, "--radius", "1", "--index", "9"],
        ["radius", NET, IMAGE, "-m", "zonotope", "--index", "9"],
        ["robustness", NET, IMAGE, "--attack", "linf", "-m", "zonotope", "-j1"],
    ],
    ids=lambda words: words[0],
)
def test_a_name_is_shown_as_it_is_spelled(words):
    output = cli(*words).output
    assert SHOWN in output
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize("form", ["markdown", "latex"])
def test_a_document_gets_no_control_character(form):
    output = cli("table", NET, "-p", PROP, "-j1", "--format", form).stdout
    assert "x1b" in output
    assert output.replace("\n", "").isprintable()


def test_names_from_a_list_and_from_a_baseline_stay_text(tmp_path):
    shutil.copy(NET, "=1+1\x1b[0m.onnx")
    shutil.copy(PROP, "@a.vnnlib")
    (tmp_path / "list.csv").write_text("=1+1\x1b[0m.onnx,@a.vnnlib\n")
    assert "=1+1\\x1b[0m.onnx" in cli("batch", "list.csv", "-j1").stdout
    (tmp_path / "base.csv").write_text("tool,net,result,time\n=A1,=1+1\x1b[0m.onnx,sat,1\n")
    table = ["table", "=1+1\x1b[0m.onnx", "-p", "@a.vnnlib", "--baseline", "base.csv", "-j1"]
    rows = list(csv.reader(cli(*table, "--format", "csv").stdout.splitlines()))
    assert rows[1][:3] == ["'=1+1\\x1b[0m.onnx", "'@a.vnnlib", "'=A1"]
