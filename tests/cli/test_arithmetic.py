"""Each command follows the default arithmetic, and each report says which was proved."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from starverify.analysis.batch.stored_results import read_results
from starverify.verification.result import Verdict


@pytest.fixture(autouse=True)
def files(cli, faults, tmp_path, monkeypatch):
    for folder in (faults, faults.parent / "rounding"):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def query(element_type, condition):
    text = Path("f32.vnnlib").read_text().replace("float32", element_type)
    Path("query.vnnlib").write_text(text.replace("(>= Y[0] 7.0)", condition))
    return "verify query.vnnlib --network f=f32.onnx"


def test_run_says_that_only_the_run_fails(cli):
    assert "only the run fails" in cli("run absorbed.onnx absorbed.vnnlib").stdout
    assert "arithmetic real" in cli("run absorbed.onnx absorbed.vnnlib --arithmetic real").stdout


def test_a_tanh_that_may_pass_its_limit_is_not_safe(cli):
    assert not cli("run tanh.onnx tanh.vnnlib").stdout.startswith("SAFE")
    assert cli("run tanh.onnx tanh.vnnlib --arithmetic real").stdout.startswith("SAFE")


def test_a_radius_ends_where_saturated_outputs_tie(cli):
    radius = "radius sig.onnx sig.npy --clip 0 1 --tolerance 0.05 --json -j 1"
    default, real = (json.loads(cli(radius + more).stdout) for more in ("", " --arithmetic real"))
    assert (real["radius"], real["arithmetic"]) == (1, "real")
    assert 0 < default["radius"] < default["counterexample_radius"] < 1


@pytest.mark.parametrize(
    ("element_type", "condition", "word"),
    [
        ("float32", "(>= Y[0] 7.0)", "sat"),
        ("real", "(>= Y[0] 7.0)", "unsat"),
        # In float32 this number is 7.
        ("float32", "(>= Y[0] 7.0000001)", "sat"),
        ("float32", "(>= Y[0] 7.00001)", "unsat"),
    ],
)
def test_a_query_gets_its_type(cli, element_type, condition, word):
    assert cli(query(element_type, condition)).stdout.split()[0] == word


def test_rounding_is_explained_and_stored(cli):
    text = Path("product_rounds_up.vnnlib").read_text()
    Path("close.vnnlib").write_text(text.replace("Y_0 7", "Y_0 7.0000001"))
    said = cli("run product_rounds_up.onnx close.vnnlib").stdout
    assert all(part in said for part in ("UNKNOWN", "margin 2.19e-07", "--arithmetic real"))

    rows = [("product_rounds_up.onnx", "close.vnnlib"), ("absorbed.onnx", "absorbed.vnnlib")]
    with Path("list.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    cli("batch list.csv -j 1 --output out.csv --junit report.xml")
    close, absorbed = (each.result for each in read_results(Path("out.csv")))
    assert (close.reason, close.arithmetic) == ("rounding", "float")
    assert 0 < close.rounding.margin < close.rounding.error
    assert (absorbed.verdict, absorbed.only_in_run) == (Verdict.UNSAFE, True)
    assert Path("report.xml").read_text().count("arithmetic float") >= 2


@pytest.mark.parametrize(("arithmetic", "verdict"), [("real", "SAFE"), ("float", "UNSAFE")])
def test_a_saved_set_answers_in_its_own_arithmetic(cli, arithmetic, verdict):
    cli("reach absorbed.onnx absorbed.vnnlib --save set --arithmetic", arithmetic)
    run = cli("run absorbed.onnx absorbed.vnnlib --json --reachable-set set")
    record = json.loads(run.stdout)
    assert (record["verdict"], record["arithmetic"]) == (verdict, arithmetic)
    assert ("real numbers only" in run.stderr + str(record["warnings"])) == (arithmetic == "real")


def test_no_set_is_built_where_a_run_may_overflow(cli):
    record = json.loads(cli("reach overflow.onnx overflow.vnnlib --json -m approx").stdout)
    assert (record["reason"], record["lower"]) == ("rounding", None)
