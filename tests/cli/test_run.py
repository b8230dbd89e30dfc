import json
import shutil

import pytest


@pytest.mark.parametrize(
    ("arguments", "verdict", "status"),
    [
        ("nested_or.vnnlib", "SAFE", 0),
        ("two_ors.vnnlib", "UNSAFE", 1),
        ("two_ors.vnnlib -m approx", "UNKNOWN", 3),
        ("two_ors.vnnlib --expect unsafe", "UNSAFE", 0),
        ("nested_or.vnnlib --expect unsafe", "SAFE", 1),
    ],
)
def test_the_verdict_is_the_first_word_and_the_status(cli, arguments, verdict, status):
    run = cli(f"run pair.onnx {arguments}")
    assert run.stdout.splitlines()[0] == f"{verdict}  pair.onnx  {arguments.split()[0]}"
    assert run.exit_code == status


def test_text_json_and_result_file_give_the_same_counterexample(cli, tmp_path):
    line = "run pair.onnx two_ors.vnnlib -j 1"
    text = cli(line, "--result-file", tmp_path / "out").stdout
    first = json.loads(cli(line, "--json").stdout)["counterexample"]["input"][0]
    assert f"X_0 = {first}\n" in text
    assert (tmp_path / "out").read_text().startswith(f"sat\n((X_0 {first})\n")


def test_a_warning_goes_to_standard_error(cli):
    run = cli("run pair.onnx empty_input.vnnlib --allow-vacuous")
    assert run.stdout.startswith("SAFE")
    assert run.stderr.startswith("Warning: empty_input.vnnlib: ")


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ("missing.onnx two_ors.vnnlib nested_or.vnnlib", "missing.onnx"),
        ("pair.onnx unclosed.vnnlib", "unclosed.vnnlib"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, culprit):
    run = cli(f"run {arguments}")
    (message,) = run.stderr.splitlines()
    assert culprit in message
    assert (run.stdout, run.exit_code) == ("", 2)


@pytest.mark.parametrize("fault", ["unclosed.vnnlib", "two_ors.vnnlib --timeout 0", "", "a b"])
def test_bad_input_replaces_an_older_answer(cli, tmp_path, fault):
    (tmp_path / "out").write_text("unsat\n")
    cli(f"run pair.onnx {fault} --result-file", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "error\n"


def test_an_unwritable_result_file_is_reported_before_the_work(cli, engine, tmp_path):
    engine(lambda *_, **__: pytest.fail("the work started"))
    run = cli("run pair.onnx two_ors.vnnlib --result-file", tmp_path / "missing" / "out")
    assert "out: cannot be written" in run.stderr
    assert run.exit_code == 2


def test_the_result_file_takes_one_property(cli, tmp_path):
    run = cli("run pair.onnx two_ors.vnnlib nested_or.vnnlib --result-file", tmp_path / "out")
    assert "one property" in run.stderr
    assert run.exit_code == 2


def test_the_result_file_never_overwrites_an_input(cli, edge, tmp_path):
    copy = shutil.copy(edge / "two_ors.vnnlib", tmp_path / "copy")
    assert cli("run pair.onnx", copy, "--result-file", copy).exit_code == 2
    assert copy.read_bytes() == (edge / "two_ors.vnnlib").read_bytes()


@pytest.mark.parametrize(
    "option",
    ["--timeout nan", "--timeout inf", "--timeout 0", "--timeout -1", "--jobs 0", "--method best"],
)
def test_senseless_options_are_refused(cli, option):
    run = cli(f"run pair.onnx two_ors.vnnlib {option}")
    assert f"'{option.split()[0]}'" in run.stderr
    assert run.exit_code == 2
