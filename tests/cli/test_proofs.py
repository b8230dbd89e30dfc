"""`run --proof`, `batch --proofs` and `check`."""

import json
import shutil

import pytest

from starverify.verification.proofs.search import ProofSearch
from starverify.verification.proofs.steps import Steps

SAFE, UNSAFE = "pair.onnx nested_or.vnnlib", "pair.onnx two_ors.vnnlib"


@pytest.fixture
def proof(tmp_path):
    return tmp_path / "a.proof"


@pytest.fixture
def listing(edge, tmp_path):
    """Two properties have one name, in different folders."""
    (tmp_path / "other").mkdir()
    shutil.copy(edge / "pair.onnx", tmp_path)
    shutil.copy(edge / "nested_or.vnnlib", tmp_path / "p.vnnlib")
    shutil.copy(edge / "two_ors.vnnlib", tmp_path / "other/p.vnnlib")
    (path := tmp_path / "list.csv").write_text("pair.onnx,p.vnnlib\npair.onnx,other/p.vnnlib\n")
    return path


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize(("files", "status", "verdict"), [(SAFE, 0, "SAFE"), (UNSAFE, 1, "UNSAFE")])
def test_a_proof_is_written_and_checked(cli, proof, files, status, verdict, method):
    ran = cli(f"run {files} -m {method} --json --proof", proof)
    assert (ran.exit_code, json.loads(ran.stdout)["proof"]["file"]) == (status, str(proof))
    checked = cli(f"check {files}", proof)
    assert checked.exit_code == 0
    assert checked.stdout.startswith(f"VALID  {proof}: {verdict} over the real numbers")
    expecting = cli(f"check {files} --expect safe", proof)
    assert expecting.exit_code == status
    assert ("it shows UNSAFE, and --expect asks for SAFE" in expecting.stderr) == bool(status)
    assert json.loads(cli(f"check {files} --json", proof).stdout)["verdict"] == verdict


def test_a_weaker_arithmetic_is_named_and_can_be_refused(cli, proof):
    cli(f"run {SAFE} --arithmetic real --proof", proof)
    assert "over the real numbers only" in cli(f"check {SAFE}", proof).stdout
    refused = cli(f"check {SAFE} --arithmetic float", proof)
    assert refused.exit_code == 1
    assert "its arithmetic is real, and --arithmetic asks for float" in refused.stderr


def test_the_statuses_of_check(cli, proof):
    assert "cannot be read" in cli(f"check {SAFE}", proof).stderr
    cli(f"run {SAFE} --proof", proof)
    other = cli(f"check {UNSAFE}", proof)
    assert (other.exit_code, other.stdout.split()[0]) == (1, "INVALID")
    assert "it is for another property" in other.stdout
    for files in (
        f"{SAFE} pair.onnx",
        f"{SAFE} nowhere",
        f"two_ors.vnnlib pair.onnx {proof}",
        SAFE,
    ):
        assert cli(f"check {files}").exit_code == 2
    proof.write_bytes(proof.read_bytes().replace(b"proof 1", b"proof 2"))
    assert "version 1" in cli(f"check {SAFE}", proof).stderr


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ("../faults/tanh.onnx ../faults/tanh.vnnlib", "(Tanh)"),
        ("../faults/units.nnet ../faults/units_a.vnnlib --units raw", "NNet"),
    ],
)
def test_what_is_not_covered_is_refused_before_the_work(cli, proof, files, reason, monkeypatch):
    monkeypatch.setattr("starverify.analysis.instance.Verification", None)
    ran = cli(f"run {files} --proof", proof)
    assert (ran.exit_code, ran.stdout, proof.exists()) == (2, "", False)
    assert "no proof can be written" in ran.stderr
    assert reason in ran.stderr


def test_a_proof_replaces_only_a_proof(cli, proof):
    proof.write_text("notes")
    assert cli(f"run {SAFE} --proof", proof).exit_code == 2
    assert proof.read_text() == "notes"


@pytest.mark.parametrize(
    ("gives_up", "why"), [(True, "margin is too small"), (False, "time ran out")]
)
def test_without_a_whole_proof_the_verdict_stands_and_no_file_changes(
    cli, proof, gives_up, why, monkeypatch
):
    cli(f"run {UNSAFE} --proof", proof)
    before = proof.read_bytes()
    monkeypatch.setattr(
        ProofSearch, "advance", lambda _, nodes, budget: (Steps(b"x", 0, gives_up), nodes)
    )
    ran = cli(f"run {SAFE} -j 1 --timeout 0.5 --proof", proof)
    assert (ran.exit_code, ran.stdout.split()[0]) == (3, "SAFE")
    assert why in ran.stderr
    assert (list(proof.parent.iterdir()), proof.read_bytes()) == ([proof], before)


def test_a_batch_fills_a_folder_that_check_takes(cli, listing):
    folder = listing.parent / "new" / "proofs"
    assert cli("batch -j 1", listing, "--proofs", folder).exit_code == 1
    first, _ = sorted(folder.iterdir())
    checked = cli("check -j 2", listing, folder)
    assert (checked.exit_code, checked.stdout.splitlines()[-1]) == (
        0,
        "Total 2: 2 VALID, 0 INVALID, 0 ERROR",
    )
    first.write_bytes(first.read_bytes()[:-1])
    assert cli("check -j 1", listing, folder).exit_code == 1
    first.unlink()
    assert cli("check -j 1", listing, folder).exit_code == 2


def test_resuming_keeps_a_result_only_with_its_proof(cli, listing):
    folder = listing.parent / "proofs"
    command = (
        "batch -j 1 --resume",
        listing,
        "--output",
        listing.parent / "out.csv",
        "--proofs",
        folder,
    )
    cli(*command)
    next(folder.iterdir()).unlink()
    again = cli(*command)
    assert "1 of 2 results are kept" in again.stderr
    assert "it has no proof" in again.stderr
    assert len(list(folder.iterdir())) == 2
