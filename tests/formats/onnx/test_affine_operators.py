"""Padding, reductions, normalisation and the logic of shapes, against onnxruntime."""

from fractions import Fraction

import numpy as np
import pytest
from onnx import TensorProto

from tests.small_networks import layers_of


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("pads", [[0, 1, 2, 0, 2, 1], [1, 0, -1, 0, -1, 2]], ids=str)
def test_pad(new_graph, mode, pads):
    graph = new_graph((2, 3, 5), opset=19)
    graph.check_with_shape(graph.add("Pad", "x", pads, mode=mode))


@pytest.mark.parametrize("pads", [[-4, 2], [2, -4]], ids=str)
def test_a_crop_may_reach_into_the_filling(new_graph, pads):
    graph = new_graph((3,))
    graph.add("Pad", "x", pads, 9.0)
    assert graph.read().evaluate(np.ones(3)).tolist() == [9]


@pytest.mark.parametrize(
    ("opset", "inputs", "attributes"),
    [
        (7, [], {"pads": [0, 1, 2, 0]}),
        (10, [], {"pads": [0, 1, 2, 0], "value": 1.5}),
        (11, [[0, 1, 2, 0], -2.5], {}),
        (18, [[1, 2], "", [-1]], {}),
        (18, [[1, 2, 0, 3], 0.5, [1, 0]], {}),
    ],
)
def test_pad_in_each_opset(new_graph, opset, inputs, attributes):
    graph = new_graph((2, 3), opset=opset)
    graph.add("Pad", "x", *inputs, **attributes)
    graph.check()


@pytest.mark.parametrize(
    ("operator", "argument"),
    [("Expand", [3, 4]), ("Expand", [1]), ("Expand", [2, 1, 2]), ("Tile", [2, 3])],
)
def test_repetition(new_graph, operator, argument):
    graph = new_graph((3, 1))
    graph.check_with_shape(graph.add(operator, "x", argument))


@pytest.mark.parametrize(
    ("opset", "inputs", "attributes"),
    [
        (11, [], {}),
        (11, [], {"axis": -1, "split": [1, 4, 2]}),
        (13, [], {"axis": 0}),
        (13, [[3, 0, 4]], {"axis": 1}),
        (18, [], {"axis": 1, "num_outputs": 3}),
    ],
)
def test_split(new_graph, opset, inputs, attributes):
    graph = new_graph((6, 7), opset=opset)
    parts = graph.add_many(3, "Split", "x", *inputs, **attributes)
    graph.check_with_shape(graph.add("Concat", *parts[::-1], axis=attributes.get("axis", 0)))


