"""Each operator against onnxruntime."""

from importlib import import_module
from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, defs, helper, numpy_helper

from starverify.formats.onnx import operators
from starverify.graph.operators.piecewise_linear import SATLIN
from tests.small_networks import layers_of

LARGEST = 2**63 - 1


@pytest.mark.parametrize(("module", "names"), operators._ON_DEMAND.items())
def test_a_module_on_demand_is_listed_with_all_its_operators(module, names):
    assert set(names) == set(import_module(f"{operators.__name__}.{module}").OPERATORS)


@pytest.mark.parametrize(("trans_a", "trans_b", "side"), list(product([0, 1], repeat=3)))
@pytest.mark.parametrize("offset", [None, (), (4,), (2, 1), (2, 4)])
def test_gemm(new_graph, trans_a, trans_b, side, offset):
    shapes = [(3, 2) if trans_a else (2, 3), (4, 3) if trans_b else (3, 4)]
    graph = new_graph(shapes[side])
    inputs = [graph.weights(*shape) for shape in [*shapes, offset] if shape is not None]
    inputs[side] = "x"
    attributes = {"alpha": 0.3, "beta": -1.7, "transA": trans_a, "transB": trans_b}
    graph.check_with_shape(graph.add("Gemm", *inputs, **attributes))


def test_gemm_with_a_computed_offset(new_graph):
    graph = new_graph((1, 3))
    graph.add("Gemm", graph.add("Relu", "x"), graph.weights(3, 3), "x", beta=0.5)
    graph.check()


@pytest.mark.usefixtures("every_storage")
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    "shapes",
    [
        [(3,), (3,)],
        [(3,), (3, 4)],
        [(2, 3), (3,)],
        [(1, 3), (2, 3, 4)],
        [(5, 2, 3), (3, 1)],
        [(3,), (2, 3, 4)],
        [(2, 1, 2, 3), (5, 3, 4)],
    ],
)
def test_matmul(new_graph, shapes, side):
    graph = new_graph(shapes[side])
    inputs = [graph.weights(*shape) for shape in shapes]
    inputs[side] = "x"
    graph.check_with_shape(graph.add("MatMul", *inputs))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(), (3,), (2, 1), (4, 1, 3)])
@pytest.mark.parametrize(
    ("operator", "side"), [*product(["Add", "Sub", "Mul"], [0, 1]), ("Div", 0)]
)
def test_arithmetic_with_a_constant(new_graph, operator, side, shape, dtype):
    graph = new_graph((2, 3), dtype=dtype)
    inputs = [graph.weights(*shape)]
    inputs.insert(side, "x")
    graph.add(operator, *inputs)
    graph.check()


@pytest.mark.usefixtures("every_storage")
def test_residual_and_concatenated_branches(new_graph):
    graph = new_graph((1, 4))
    hidden = graph.add("Relu", graph.add("MatMul", "x", graph.weights(4, 4)))
    mixed = graph.add("Sub", graph.add("Add", hidden, "x"), graph.add("Gather", "x", [2], axis=1))
    joined = graph.add("Concat", graph.add("Neg", mixed), "x", hidden, axis=1)
    graph.add("MatMul", graph.add("Identity", joined), graph.weights(12, 2))
    assert [list(layer.weights) for layer in layers_of(graph.check())] == [[0], [0, 1]]


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "opset"),
    [
        ("Flatten", [], {}, 9),
        *[("Flatten", [], {"axis": axis}, 13) for axis in (-4, -1, 0, 3, 4)],
        *[("Reshape", [shape], {}, 9) for shape in ([-1], [0, -1], [4, 0, 0, 2], [3, -1, 2])],
        ("Reshape", [[6, 4]], {"allowzero": 1}, 14),
        ("Slice", [], {"starts": [1, 0, 1], "ends": [2, 1, -1]}, 9),
        ("Slice", [], {"starts": [-3], "ends": [1000], "axes": [3]}, 9),
        ("Slice", [[1], [LARGEST]], {}, 10),
        ("Slice", [[0, 1], [4, 3], [-1, 2], [3, 1]], {}, 13),
        ("Slice", [[1, 0, 0], [2, 1, 3], "", [1, 1, 2]], {}, 13),
        ("Slice", [[-1], [-LARGEST - 1], [3], [-1]], {}, 13),
        ("Slice", [[99], [0], [3], [-2]], {}, 13),
        ("Slice", [[-99], [-99], [3], [-1]], {}, 13),
        ("Gather", [1], {}, 13),
        ("Gather", [[[0, -1], [2, 2]]], {"axis": -2}, 13),
        ("Squeeze", [], {}, 13),
        ("Squeeze", [], {"axes": [-3]}, 11),
        ("Squeeze", [[1]], {}, 13),
        ("Unsqueeze", [], {"axes": [4, 0]}, 11),
        ("Unsqueeze", [[-1, 2]], {}, 13),
        ("Transpose", [], {}, 13),
        ("Transpose", [], {"perm": [2, 0, 3, 1]}, 13),
        ("Concat", ["x"], {"axis": 1}, 9),
        ("Concat", [np.ones((2, 1, 3, 2)), "x"], {"axis": -1}, 13),
        ("Cast", [], {"to": TensorProto.FLOAT}, 13),
    ],
)
def test_layout(new_graph, operator, inputs, attributes, opset):
    graph = new_graph((2, 1, 3, 4), opset)
    graph.check_with_shape(graph.add(operator, "x", *inputs, **attributes))


