"""Where the scale or the labels of images are open, every way in refuses and names the option."""

import json
from pathlib import Path

import numpy as np
import pytest

import starverify
from tests.cli.images import save_brighter_of_two

ROBUSTNESS = "robustness net.onnx --attack linf --delta 0.1 -m exact -j 1 --json"
RADIUS = "radius net.onnx -m zonotope -j 1 --index 0"
SPEC = "spec net.onnx --radius 0.1 --index 0 --image"
IMAGES = np.uint8([[200, 10], [10, 200]])


@pytest.fixture(autouse=True)
def network(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_brighter_of_two("net.onnx")


@pytest.mark.parametrize("command", [ROBUSTNESS, RADIUS, SPEC])
def test_csv_pixels_need_a_scale(cli, command):
    Path("set.csv").write_text("130,120\n")
    run = cli(command, "set.csv")
    assert (run.exit_code, run.stdout, "give --scale" in run.stderr) == (2, "", True)


def test_the_scale_decides_the_share(cli):
    Path("set.csv").write_text("130,120\n")
    runs = (cli(ROBUSTNESS, "set.csv", "--scale", scale) for scale in (255, 1))
    assert [json.loads(run.stdout)["certified_share"] for run in runs] == [0, 1]


@pytest.mark.parametrize(
    "pixels", [[130, 120], [16, 3], [130.5, 0.25], np.int8([100, -100]), np.uint8([1, 0])]
)
def test_python_needs_a_scale_too(pixels):
    with pytest.raises(starverify.InputError, match="give --scale"):
        starverify.radius("net.onnx", pixels)


@pytest.mark.parametrize(
    ("pixels", "scale"), [([1.0, 0.2], 1), ([2.8, -0.42], 1), (np.uint8([130, 120]), 255)]
)
def test_an_evident_scale_is_not_asked_for(pixels, scale):
    radii = starverify.radius("net.onnx", pixels, method="zonotope", tolerance=0.5, jobs=1)
    assert radii.scaling.scale == scale


@pytest.mark.parametrize(
    ("name", "options"),
    [("targets", ""), ("truth", "--labels truth"), ("label", "--labels set.npz")],
)
def test_labels_under_another_name_are_used(cli, name, options):
    np.savez("set.npz", images=IMAGES, **{name: [0, 0]})
    cell = json.loads(cli(f"{ROBUSTNESS} {options} set.npz").stdout)
    assert (cell["safe"], cell["misclassified"]) == ([0], [1])


def test_a_column_is_named_likewise(cli):
    Path("set.csv").write_text("a,Truth,b\n0.9,0,0.1\n0.1,0,0.9\n")
    assert "--labels" in cli(ROBUSTNESS, "set.csv").stderr
    assert json.loads(cli(ROBUSTNESS, "set.csv", "--labels", "Truth").stdout)["safe"] == [0]


@pytest.mark.parametrize("command", [ROBUSTNESS, RADIUS, SPEC])
@pytest.mark.parametrize("file", ["unknown.npz", "two.npz", "names.csv"])
def test_what_may_be_labels_is_not_ignored(cli, command, file):
    np.savez("unknown.npz", images=IMAGES, truth=[0, 0])
    np.savez("two.npz", images=IMAGES, labels=[0, 0], targets=[0, 1])
    Path("names.csv").write_text("class,a,b\ncat,0.9,0.1\n")
    run = cli(command, file)
    assert (run.exit_code, run.stdout, "give --labels" in run.stderr) == (2, "", True)


def test_a_given_label_settles_the_doubt_and_a_wrong_name_does_not(cli):
    np.savez("set.npz", images=IMAGES, truth=[0, 0])
    assert cli(RADIUS, "set.npz", "--label", 0).exit_code == 0
    assert "no array or column" in cli(ROBUSTNESS, "set.npz", "--labels", "truht").stderr
