"""Bad files get one message that names the file, and the node if there is one."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from starverify.errors import InputError
from starverify.formats.onnx import read_onnx


def refusal(path, model=None):
    if model is not None:
        path.write_bytes(model.SerializeToString())
    with pytest.raises(InputError) as caught:
        read_onnx(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ")
    assert "\n" not in message
    return message


@pytest.fixture
def graph(new_graph):
    graph = new_graph((1, 3))
    graph.add("Relu", graph.add("MatMul", "x", graph.weights(3, 3)))
    return graph


def test_unreadable_files(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.onnx")
    assert "directory" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"(assert true)\n", "not an ONNX model"), (b"\x08\x07", "no graph")],
)
def test_files_that_hold_no_model(graph, content, cause):
    graph.path.write_bytes(content)
    assert cause in refusal(graph.path)


def test_a_file_cut_short_anywhere(graph):
    content = graph.model().SerializeToString()
    for length in range(len(content)):
        graph.path.write_bytes(content[:length])
        refusal(graph.path)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "cause"),
    [
        ("Sinh", ["x"], {}, "this operator is not supported"),
        ("Relu", ["x"], {"domain": "com.example"}, "domain 'com.example' is not supported"),
        ("MatMul", ["x", np.ones((4, 2))], {}, "[1, 3] and [4, 2] do not fit"),
        ("MatMul", ["x", 1.0], {}, "[1, 3] and [] do not fit"),
        ("Gemm", ["x", np.ones(3)], {}, "must be a matrix"),
        ("Gemm", ["x", np.ones((3, 2)), np.ones((2, 2))], {}, "does not broadcast to [1, 2]"),
        ("Add", ["x", np.ones(2)], {}, "[1, 3] and [2] do not broadcast"),
        ("Concat", ["x", np.ones((2, 2))], {"axis": 1}, "cannot be joined"),
        ("Concat", ["x", "x"], {}, "'axis' is missing"),
        ("Reshape", ["x", [2, -1]], {}, "cannot be reshaped to [2, -1]"),
        ("Reshape", ["x", [-1, -3]], {}, "cannot be reshaped"),
        ("Reshape", ["x", [3.0]], {}, "must hold integers"),
        ("Flatten", ["x"], {"axis": 3}, "has no axis 3"),
        ("Flatten", ["x"], {"axis": 1.0}, "wrong type"),
        ("Slice", ["x", [0], [1], [0], [0]], {}, "step is zero"),
        ("Slice", ["x", [0, 0], [1, 1], [1, -1]], {}, "repeat"),
        ("Slice", ["x", [0, 0], [1]], {}, "differ in length"),
        ("Gather", ["x", [3]], {"axis": 1}, "out of bounds"),
        ("Div", ["x", [1.0, 0.0, 1.0]], {}, "divides by zero"),
        ("Div", [1, 0], {}, "divides by zero"),
        ("Add", ["x", np.nan], {}, "NaN or infinite"),
        ("Add", ["x", 1], {}, "type int64"),
        ("Div", ["x", np.inf], {}, "NaN or infinite"),
        ("MatMul", ["x", [1.0, np.inf, 1.0]], {}, "NaN or infinite"),
        ("Gemm", ["x", np.eye(3)], {"alpha": np.nan}, "NaN or infinite"),
        ("LeakyRelu", ["x"], {"alpha": np.inf}, "NaN or infinite"),
        ("Clip", ["x", np.nan], {}, "cannot clip"),
        ("Clip", ["x", "x"], {}, "single float"),
        ("Clip", ["x", [0.0, 1.0]], {}, "single float"),
        ("Clip", ["x"], {"min": 0.0}, "'min' is not expected"),
        ("Cast", ["x"], {"to": TensorProto.INT64}, "depends on the input to int64"),
        ("Cast", ["x"], {"to": TensorProto.BFLOAT16}, "cast to bfloat16"),
        ("Add", ["x"], {}, "input 2 is missing"),
        ("Add", ["x", "x", "x"], {}, "input 3 is not expected"),
        ("Add", ["x", "ghost"], {}, "nothing defines the tensor 'ghost'"),
        ("Add", ["x", "t0"], {}, "cycle"),
        ("ConstantOfShape", [[10**6, 10**6]], {}, "the limit is"),
    ],
)
def test_bad_nodes(new_graph, operator, inputs, attributes, cause):
    graph = new_graph((1, 3))
    graph.add(operator, *inputs, **attributes)
    message = refusal(graph.path, graph.model())
    assert f"node 1 ({operator}): " in message
    assert cause in message


def test_all_unknown_operators_are_listed_by_their_nodes_names(graph):
    graph.add("Cosh", graph.add("Sinh", "t1", name="wave"))
    message = refusal(graph.path, graph.model())
    assert "node 'wave' (Sinh)" in message
    assert "node 4 (Cosh)" in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": (3,), "dtype": np.int64}, "has type int64"),
        ({"shape": (3,), "dtype": np.int32}, "has type int32"),
        ({"shape": None}, "no declared shape"),
        ({"shape": (1, "width")}, "'x' has dynamic axes, [1,width]"),
        ({"shape": (10**6, 10**6)}, "the limit is"),
        ({"shape": (3,), "opset": 6}, "opset 6 is too old"),
    ],
)
def test_bad_declarations(new_graph, options, cause):
    graph = new_graph(**options)
    graph.add("Relu", "x")
    assert cause in refusal(graph.path, graph.model())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda graph: graph.input.pop(), "has no input"),
        (
            lambda graph: setattr(graph.node[1], "op_type", "Re\nlu"),
            r"(Re\nlu): this operator is not supported",
        ),
        (lambda graph: graph.output.pop(), "has no output"),
        (lambda graph: graph.node.pop(), "output: nothing defines the tensor 't1'"),
        (lambda graph: graph.node[1].output.append("t0"), "defines 't0' again"),
        (lambda graph: graph.node[1].output.append("more"), "2 outputs"),
        (lambda graph: graph.initializer.add(name="c0"), "initializers have the same name"),
        (lambda graph: graph.initializer[0].dims.append(2), "'c0' does not fit its type and shape"),
    ],
)
def test_bad_structure(graph, damage, cause):
    model = graph.model()
    damage(model.graph)
    assert cause in refusal(graph.path, model)


def test_an_empty_output(graph):
    graph.add("Slice", "t1", [0], [0])
    assert "no elements" in refusal(graph.path, graph.model())


def test_weights_that_overflow_when_merged(new_graph):
    graph = new_graph((1,), dtype=np.float64)
    graph.add("Relu", graph.add("Mul", graph.add("Mul", "x", 1e200), 1e200))
    assert "overflow" in refusal(graph.path, graph.model())


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("absent.bin", "is missing"),
        ("short.bin", "'c0'"),
        ("../weights.bin", "outside the model's folder"),
        ("{parent}/weights.bin", "outside the model's folder"),
        ("link.bin", "outside the model's folder"),
    ],
)
def test_bad_external_data(graph, tmp_path, location, cause):
    model = graph.model()
    onnx.save(
        model, graph.path, save_as_external_data=True, location="weights.bin", size_threshold=0
    )
    folder = tmp_path / "inner"
    folder.mkdir()
    (folder / "short.bin").write_bytes(bytes(4))
    (folder / "link.bin").symlink_to(tmp_path / "weights.bin")
    model.graph.initializer[0].external_data[0].value = location.format(parent=tmp_path)
    assert cause in refusal(folder / "network.onnx", model)


def test_integers_that_would_unpack_to_too_much(graph, monkeypatch):
    monkeypatch.setattr("starverify.formats.onnx.parsing.MOST_ELEMENTS", 1000)
    graph.initializers.append(onnx.helper.make_tensor("long", TensorProto.INT64, [999], [0] * 999))
    assert "its integers pass the limit" in refusal(graph.path, graph.model())
