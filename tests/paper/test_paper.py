from dataclasses import replace
from subprocess import CompletedProcess

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from networks import dense, train_mnist
from paper import acasxu, digits
from paper.__main__ import main
from starverify.cli.group import starverify
from starverify.formats.vnnlib import read_vnnlib
from starverify.options import Method


def test_the_property_of_figure_6(shared_data, tmp_path):
    path = tmp_path / "prop.vnnlib"
    path.write_text(acasxu.property_4_prime())

    def numbers(path):
        (case,) = read_vnnlib(path).cases
        bounds = [row.bound for row in case.alternatives[0]]
        return list(map(float, [*case.region.lower, *case.region.upper, *bounds]))

    reference = shared_data / "paper" / "prop_4_prime.vnnlib"
    assert numbers(path) == pytest.approx(numbers(reference), abs=1e-9)


def test_table_3_takes_the_given_networks_and_trains_the_rest(
    cli_in_process, tmp_path, monkeypatch
):
    data = tmp_path / "my data" / "nested"
    data.mkdir(parents=True)
    images = np.full((50, 28, 28), 51, np.uint8)
    np.savez(data / "train.npz", images=images, labels=np.ones(50))
    # The output is 1 + 20 * (first input - 0.2), so the radius is just under 0.025.
    layer = dense.Dense(20 * np.eye(784, 1), np.array([-3.0]))
    onnx.save(dense.to_onnx([layer], "N1", "image", "output"), data / "N1.onnx")
    brief = replace(train_mnist.RECIPES["N2"], hidden=(2,), steps=100)
    monkeypatch.setattr(digits, "REGRESSORS", {"N1": None, "N2": brief})
    monkeypatch.setitem(train_mnist.RECIPES, "N2", brief)
    main(["--only", "table-3", "--data", str(data.parent), "--to", str(tmp_path / "out")])
    given, trained = (tmp_path / "out" / "table_3.md").read_text().splitlines()[4:6]
    assert given.startswith("| N1 | 0.0249 | 0.0249 | 0.0249 | 0.0249")
    assert trained.startswith("| N2 (trained) | ")
    assert trained.count(" | ") == len(Method)


def test_a_part_that_fails_spares_the_others(cli_in_process, shared_data, tmp_path, monkeypatch):
    monkeypatch.setattr(acasxu, "ROOT", tmp_path)
    monkeypatch.setattr(digits, "_BRIGHTENING", {5: ("mnist_satlin", (255,))})
    with np.load(shared_data / "mnist" / "train5k.npz") as everything:
        np.savez(tmp_path / "train.npz", **{key: array[::100] for key, array in everything.items()})
    places = ["--data", tmp_path, "--from", tmp_path, "--to", tmp_path]
    with pytest.raises(SystemExit, match=r"these parts failed: figure-4$"):
        main(["--only", "figure-4", "tables-4-6", *map(str, places)])
    assert "d = 255" in (tmp_path / "table_5.txt").read_text()


@pytest.fixture
def cli_in_process(monkeypatch):
    """Spare the commands the start of a process each."""

    def run(command, **_):
        result = CliRunner().invoke(starverify, command[3:])
        return CompletedProcess(command, result.exit_code, result.stdout)

    monkeypatch.setattr("paper.workspace.subprocess.run", run)
