import json
from pathlib import Path

import numpy as np
import pytest
from onnxruntime import InferenceSession

from starverify.options import Method
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.cli.images import save_brighter_of_two


@pytest.fixture
def radius(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_brighter_of_two("net.onnx")
    Path("image.csv").write_text("200,100\n")
    Path("wide.csv").write_text("1,2,3,4\n")
    np.savez("set.npz", images=np.uint8([[255, 0], [200, 100], [9, 9]]), labels=[1, 0, 0])
    return lambda line: cli(f"radius net.onnx {line} -j 1")


@pytest.mark.parametrize("method", Method)
def test_each_method_finds_the_radius(radius, method):
    record = json.loads(radius(f"image.csv --scale 255 -m {method} --json").stdout)
    assert (record["radius"], record["label"]) == (0.196, 0)
    if method.is_complete:
        assert (record["counterexample_radius"], record["reason"]) == (0.1961, None)
        first, second = record["counterexample"]["input"]
        assert 200 / 255 - 0.1961 <= first <= second <= 100 / 255 + 0.1961
    else:
        assert (record["counterexample_radius"], record["reason"]) == (None, "imprecise")


def test_the_text_gives_both_radii_and_the_setting(radius):
    run = radius("set.npz --index 1 --clip 0 1 --tolerance 0.01 -m exact")
    assert run.stdout.splitlines()[:3] == [
        "certified radius 0.19",
        "  counterexample at 0.2; --json gives it",
        "  label 0; inputs = pixels / 255, clipped to [0, 1]",
    ]
    assert (run.exit_code, run.stderr) == (0, "")


@pytest.mark.parametrize("endings", [["Softmax", "Identity"], ["LogSoftmax"], ["Sigmoid"]])
def test_a_final_softmax_costs_no_precision(radius, endings):
    save_brighter_of_two("net.onnx", *endings)
    record = json.loads(radius("image.csv --scale 255 -m exact --json").stdout)
    assert (record["radius"], record["counterexample_radius"]) == (0.196, 0.1961)
    point, output = record["counterexample"].values()
    (expected,) = InferenceSession("net.onnx").run(None, {"image": np.float32([point])})
    assert output == expected[0].tolist()


def test_an_ending_that_changes_the_order_is_kept(radius):
    save_brighter_of_two("net.onnx", "Abs")
    Path("image.csv").write_text("0.25,-0.5")
    record = json.loads(radius("image.csv -m exact --json").stdout)
    assert (record["label"], record["radius"]) == (1, 0.1249)


def test_an_interrupt_tells_the_radii_so_far(radius, monkeypatch):
    def run_until_unsafe(verification, workers, run=Verification.run):
        if Verdict.UNSAFE in verdicts:
            raise KeyboardInterrupt
        verdicts.append((result := run(verification, workers)).verdict)
        return result

    verdicts = []
    monkeypatch.setattr(Verification, "run", run_until_unsafe)
    run = radius("image.csv --scale 255 --tolerance 0.05 -m exact")
    assert "So far: certified radius 0.15, counterexample at " in run.stderr
    assert (run.exit_code, run.stdout) == (130, "")


def test_the_clip_can_make_every_radius_safe(radius):
    line = "image.csv --scale 255 --output-range -0.5 1.1 -m approx --json"
    assert json.loads(radius(line).stdout)["radius"] == 0.3156
    clipped = json.loads(radius(f"{line} --clip 0 1").stdout)
    assert (clipped["radius"], clipped["reason"]) == (1, None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("wide.csv", "wide.csv: holds 4 values, but the network takes images of 2"),
        ("image.csv --scale 1 --label 1", "misclassifies it as 0, where its label is 1"),
        ("set.npz --index 0", "misclassifies it as 0, where its label is 1"),
        ("set.npz --index 2", "a tie between the labels 0 and 1"),
        ("image.csv --scale 1 --output-range 0 150", "gives 200, which is not between 0 and 150"),
        ("image.csv --scale 1 --label 2", "the label 2 is not among the network's outputs"),
        ("image.csv --scale 1 --clip 0 1", "run from 100 to 200, which is outside --clip 0 1"),
        ("set.npz", "holds 3 images; choose one with --index"),
        ("set.npz --index 3", "has no image 3"),
        ("image.csv --label 0 --output-range 0 1", "not both"),
        ("image.csv --clip 1 0", "LO must be below HI"),
        ("image.csv --tolerance 0", "not above zero"),
        ("image.csv --scale nan", "not a decimal number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(radius, line, cause):
    run = radius(line)
    assert cause in run.stderr
    assert (run.exit_code, run.stdout) == (2, "")


@pytest.mark.parametrize(
    ("name", "radii"),
    [("N1", [0.0046, 0.0048]), ("N2", [0.0087, 0.0101]), ("N3", [0.0072, 0.0088])],
)
def test_table_3(cli, shared_data, name, radii):
    files = shared_data / "paper" / f"{name}.onnx", shared_data / "paper" / "digit_one.csv"
    line = "radius --scale 255 --clip 0 1 --output-range 0.5 1.5 --json -j 1 -m"
    runs = [cli(f"{line} {method}", *files) for method in ("zonotope", "approx")]
    assert [json.loads(run.stdout)["radius"] for run in runs] == radii
    assert (
        "one output has no labels; give --output-range" in cli("radius --scale 255", *files).stderr
    )
