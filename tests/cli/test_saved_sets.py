import csv
import json
from itertools import product
from pathlib import Path

import onnx
import pytest

from starverify.formats.sets import archives
from tests.formats.onnx.graphs import Graph
from tests.queries import write_doubled

VERSION_1 = Path(__file__).parents[1] / "data" / "sets" / "pair_version_1.zip"


def verdicts(run):
    return [json.loads(line)["verdict"] for line in run.stdout.splitlines()]


@pytest.fixture
def saved(cli, tmp_path):
    assert cli("reach pair.onnx two_ors.vnnlib --save", tmp_path / "set.zip").exit_code == 0
    return tmp_path / "set.zip"


def test_a_saved_set_and_a_shared_walk_answer_as_a_walk_of_its_own_does(cli, edge, saved):
    with (edge / "expected.csv").open() as file:
        names = [
            name
            for network, name, known in csv.reader(file)
            if network == "pair.onnx" and known != "error"
        ]
    alone = [verdicts(cli("run pair.onnx -m exact --json", name))[0] for name in names]
    assert {"SAFE", "UNSAFE"} <= set(alone)
    assert verdicts(cli("run pair.onnx -m exact --json", *names)) == alone
    assert verdicts(cli("run pair.onnx --json --reachable-set", saved, *names)) == alone


def test_a_file_of_version_1_stays_readable(cli):
    names = "two_ors.vnnlib nested_or.vnnlib input_relation.vnnlib"
    run = cli(f"run pair.onnx {names} --json --reachable-set", VERSION_1)
    assert verdicts(run) == ["UNSAFE", "SAFE", "SAFE"]


def test_an_approximate_set_never_answers_unsafe(cli, tmp_path):
    cli("reach pair.onnx two_ors.vnnlib -m approx --save", tmp_path / "set.zip")
    run = cli("run pair.onnx two_ors.vnnlib --json --reachable-set", tmp_path / "set.zip")
    found = json.loads(run.stdout)
    assert (found["method"], found["reason"]) == ("approx", "imprecise")


def refusal(cli, saved, network="pair.onnx"):
    run = cli("run --reachable-set", saved, network, "nested_or.vnnlib")
    assert (run.exit_code, run.stdout) == (2, "")
    [message] = run.stderr.splitlines()
    return message


def test_a_set_of_another_network_is_refused(cli, edge, saved, tmp_path):
    assert "another network than" in refusal(cli, saved, write_doubled(edge, tmp_path))


@pytest.mark.parametrize(("held", "asked"), [("-1 12", "0.25 0.5"), ("0 5", "2 3")])
def test_a_set_of_an_nnet_file_in_other_units_is_refused(cli, tmp_path, held, asked):
    # In raw units it clips to [10, 20]. Normalised, that is [-0.5, 0.5], and it is the identity.
    network, saved = tmp_path / "net.nnet", tmp_path / "set.zip"
    network.write_text("1,1,1,1\n1,1\n0\n10\n20\n15,0\n10,1\n1\n0\n")
    for name, ends in (("held", held), ("asked", asked)):
        (tmp_path / name).write_text(
            "(declare-const X_0 Real) (declare-const Y_0 Real)"
            "(assert (<= {} X_0 {})) (assert (>= Y_0 0))".format(*ends.split())
        )
    assert cli("reach --units raw", network, tmp_path / "held", "--save", saved).exit_code == 0
    assert cli("run --units raw --reachable-set", saved, network, tmp_path / "held").exit_code in (
        0,
        1,
    )
    run = cli("run --units normalised --reachable-set", saved, network, tmp_path / "asked")
    assert (run.exit_code, run.stdout) == (2, "")
    assert "normalised input" in run.stderr


def test_a_set_stands_in_for_auto_and_for_its_own_method_only(cli, saved):
    command = "run pair.onnx nested_or.vnnlib --reachable-set"
    runs = [cli(command, saved, "-m", method) for method in ("auto", "exact", "approx")]
    assert [run.exit_code for run in runs] == [0, 0, 2]
    assert "holds the set of -m exact, not of -m approx" in runs[2].stderr


def test_a_set_of_another_version_is_refused(cli, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(archives, "VERSION", 2)
        cli("reach pair.onnx two_ors.vnnlib --save", tmp_path / "set.zip")
    assert "is in version 2 of the format" in refusal(cli, tmp_path / "set.zip")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reach pair.onnx point_input.vnnlib", "X_0 has the range [-1, 1], and in the set"),
        ("reach pair.onnx input_relation.vnnlib", "a constraint between inputs"),
        ("reach pair.onnx empty_input.vnnlib --allow-vacuous", "the set is empty"),
        ("counterset pair.onnx two_ors.vnnlib", "holds counter-inputs"),
    ],
)
def test_a_set_that_does_not_cover_the_region_is_refused(cli, tmp_path, command, message):
    cli(f"{command} --save", tmp_path / "set.zip")
    assert message in refusal(cli, tmp_path / "set.zip")


def test_a_damaged_or_foreign_file_is_refused(cli, saved):
    content = saved.read_bytes()
    for place in range(10, len(content), len(content) // 20):
        saved.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        assert str(saved) in refusal(cli, saved)
    saved.write_bytes(content[:-100])
    assert "damaged or cut short" in refusal(cli, saved)
    assert "is not a set" in refusal(cli, "pair.onnx")
    assert "cannot be read" in refusal(cli, "missing.zip")


def test_a_set_for_other_lengths_of_the_dynamic_axes_is_refused(cli, tmp_path):
    # Flat, the second output is the third input for the shape [3,2], and the fourth for [2,3].
    graph, saved = Graph(tmp_path, ("rows", "columns")), tmp_path / "set.zip"
    graph.add("Reshape", graph.add("Transpose", "x"), [6])
    onnx.save(graph.model(), graph.path)
    for name, (rows, columns) in {"held": (2, 3), "asked": (3, 2)}.items():
        places = enumerate(product(range(rows), range(columns)))
        (tmp_path / name).write_text(
            f"(declare-network f (declare-input X real [{rows},{columns}])"
            "(declare-output Y real [6])) (assert (<= Y[1] 2.5))"
            + "".join(f"(assert (<= {k} X[{i},{j}] {k}.25))" for k, (i, j) in places)
        )
    assert cli("run", graph.path, tmp_path / "asked").exit_code == 1
    assert cli("reach", graph.path, tmp_path / "held", "--save", saved).exit_code == 0
    assert cli("run --reachable-set", saved, graph.path, tmp_path / "held").exit_code == 0
    run = cli("run --reachable-set", saved, graph.path, tmp_path / "asked")
    assert (run.exit_code, run.stdout) == (2, "")
    assert "shapes [[2, 3]], not [[3, 2]]" in run.stderr
