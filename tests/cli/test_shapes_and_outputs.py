"""`--shape` and `--output-tensor` reach the reader from every command."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import starverify
from tests.formats.onnx.graphs import Graph

COMMANDS = [
    "run open.onnx p.vnnlib",
    "batch list.csv",
    "reach open.onnx p.vnnlib -m zonotope",
    "counterset open.onnx p.vnnlib",
    "inspect open.onnx p.vnnlib",
    "inspect open.onnx",
    "spec open.onnx --box 0 1 --holds Y_0<9",
    "radius open.onnx image.npy --scale 1 --clip 0 1",
    "robustness open.onnx image.npy --scale 1 --attack linf --delta 0.01",
]


def save(kernel):
    graph = Graph(Path(), ("N", 1, "H", "W"))
    graph.add("Conv", "x", np.ones((2, 1, *kernel)), [0.0, 1.0])
    graph.add("Flatten", graph.add("GlobalAveragePool", "t0"))
    onnx.save(graph.model(), "open.onnx")


@pytest.fixture(autouse=True)
def _files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save((1, 1))
    lines = [f"(declare-const X_{k} Real) (assert (<= 0 X_{k} 1))" for k in range(6)]
    lines.append("(declare-const Y_0 Real) (declare-const Y_1 Real) (assert (>= Y_0 7))")
    Path("p.vnnlib").write_text("\n".join(lines))
    Path("list.csv").write_text("open.onnx,p.vnnlib\n")
    np.save("image.npy", np.zeros((1, 2, 3)))


@pytest.mark.parametrize("line", COMMANDS)
def test_each_command_needs_and_takes_a_shape(cli, line):
    refused = cli(line)
    assert "[N,1,H,W]; give a shape that fits them with --shape" in refused.output
    assert "open.onnx: open.onnx" not in refused.output
    assert cli(line, "--shape", "1,1,2,3").exit_code == 0


def test_the_property_gives_the_shape_if_only_one_fits(cli):
    assert "both [1, 1, 1, 6] and [1, 1, 2, 3] fit" in cli("run open.onnx p.vnnlib").stderr
    save((2, 3))
    assert cli("run open.onnx p.vnnlib").exit_code == 0


@pytest.mark.parametrize("shape", ["1,2,1,3", "6", "1,1,0,3", "2x3"])
def test_a_shape_that_does_not_fit_is_refused(cli, shape):
    assert cli("run open.onnx p.vnnlib --shape", shape).exit_code == 2


def test_a_shape_is_not_ignored_where_the_file_fixes_another():
    graph = Graph(Path(), (1, 3, 2))
    graph.add("Relu", "x")
    with pytest.raises(starverify.InputError, match=r"is \[1, 3, 2\], and not \[1, 2, 3\]"):
        starverify.verify(graph.model(), "p.vnnlib", options=starverify.Options(shapes=[(1, 2, 3)]))


def test_another_tensor_can_be_the_output(cli):
    line = "run open.onnx p.vnnlib --shape 1,1,2,3 --output-tensor"
    assert cli(line, "t1").exit_code == 0
    assert "has 12" in cli(line, "t0").stderr
    assert "the outputs are 't2'" in cli(line, "action").stderr


def test_resuming_keeps_a_row_only_for_the_same_shape(cli):
    line = "batch list.csv --output out.csv --resume --shape"
    cli(line, "1,1,2,3")
    first = Path("out.csv").read_text()
    cli(line, "1,1,2,3")
    assert Path("out.csv").read_text() == first
    cli(line, "1,1,3,2")
    assert "[[1,1,3,2]]" in Path("out.csv").read_text()
