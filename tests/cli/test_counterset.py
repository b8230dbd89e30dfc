import json

import numpy as np
import pytest

from starverify.formats.queries import QueryReader


def lie_in_saved_set(points, path):
    """Reads the file as docs/reachable-sets.md tells a user to."""
    inside = np.zeros(len(points), bool)
    with np.load(path) as saved:
        for region in json.loads(saved["header.json"])["regions"]:
            for block in region["blocks"]:
                names = "lower", "upper", "rows", "matrix", "bound"
                lower, upper, rows, matrix, bound = (saved[f"{block}/{name}"] for name in names)
                for k, own in enumerate(np.split(np.arange(len(bound)), np.cumsum(rows)[:-1])):
                    in_box = ((lower[k] <= points) & (points <= upper[k])).all(axis=1)
                    inside |= in_box & (points @ matrix[own].T <= bound[own]).all(axis=1)
    return inside


def test_the_saved_polytopes_are_the_unsafe_inputs(cli, tmp_path):
    run = cli("counterset pair.onnx two_ors.vnnlib --sample 2 --save", tmp_path / "set.zip")
    assert "unsafe share of the region: 0.5% (exact)" in run.stdout
    assert (run.exit_code, run.stdout.count("X = ")) == (0, 2)
    points = np.random.default_rng(0).uniform(-1.1, 1.1, (20_000, 2))
    is_unsafe = (abs(points[:, 0]) >= 0.9) & (points[:, 1] >= 0.9) & (abs(points) <= 1).all(axis=1)
    assert np.array_equal(lie_in_saved_set(points, tmp_path / "set.zip"), is_unsafe)


def test_a_safe_property_has_an_empty_set(cli):
    found = json.loads(cli("counterset pair.onnx nested_or.vnnlib --json --sample 3").stdout)
    assert (found["unsafe_stars"], found["volume_fraction"], found["samples"]) == (0, 0, [])


def test_figure_6_of_the_paper(cli, shared_data, tmp_path):
    files = (
        shared_data / "acasxu/onnx/ACASXU_run2a_2_8_batch_2000.onnx",
        shared_data / "paper/prop_4_prime.vnnlib",
    )
    run = cli(
        "counterset --arithmetic real --json --sample 100 --save", tmp_path / "set.zip", *files
    )
    found = json.loads(run.stdout)
    assert (found["stars"], found["unsafe_stars"]) == (421, 60)
    assert found["volume_fraction"] == pytest.approx(0.0026, abs=0.0001)

    network, unsafe = QueryReader().read(*files)
    [case] = unsafe.cases
    lower, upper = np.array([case.region.lower, case.region.upper], float)
    points = np.random.default_rng(0).uniform(lower, upper, (30_000, 5))
    samples = np.array([sample["input"] for sample in found["samples"]])
    points = np.vstack([samples, points])
    outputs = network.evaluate(points)
    is_unsafe = (outputs[:, 0] >= 0.022144986633) & (outputs[:, 4] <= 0.020246336675)
    assert is_unsafe[:100].all()
    assert is_unsafe[100:].sum() > 50
    assert np.array_equal(lie_in_saved_set(points, tmp_path / "set.zip"), is_unsafe)
