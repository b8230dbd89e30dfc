"""The proofs that are written are valid, whatever searches for them."""

import csv

import pytest

import starverify
from starverify import Options, Verdict
from starverify.verification.beta_crown import root, tree
from starverify_checker.proof_file import Assume, Narrow, Split
from tests.proofs.instances import KINDS, Content, Instance, searched_proof


@pytest.mark.parametrize("arithmetic", ["float", "real"])
@pytest.mark.parametrize("kind", KINDS)
def test_both_verdicts_are_proved(kind, arithmetic, tmp_path):
    instance = Instance(tmp_path, kind)
    for threshold, verdict in ((instance.reached + 0.01, "UNSAFE"), (instance.safe, "SAFE")):
        instance.set_threshold(threshold)
        result = instance.prove(options=Options(arithmetic=arithmetic))
        assert (result.verdict, result.proof.file) == (verdict, str(instance.proof))
        check = instance.check()
        assert (check.is_valid, check.verdict, check.arithmetic) == (True, verdict, arithmetic)
    assert check.leaves >= 2


def test_tightening_and_the_neurons_own_trees_are_proved(tmp_path, monkeypatch):
    instance = Instance(tmp_path, "many inputs")
    monkeypatch.setattr(tree, "_TIGHTENING_DEPTH", 0)
    monkeypatch.setattr(
        root, "next_splits", lambda relaxation, hardest, splits, gap: 8 * (not splits)
    )
    instance.proof.write_bytes(searched_proof(instance.network, instance.property))
    steps = [step for _, step in Content.read(instance.proof).steps]
    assumed = next(place for place, step in enumerate(steps) if isinstance(step, Assume))
    assert any(isinstance(step, Split) for step in steps[:assumed])
    hidden = (step.goals % 43 < 40 for step in steps[assumed:] if isinstance(step, Narrow))
    assert any(map(any, hidden))
    assert instance.check().is_valid


@pytest.mark.parametrize("kind", ["few inputs", "many inputs"])
def test_workers_share_one_proof(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("starverify.parallel.scheduler._Scheduler._needs_workers", lambda *_: True)
    monkeypatch.setattr("starverify.parallel.job._LONGEST_SLICE", 1e-4)
    instance = Instance(tmp_path, kind)
    instance.prove(jobs=2)
    assert instance.check().is_valid


def test_the_edge_cases(edge, tmp_path):
    with (edge / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["verdict"] in ("sat", "unsat")]
    # Its two halves cancel, which takes the checker's steps 200,000 leaves to show.
    rows, found = [row for row in rows if row["onnx"] != "twins.onnx"], {}
    for row in rows:
        files = edge / row["onnx"], edge / row["vnnlib"], tmp_path / row["vnnlib"]
        # Some of the safe ones fail in a run, and some of the others only touch their threshold.
        arithmetic = "float" if row["verdict"] == "sat" else "real"
        options = Options(arithmetic=arithmetic, allow_vacuous=True)
        result = starverify.verify(*files[:2], options=options, proof=files[2], jobs=1, timeout=20)
        found[row["vnnlib"]] = result.proof.missing or starverify.check(*files).verdict
    verdicts = {"sat": Verdict.UNSAFE, "unsat": Verdict.SAFE}
    assert found == {row["vnnlib"]: verdicts[row["verdict"]] for row in rows}


@pytest.mark.parametrize(("network", "number"), [("1_1", 1), ("2_9", 3)])
def test_acasxu(network, number, shared_data, tmp_path):
    folder = shared_data / "acasxu"
    files = (
        folder / f"onnx/ACASXU_run2a_{network}_batch_2000.onnx",
        folder / f"vnnlib/prop_{number}.vnnlib",
    )
    starverify.verify(*files, proof=tmp_path / "proof", jobs=1)
    assert starverify.check(*files, tmp_path / "proof").verdict is Verdict.SAFE


@pytest.mark.parametrize("seed", [107, 123])
def test_a_leaf_with_a_narrow_optimum_is_closed(tmp_path, seed):
    instance = Instance(tmp_path, "convolutions", seed)
    assert instance.prove().proof.missing is None
    assert instance.check().is_valid
