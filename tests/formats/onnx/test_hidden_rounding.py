"""Rounding that is too small, or too rare, for the check against onnxruntime to show it."""

import numpy as np
import pytest
from onnx import TensorProto

from starverify.errors import InputError
from starverify.graph.graph import bound_node
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.merge import fitted_to, simplify
from starverify.graph.passes.rounding import add_rounding
from tests.formats.onnx.modern import body


def bounds_at(graph, point):
    box = Interval(point, point)
    return simplify(fitted_to(graph, box)).output(box, bound_node)


def assert_noise_holds_the_runs(network, point):
    lower, upper = bounds_at(add_rounding(network.graph), point)
    for run in network.runtime.runs(point):
        assert ((lower <= run) & (run <= upper)).all()


def narrow(graph, tensor):
    return graph.add("Cast", tensor, to=TensorProto.FLOAT)


def wide(graph, tensor):
    return graph.add("Cast", tensor, to=TensorProto.DOUBLE)


def leaky(graph, narrowed):
    lower = wide(graph, graph.add("Mul", narrowed, narrow(graph, 0.3)))
    same = wide(graph, narrowed)
    graph.add("Where", graph.add("Greater", same, 0.0), same, lower)


MIXED_TYPES = {
    "gate": lambda g: g.add("Mul", "x", wide(g, g.add("Sigmoid", narrow(g, "x")))),
    "factor": lambda g: g.add("Mul", wide(g, narrow(g, "x")), g.add("Sigmoid", "x")),
    "root": lambda g: g.add("Div", "x", wide(g, g.add("Sqrt", narrow(g, g.add("Exp", "x"))))),
    "branch": lambda g: g.add("Where", g.add("Greater", "x", 0.0), wide(g, narrow(g, "x")), 0.0),
    "slope": lambda g: leaky(g, narrow(g, "x")),
    "gelu": lambda g: g.add("Gelu", "x", approximate="tanh"),
    "hardswish": lambda g: g.add("HardSwish", "x"),
    "power": lambda g: wide(g, g.add("Pow", narrow(g, 1.7), "x")),
}


@pytest.mark.parametrize("name", MIXED_TYPES)
def test_a_float32_step_in_a_float64_network_keeps_its_rounding(new_graph, name):
    graph = new_graph((6,), opset=20, dtype=np.float64)
    MIXED_TYPES[name](graph)
    assert_noise_holds_the_runs(graph.read(), np.array([-1.5, -0.7, 0.1, 0.75, 1.25, 3.0]))


@pytest.mark.parametrize("operator", ["Erf", "Gelu"])
def test_what_stands_in_for_a_float64_run_is_as_accurate_as_one(new_graph, operator):
    graph = new_graph((4,), opset=20, dtype=np.float64)
    graph.add(operator, "x")
    assert_noise_holds_the_runs(graph.read(), np.array([-1.5, -0.7, 0.1, 1.25]))


def test_a_power_of_zero_has_the_type_of_its_base(new_graph):
    graph = new_graph((1,), dtype=np.float16)
    graph.add("Exp", graph.add("Pow", 3.0, 0.0))
    assert_noise_holds_the_runs(graph.read(), np.ones(1))


def test_a_branch_gives_the_type_that_it_declares(new_graph):
    graph = new_graph((2,), dtype=np.float64)
    inner = body([], ["a"], ("Identity", "one", "a"), one=np.float32(1))
    like = graph.add("If", True, then_branch=inner, else_branch=inner)
    wide(graph, graph.add("CastLike", "x", like))
    assert_noise_holds_the_runs(graph.read(), np.array([0.1, 0.7]))


def test_copies_that_a_runtime_fuses_in_different_ways_are_not_shared(new_graph):
    graph = new_graph((1, 4, 4, 4))
    filters, statistics = graph.weights(4, 4, 3, 3), abs(graph.weights(4, 4))
    sums = [graph.add("Conv", "x", filters) for _ in range(2)]
    copies = [graph.add("Relu", graph.add("BatchNormalization", s, *statistics)) for s in sums]
    # A convolution with a second reader is not fused with its BatchNorm.
    graph.add("Concat", *copies, sums[0], axis=1)
    assert [node.operator.name for node in graph.read().graph.nodes].count("ReLU") == 2


def test_where_on_the_input_itself_is_still_one_activation(new_graph):
    graph = new_graph((2,))
    graph.add("Where", graph.add("Greater", "x", 0.0), "x", graph.add("Mul", "x", 0.1))
    assert [node.operator.name for node in graph.read().graph.nodes] == ["input", "Where"]


def test_steps_whose_constants_differ_only_in_type_are_not_shared(new_graph):
    graph = new_graph((1,))
    far = graph.add("Add", "x", 100.0)
    levels = [graph.add("QuantizeLinear", far, 1.0, zero) for zero in (np.uint8(0), np.int8(0))]
    graph.add("Sub", *(graph.add("DequantizeLinear", each, 1.0) for each in levels))
    assert graph.read().evaluate([100.0]).tolist() == [200 - 127]


@pytest.mark.parametrize("name", ["Acos", "Acosh", "Asin", "Asinh", "Atanh", "Cosh", "Sinh"])
@pytest.mark.parametrize("factor", [1.0, 0.7])
def test_a_function_of_a_constant_has_its_real_value_and_noise(new_graph, name, factor):
    graph = new_graph((3,))
    values = np.float32([0.1, 0.6, 0.99]) + 2 * (name == "Acosh")
    graph.add("Add", "x", graph.add(name, graph.add("Mul", values, factor)))
    network, function = graph.read(), getattr(np, name.lower())
    expected = function(values.astype(np.float64) * float(np.float32(factor)))
    np.testing.assert_allclose(network.evaluate(np.zeros(3)), expected, rtol=1e-14)
    assert_noise_holds_the_runs(network, np.zeros(3))


def test_picking_from_a_rounded_constant_keeps_its_error(new_graph):
    graph = new_graph((1, 1))
    graph.add("Add", "x", graph.add("Trilu", graph.add("Mul", [[10.0]], 0.7)))
    lower, upper = bounds_at(graph.read().graph, np.zeros(1))
    assert lower[0] <= 10 * float(np.float32(0.7)) <= upper[0] < 7.001


def test_picking_from_a_stored_constant_is_exact(new_graph):
    graph = new_graph((1, 1))
    graph.add("Clip", "x", graph.add("Reshape", graph.add("Trilu", [[0.5]]), np.int64([])))
    assert not any(getattr(node.operator, "error", None) for node in graph.read().graph.nodes)


def test_a_float_constant_whose_error_is_unknown_is_refused(new_graph):
    graph = new_graph((1,))
    graph.add("Add", "x", graph.add("Det", graph.weights(3, 3)))
    with pytest.raises(InputError, match=r"\(Det\): its rounding .* store the result"):
        graph.read()


def test_an_integer_that_float16_cannot_hold_is_rounded(new_graph):
    graph = new_graph((1,), opset=21)
    level = graph.add("QuantizeLinear", graph.add("Sub", "x", 100.0), 0.01, np.uint16(0))
    graph.add("Cast", level, to=TensorProto.FLOAT16)
    assert_noise_holds_the_runs(graph.read(), np.float32([130.01]).astype(np.float64))
