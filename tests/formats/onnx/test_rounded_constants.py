"""An operator that jumps sees a constant as the runtime rounds it, and not over the reals."""

import numpy as np
import pytest
from onnx import TensorProto

from starverify.errors import InputError
from tests.formats.onnx.modern import body
from tests.formats.onnx.test_hidden_rounding import assert_noise_holds_the_runs, bounds_at


def constant_value(graph, tensor):
    """It goes behind a ReLU that the probes on loading never open, as a fault could."""
    gate = graph.add("Relu", graph.add("Sub", "x", 100.0))
    graph.add("Mul", gate, graph.add("CastLike", tensor, "x"))
    network, point = graph.read(), np.full(graph.shape, 101.0)
    assert network.evaluate(point).tolist() == network.runtime.runs(point)[-1].tolist()
    return network.evaluate(point)[0]


@pytest.mark.parametrize(
    ("factor", "operator", "others", "attributes", "expected"),
    [
        (0.7, "Cast", [], {"to": TensorProto.INT64}, 7),
        (0.7, "Cast", [], {"to": TensorProto.INT32}, 7),
        (0.7, "CastLike", [0], {}, 7),
        (0.7, "Floor", [], {}, 7),
        (0.1, "Ceil", [], {}, 1),
        (0.7, "Equal", [7.0], {}, 1),
        (0.7, "Less", [7.0], {}, 0),
        (0.1, "Greater", [1.0], {}, 0),
    ],
)
def test_a_product_that_rounds_to_a_whole_number(
    new_graph, factor, operator, others, attributes, expected
):
    graph = new_graph((1,))
    product = graph.add("Mul", 10.0, factor)
    assert constant_value(graph, graph.add(operator, product, *others, **attributes)) == expected


def test_a_sum_that_rounds_on_the_way_to_a_plain_value(new_graph):
    graph = new_graph((1,))
    lost = graph.add("Sub", graph.add("Add", 2.0**30, 1.0), 2.0**30)
    assert constant_value(graph, graph.add("Cast", lost, to=TensorProto.BOOL)) == 0


def test_a_cast_that_narrows(new_graph):
    graph = new_graph((1,), dtype=np.float64)
    narrow = graph.add("Cast", 3 - 1e-12, to=TensorProto.FLOAT)
    assert constant_value(graph, graph.add("Floor", narrow)) == 3


def test_a_weight_that_is_narrowed(new_graph):
    graph = new_graph((1,), dtype=np.float64)
    narrow = graph.add("Cast", 2.0**24 + 1, to=TensorProto.FLOAT)
    assert constant_value(graph, narrow) == 2**24


def test_an_integer_takes_the_type_of_a_computed_tensor(new_graph):
    assert constant_value(new_graph((1,)), 2**24 + 1) == 2**24


def test_the_least_integer_is_a_minimum(new_graph):
    graph = new_graph((1,))
    assert constant_value(graph, graph.add("ReduceMin", np.int32([-(2**31), 5]))) == -(2**31)


@pytest.mark.parametrize(
    ("operator", "inputs"),
    [("Range", np.int32([2, 3, 1])), ("Pad", [np.int32([2]), [0, 0]]), ("Abs", [np.int32([2])])],
)
def test_integers_keep_their_width(new_graph, operator, inputs):
    graph = new_graph((1,))
    wrapped = graph.add("Mul", graph.add(operator, *inputs), np.int32(2**30))
    assert constant_value(graph, wrapped) == -(2**31)


def test_a_length_divided_as_a_float(new_graph):
    graph = new_graph((6,))
    length = graph.add("Cast", graph.add("Shape", graph.add("Relu", "x")), to=TensorProto.FLOAT)
    third = graph.add("Cast", graph.add("Div", length, 3.0), to=TensorProto.INT64)
    assert constant_value(graph, third) == 2


@pytest.mark.parametrize("value", [2.0**31, -1e30, np.nan])
def test_a_cast_that_is_undefined_is_refused(new_graph, value):
    graph = new_graph((1,))
    with pytest.raises(InputError, match="beyond the range of int32"):
        constant_value(graph, graph.add("Cast", value, to=TensorProto.INT32))


@pytest.mark.parametrize(
    ("build", "point", "expected"),
    [
        (lambda g, third: g.add("Pow", "x", third), 2.0**30, 2.0**10),
        (lambda g, third: g.add("Mul", "x", g.add("Pow", 2.0**30, third)), 1.0, 2.0**10),
        (lambda g, third: g.add("DequantizeLinear", g.add("QuantizeLinear", "x", third), third),
         33.0, 33.0),
        (lambda g, third: g.add("Mul", "x", g.add("DequantizeLinear", np.int8(99), third)),
         1.0, 33.0),
    ],
)  # fmt: skip
def test_a_computed_exponent_or_scale_is_covered_over_the_reals_and_in_a_run(
    new_graph, build, point, expected
):
    graph = new_graph((1,))
    build(graph, graph.add("Div", 1.0, 3.0))
    network, point = graph.read(), np.array([point])
    lower, upper = bounds_at(network.graph, point)
    assert lower <= expected <= upper
    assert upper - lower < 1e-11 * expected
    assert_noise_holds_the_runs(network, point)


def test_an_exact_quotient_is_an_exponent_that_takes_a_negative_base(new_graph):
    graph = new_graph((1,))
    graph.add("Pow", "x", graph.add("Div", 9.0, 3.0))
    assert graph.read().evaluate(np.array([-2.0])) == -8


def test_a_name_in_a_body_hides_the_same_name_outside(new_graph):
    graph = new_graph((1,))
    outside = graph.add("Mul", 10.0, 0.7)
    nodes = ("Floor", outside, "next"), ("Identity", "is_on", "is_next")
    inner = body(["turn", "is_on", outside], ["is_next", "next"], *nodes)
    last = graph.add("Loop", 1, True, graph.add("Mul", 10.0, 0.35), body=inner)
    with pytest.raises(InputError, match=r"in its Floor, .* has been rounded"):
        constant_value(graph, last)
