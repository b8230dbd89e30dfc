import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks import proofs
from benchmarks.attempts import read_attempts
from benchmarks.instances import Answer, Instance, Outcome, read_instances
from benchmarks.verdicts import main
from benchmarks.verifiers import read_answer

ROOT = Path(__file__).parents[2]


@pytest.fixture
def demo(tmp_path):
    folder = tmp_path / "the demo"
    folder.mkdir()
    shutil.copy(ROOT / "networks/cruise_control.onnx", folder / "net.onnx")
    shutil.copy(ROOT / "specs/brakes_when_closing_in.vnnlib", folder / "a.vnnlib")
    shutil.copy(ROOT / "specs/never_speeds_up_when_close.vnnlib", folder / "b.vnnlib")
    (folder / "instances.csv").write_text("net.onnx,a.vnnlib,30\nnet.onnx,b.vnnlib,100\n")
    (folder / "expected.csv").write_text(
        "onnx,vnnlib,verdict\nnet.onnx,a.vnnlib,unsat\nnet.onnx,b.vnnlib,sat\n"
    )
    return folder


def run(folder, *options):
    output = folder / "attempts.csv"
    result = CliRunner().invoke(main, [str(folder), "--output", str(output), *options])
    return result, [(attempt.verifier, attempt.outcome) for attempt in read_attempts(output)]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("unsat\n", Answer.UNSAT),
        ("sat\n((X_0 1.0))\nthe bound holds here\n", Answer.SAT),
        ("Result: network is UNSAFE with a counterexample.", Answer.SAT),
        ("Looking for UNSAFE inputs\nThe property holds.", Answer.UNSAT),
        ("timeout", Answer.UNKNOWN),
        ("Reading data/sat/net.onnx, sat_relu and unsat.vnnlib", None),
    ],
)
def test_reads_the_answer(text, answer):
    assert read_answer(text) is answer


@pytest.mark.parametrize(
    ("expected", "answer", "seconds", "outcome"),
    [
        ("unsat", Answer.UNSAT, 1, Outcome.SOLVED),
        ("unsat", Answer.UNSAT, 11, Outcome.UNSOLVED),
        ("unsat", Answer.SAT, 11, Outcome.WRONG),
        ("unsat", Answer.UNKNOWN, 1, Outcome.UNSOLVED),
        ("unsat|unknown", Answer.SAT, 1, Outcome.WRONG),
        ("sat|unknown", Answer.SAT, 1, Outcome.SOLVED),
        ("open", Answer.SAT, 1, Outcome.SOLVED),
    ],
)
def test_judges_the_answer(expected, answer, seconds, outcome):
    assert Instance(Path(), "n", "p", 10, expected).judge(answer, seconds) is outcome


def test_the_shorter_limit_counts(demo):
    assert [instance.limit for instance in read_instances(demo, timeout=60)] == [30, 60]


def test_starverify_solves_the_demo_in_a_batch_and_in_a_loop(demo):
    result, outcomes = run(demo, "--loop")
    assert outcomes == 2 * [("starverify batch", "solved")] + 2 * [("starverify run", "solved")]
    assert "| the demo | starverify batch | 2 of 2 | 0 | 0 |" in result.stdout
    assert result.exit_code == 0


def test_a_wrong_verdict_fails_the_run(demo):
    result, outcomes = run(demo, "--no-batch", "--peer", "optimist=echo SAFE")
    assert outcomes == [("optimist", "solved"), ("optimist", "wrong")]
    assert "| optimist | 1 of 2 | 1 | 0 |" in result.stdout
    assert result.exit_code == 1


def test_the_result_file_outranks_the_output_and_silence_is_an_error(demo):
    writer = """writer=sh -c 'echo sat; test -f "$0" && echo holds > "$1"' {network} {result}"""
    _, outcomes = run(demo, "--no-batch", "--every", "2", "--peer", writer, "--peer", "mute=false")
    assert outcomes == [("writer", "solved"), ("mute", "error")]


@pytest.mark.parametrize("peer", ["echo sat", "typo=echo {model}"])
def test_a_bad_peer_is_refused_before_anything_runs(demo, peer):
    result = CliRunner().invoke(main, [str(demo), "--output", "-", "--peer", peer])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--peer" in result.stderr


def test_the_proofs_of_a_folder_are_counted(demo):
    row = CliRunner().invoke(proofs.main, [str(demo), "--only-safe"]).stdout.splitlines()[-1]
    assert row.replace("|", "").split()[2:6] == ["1", "1", "0", "0"]
