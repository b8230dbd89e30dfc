"""A counterexample says which condition fails, and by how much."""

import json
from dataclasses import asdict

import numpy as np
import onnx
import pytest

import starverify
from networks.dense import Dense, to_onnx
from starverify.analysis.batch.stored_results import read_results

COPY = starverify.Network.from_arrays([np.eye(3)], [np.zeros(3)])


@pytest.fixture
def verify(cli, tmp_path, monkeypatch):
    """At a point of a network that copies its 25 inputs, where X_i is i."""
    monkeypatch.chdir(tmp_path)
    onnx.save(to_onnx([Dense(np.eye(25), np.zeros(25))], "copy", "x", "y"), "net.onnx")
    box = " ".join(f"--box {index} {index}" for index in range(25))

    def run(holds, options=""):
        assert not cli(f"spec net.onnx {box} -o p.vnnlib --holds", holds).exit_code
        return cli(f"run net.onnx p.vnnlib -j 1 {options}")

    return run


def failure(condition):
    claim = starverify.make_property([1, 2, 2], [1, 2, 2], must_hold=condition, outputs=3)
    return starverify.verify(COPY, claim, jobs=1).failure


def test_the_variables_of_the_condition_are_shown_however_late(verify):
    lines = verify("Y_0 < 1 and Y_19 + X_21 <= 39.5").stdout.splitlines()
    assert lines[3:5] == ["  X_21 + Y_19 <= 39.5 fails by 0.5", "  counterexample"]
    assert {"    X_21 = 21.0", "    Y_19 = 19.0"} <= set(lines)
    assert "    Y_20 = 20.0" not in lines


def test_a_classifier_names_the_winner(verify):
    assert "  7 became 24\n  Y_7 > Y_24 fails by 17\n" in verify("argmax(Y) == 7").stdout
    found = json.loads(verify("argmin(Y) == 7", "--json").stdout)["failure"]
    assert (found["label"], found["became"], found["conditions"][0]["by"]) == (7, 0, 7)


def test_a_resumed_result_keeps_its_failure(verify, cli, tmp_path):
    fresh = json.loads(verify("argmax(Y) == 7", "--json").stdout)["failure"]
    (tmp_path / "list.csv").write_text("net.onnx,p.vnnlib\n")
    cli("batch list.csv --output out.csv -j 1")
    [stored] = read_results(tmp_path / "out.csv")
    assert json.loads(json.dumps(asdict(stored.result.failure))) == fresh


def test_each_side_of_an_or_is_listed():
    found = failure("Y_0 >= 3 or 2 * Y_1 < 1")
    assert {(each.condition, each.by) for each in found.conditions} == {
        ("Y_0 >= 3", 2),
        ("2 Y_1 < 1", 3),
    }
    assert found.label is None


def test_only_a_claim_on_all_outputs_is_about_a_label():
    assert failure("Y_0 > Y_1").label is None
    tie = failure("argmax(Y) == 1")
    assert (tie.label, tie.became, tie.conditions[0].by) == (1, 2, 0)


def test_the_failure_is_that_of_the_region_that_holds_the_input(tmp_path):
    declarations = "".join(f"(declare-const {v}_{i} Real)" for v in "XY" for i in range(3))
    (path := tmp_path / "p.vnnlib").write_text(
        f"{declarations} (assert (= X_1 0)) (assert (= X_2 0))"
        "(assert (or (and (= X_0 9) (<= Y_0 5)) (and (= X_0 1) (<= Y_0 2))))"
    )
    [miss] = starverify.verify(COPY, path, jobs=1).failure.conditions
    assert (miss.condition, miss.by) == ("Y_0 > 2", 1)


def test_a_plot_is_drawn_only_of_a_counterexample(verify, tmp_path):
    safe = verify("argmax(Y) == 24", "--plot a.svg")
    assert (safe.exit_code, (tmp_path / "a.svg").exists()) == (0, False)
    assert "a.svg was not written" in safe.stderr
    assert verify("argmax(Y) == 7", "--plot a.svg").exit_code == 1
    assert "7 became 24" in (tmp_path / "a.svg").read_text()
    assert "must end in .png" in verify("argmax(Y) == 7", "--plot a.gif").stderr
