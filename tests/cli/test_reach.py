import json
import re
import sys
from pathlib import Path

import pytest

from starverify.report.plots.figures import save_figure
from tests.queries import ISOMORPHIC, SAME_INPUT, write_doubled, write_query


def test_text_and_json_give_the_ranges_and_their_inputs(cli):
    text = cli("reach pair.onnx two_ors.vnnlib").stdout.splitlines()
    found = json.loads(cli("reach pair.onnx two_ors.vnnlib --json --arithmetic real").stdout)
    assert found["lower"] == pytest.approx([0, 0, -1], abs=1e-9)
    assert found["upper"] == pytest.approx([1, 2, 0], abs=1e-9)
    assert found["upper_inputs"][1] == pytest.approx([1, -1])
    assert re.search(r", 2\.00000(?!001)\d+]$", text[4])
    assert text[6] == "    highest at X = (1.0, -1.0)"


@pytest.mark.parametrize("command", ["reach -m exact -m zonotope", "counterset"])
def test_a_plot_is_written_with_its_legend_in_sight(cli, tmp_path, monkeypatch, command):
    def save_and_measure(figure, path):
        save_figure(figure, path)
        assert figure.legends[0].get_window_extent().width < figure.bbox.width

    monkeypatch.setattr("starverify.report.plots.figures.save_figure", save_and_measure)
    monkeypatch.chdir(Path(__file__).parents[2])
    files = "networks/cruise_control.onnx specs/never_speeds_up_when_close.vnnlib"
    run = cli(f"{command} {files} --pair X_0=Gap Y_0 --plot", tmp_path / "a.svg")
    assert run.exit_code == 0
    assert "Gap (X_0)" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("command", ["reach", "counterset"])
def test_a_missing_extra_is_named_before_the_work(cli, tmp_path, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    run = cli(f"{command} pair.onnx two_ors.vnnlib --plot", tmp_path / "a.png")
    assert (run.exit_code, run.stdout) == (2, "")
    assert "extra `plot`" in run.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--pair 0 1", "needs --plot"),
        ("--plot {}/a.png --pair 0 3", "the last is Y_2"),
        ("--plot {}/a.png --pair Y_0 y0", "Y_0 twice"),
        ("--plot {}/a.png --pair Y_0 speed", "names like"),
        ("--save {}/a.zip -m exact -m approx", "one method"),
        ("--save pair.onnx", "would overwrite the input"),
        ("--save {}/missing/a.zip", "cannot be written"),
    ],
)
def test_bad_usage_gets_a_message_and_writes_nothing(cli, tmp_path, arguments, message):
    run = cli("reach pair.onnx two_ors.vnnlib", *(a.format(tmp_path) for a in arguments.split()))
    assert run.exit_code == 2
    assert message in run.stderr
    assert not list(tmp_path.iterdir())


def test_an_unfinished_set_leaves_the_older_file(cli, tmp_path):
    cli("reach pair.onnx two_ors.vnnlib -j 1 --save", tmp_path / "a.zip")
    older = (tmp_path / "a.zip").read_bytes()
    run = cli("reach pair.onnx two_ors.vnnlib --json --timeout 1e-9 --save", tmp_path / "a.zip")
    found = json.loads(run.stdout)
    assert (run.exit_code, found["reason"], found["lower"]) == (3, "timeout", None)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [older]


@pytest.mark.parametrize("command", ["reach", "counterset"])
def test_a_query_on_two_networks_takes_the_argument_that_run_does(cli, edge, tmp_path, command):
    pairs = [("f", "pair.onnx"), ("g", str(write_doubled(edge, tmp_path)))]
    query = write_query(tmp_path, ISOMORPHIC, SAME_INPUT, "(>= V[0,1] 5)")
    run = cli(f"{command} -j 1", pairs, query)
    assert run.exit_code == 0
    assert {"reach": ", 4.00000", "counterset": "no input of the region is unsafe"}[
        command
    ] in run.stdout