def test_an_empty_slice_can_be_concatenated(new_graph):
    graph = new_graph((4,))
    graph.add("Concat", graph.add("Relu", graph.add("Slice", "x", [2], [2])), "x", axis=0)
    graph.check()


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "opset"),
    [
        ("Relu", [], {}, 7),
        ("LeakyRelu", [], {}, 7),
        *[("LeakyRelu", [], {"alpha": alpha}, 16) for alpha in (-0.5, 0.0, 1.0, 3.0)],
        *[("Clip", [], limits, 7) for limits in ({}, {"min": 0.1}, {"min": -0.3, "max": 0.4})],
        *[("Clip", limits, {}, 13) for limits in ([], [0.1], ["", 0.1], [-0.3, 0.4], [0.5, -0.5])],
        ("Clip", [-np.inf, 0.2], {}, 11),
    ],
)
def test_activation(new_graph, operator, inputs, attributes, opset, is_constant):
    graph = new_graph((2, 5), opset)
    result = graph.add(operator, graph.weights(5) if is_constant else "x", *inputs, **attributes)
    graph.add("Mul", result, "x" if is_constant else 2.0)
    graph.check()


def test_clip_to_the_unit_interval_is_satlin(new_graph):
    graph = new_graph((3,))
    graph.add("Clip", "x", 0.0, 1.0)
    assert [layer.activation for layer in layers_of(graph.read())] == [SATLIN]


@pytest.mark.parametrize(
    "attributes",
    [
        {"value": numpy_helper.from_array(np.float32([1, 2, 3]))},
        {"value_float": 0.1},
        {"value_floats": [0.1, 0.2, 0.3]},
        {"value_int": 2},
        {"value_ints": [1, 2, 3]},
    ],
)
def test_constant(new_graph, attributes):
    graph = new_graph((3,))
    constant = graph.add("Cast", graph.add("Constant", **attributes), to=TensorProto.FLOAT)
    graph.add("Mul", "x", constant)
    graph.check()


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
def test_sparse_constant(new_graph, indices):
    graph = new_graph((2, 2))
    parts = map(numpy_helper.from_array, (np.float32([5, 7]), np.array(indices)))
    constant = graph.add("Constant", sparse_value=helper.make_sparse_tensor(*parts, [2, 2]))
    graph.add("Mul", "x", constant)
    assert graph.read().evaluate(np.ones(4)).tolist() == [0, 5, 7, 0]


def test_shape_subgraph_with_a_dynamic_batch(new_graph):
    graph = new_graph(("batch", 2, 6))
    batch = graph.add("Unsqueeze", graph.add("Gather", graph.add("Shape", "x"), 0), [0])
    last = graph.add("Shape", "x", start=-1)
    third = graph.add("Neg", graph.add("Div", graph.add("Sub", [-1], last), [3]))  # -7 / 3 is -2
    shape = graph.add("Concat", batch, graph.add("Mul", third, [2]), [-1], axis=0)
    filler = graph.add("ConstantOfShape", third, value=numpy_helper.from_array(np.float32([3])))
    offset = graph.add("Concat", filler, graph.add("ConstantOfShape", [1]), axis=0)
    graph.check_with_shape(graph.add("Add", graph.add("Reshape", "x", shape), offset))


def test_weights_that_are_computed_from_constants(new_graph):
    graph = new_graph((1, 3))
    low_rank = graph.add("MatMul", graph.weights(4, 2), graph.weights(2, 3))
    graph.add("MatMul", "x", graph.add("Transpose", graph.add("Div", low_rank, 3.0)))
    assert len(layers_of(graph.check())) == 1


@pytest.mark.parametrize("opset", [7, 11, 13, 21, defs.onnx_opset_version()])
def test_opsets_from_oldest_to_newest(new_graph, opset):
    graph = new_graph((1, 2), opset)
    graph.add("Relu", graph.add("Gemm", "x", [[1.0, -1.0], [2.0, 0.5]], [0.5, 0.0]))
    network, point = graph.read(), np.array([1.0, 1.0])
    assert network.evaluate(point).tolist() == network.runtime.runs(point)[-1].tolist() == [3.5, 0]
