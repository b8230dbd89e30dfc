"""Each output replaces an earlier output of its own kind, and no other file."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import starverify

COMMANDS = {
    "result": "run net.onnx prop.vnnlib -j 1 --result-file",
    "results.csv": "batch list.csv -j 1 --output",
    "report.xml": "batch list.csv -j 1 --junit",
    "reach.set": "reach net.onnx prop.vnnlib -j 1 --save",
    "counter.set": "counterset net.onnx prop.vnnlib -j 1 --save",
    "new.vnnlib": "spec net.onnx --box 0 1 --holds Y_0<0.5 -o",
}
USERS_FILES = ("net.onnx", "weights", "other.onnx", "list.csv", "images.npz", "notes.txt")


@pytest.fixture(autouse=True)
def project(cli, edge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(edge / "pair.onnx")
    onnx.save(model, "net.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    shutil.copy(edge / "pair.onnx", "other.onnx")
    shutil.copy(edge / "two_ors.vnnlib", "prop.vnnlib")
    Path("list.csv").write_text("net.onnx,prop.vnnlib\n")
    Path("notes.txt").write_text("error in the third layer?\n")
    np.savez("images.npz", images=np.eye(2))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(("name", "command"), COMMANDS.items())
def test_an_output_replaces_only_its_own_kind(cli, name, command):
    for _ in range(2):
        assert cli(command, name).exit_code in (0, 1)
    before = contents()
    for victim in (*USERS_FILES, "prop.vnnlib" if "spec" not in command else "weights"):
        run = cli(command, victim)
        assert (run.exit_code, "would overwrite" in run.stderr) == (2, True), victim
    assert contents() == before


def test_a_pattern_after_result_file_costs_no_property(cli):
    shutil.copy("prop.vnnlib", "second.vnnlib")
    before = contents()
    assert cli("run net.onnx --result-file prop.vnnlib second.vnnlib").exit_code == 2
    assert contents() == before


@pytest.mark.parametrize("name", ["plot.png", "plot.svg", "plot.pdf"])
def test_a_plot_replaces_only_a_plot(cli, name):
    command = f"reach net.onnx prop.vnnlib -j 1 -m zonotope --plot {name}"
    assert [cli(command).exit_code for _ in range(2)] == [0, 0]
    Image.new("L", (2, 2)).save(name, "PDF" if name == "plot.pdf" else "PNG")
    assert "not a plot" in cli(command).stderr


def test_a_tensor_replaces_only_a_tensor(cli):
    command = "verify prop.vnnlib --network f=net.onnx -j 1 --serialise-assignments out"
    assert [cli(command).stdout for _ in range(2)] == ["sat\n"] * 2
    shutil.copy("other.onnx", "out/Y_0.pb")
    assert "not an ONNX tensor" in cli(command).stderr


@pytest.mark.parametrize("build", [starverify.reach, starverify.counterset])
def test_python_is_held_to_the_same_rule(build):
    query, before = starverify.read_query("net.onnx", "prop.vnnlib"), contents()
    for victim in (*USERS_FILES, "prop.vnnlib"):
        with pytest.raises(starverify.InputError, match="would overwrite"):
            build(query, save=victim, jobs=1)
    assert contents() == before