@pytest.mark.parametrize("operator", ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("axes", [None, [1], [-1, 0]], ids=str)
@pytest.mark.parametrize(("opset", "keepdims"), [(11, None), (11, 0), (18, 1), (18, 0)])
def test_reductions(new_graph, operator, axes, opset, keepdims):
    graph = new_graph((2, 3, 4), opset=opset)
    inputs, attributes = ([axes], {}) if axes and opset > 11 else ([], {"axes": axes})
    graph.check_with_shape(graph.add(operator, "x", *inputs, keepdims=keepdims, **attributes))


def test_a_reduction_may_do_nothing_without_axes(new_graph):
    graph = new_graph((2, 3))
    assert (
        graph.check_with_shape(graph.add("ReduceSum", "x", noop_with_empty_axes=1)).output_size == 6
    )


@pytest.mark.parametrize("operator", ["Sum", "Mean"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_sum_and_mean(new_graph, operator, count):
    graph = new_graph((1, 3))
    inputs = ["x", graph.weights(2, 1), graph.add("Relu", "x")]
    graph.check_with_shape(graph.add(operator, *inputs[:count]))


@pytest.mark.parametrize("shape", [(2, 3), (1, 3, 4), (2, 3, 2, 2)])
@pytest.mark.parametrize(
    ("opset", "attributes"),
    [(7, {"spatial": 0}), (7, {}), (9, {"epsilon": 0.5}), (15, {"training_mode": 0})],
)
def test_batch_normalization(new_graph, shape, opset, attributes):
    graph = new_graph(shape, opset=opset)
    scale, bias, mean, root = graph.weights(4, *shape[1 : None if "spatial" in attributes else 2])
    graph.add("BatchNormalization", "x", scale, bias, mean, root**2, **attributes)
    graph.check()


@pytest.mark.parametrize("square", [2.0, 0.0, 6.25, 1e-300, 0.1**2, 1 + 2.0**-52])
def test_a_square_root_carries_its_rounding(new_graph, square):
    graph = new_graph((1,), dtype=np.float64)
    graph.add("Add", "x", graph.add("Sqrt", square))
    [layer] = layers_of(graph.check())
    root, error = Fraction(layer.bias[0]), Fraction(layer.bias_error[0])
    assert max(root - error, 0) ** 2 <= square <= (root + error) ** 2
    assert (error == 0) == (square in (0, 6.25))


@pytest.mark.parametrize("exponent", [-1.0, 0.5, 1.0, 2])
def test_powers_of_constants(new_graph, exponent):
    graph = new_graph((2,))
    graph.add("Mul", "x", graph.add("Reciprocal", graph.add("Pow", [3.0, 0.7], exponent)))
    graph.check()


@pytest.mark.parametrize(
    ("opset", "inputs", "attributes"),
    [(7, [], {"ratio": 0.5}), (13, [], {"seed": 1}), (13, [0.5, False], {}), (13, [0.0, True], {})],
)
@pytest.mark.parametrize("outputs", [1, 2])
def test_dropout(new_graph, opset, inputs, attributes, outputs):
    graph = new_graph((2, 3), opset=opset)
    graph.add_many(outputs, "Dropout", "x", *inputs, **attributes)
    graph.check()


@pytest.mark.parametrize(("shape", "count"), [((3,), 3), ((2, 3), 3), ((2, 3), 1)])
def test_scaler(new_graph, shape, count):
    graph = new_graph(shape)
    offset, scale = graph.weights(2, count).tolist()
    graph.add("Scaler", "x", domain="ai.onnx.ml", offset=offset, scale=scale)
    graph.check()


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        ("Size", ["x"], {}),
        ("Range", [7, 0, -3], {}),
        ("Range", [-1.0, 4.0, 2.0], {}),
        ("Mod", [[-7, 7, 5], 3], {}),
        ("Mod", [[-7, 7, 5], 3], {"fmod": 1}),
        ("Floor", [[-1.5, 2.0, 2.5]], {}),
        ("Ceil", [[-1.5, 2.0, 2.5]], {}),
        ("Abs", [[-1, 0, 2]], {}),
        ("Max", [[-1, 0, 2], 1], {}),
        ("Equal", [[1, 2, 3], 2], {}),
        ("Less", [[1, 2, 3], 2], {}),
        ("Greater", [[1, 2, 3], 2], {}),
        ("Not", [[True, False, True]], {}),
        ("And", [[True, False, True], [True, True, False]], {}),
        ("Or", [[True, False, False], [True, True, False]], {}),
        ("Where", [[True, False, True], [1, 2, 3], 9], {}),
        ("Pad", [[4], [1, 1]], {}),
        ("ReduceProd", [[2, 3, 4]], {}),
        ("ReduceSum", [[2, 3, 4]], {}),
        ("Cast", [[0, 5, 0]], {"to": TensorProto.BOOL}),
    ],
)
def test_the_logic_of_shapes(new_graph, operator, inputs, attributes):
    graph = new_graph((2, 3))
    graph.add("Add", "x", graph.add("CastLike", graph.add(operator, *inputs, **attributes), "x"))
    graph.check()


def test_a_constant_mask_chooses_between_tensors(new_graph):
    graph = new_graph((2, 3))
    graph.add("Where", [True, False, True], "x", graph.add("Relu", "x"))
    graph.check()
