"""The ranges of `reach` hold what onnxruntime's optimiser and its casts make of a file."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import starverify
from starverify.graph.passes.rounding import add_rounding
from starverify.graph.property import Region
from starverify.verification.runs.overflow import may_overflow
from tests.formats.onnx.graphs import Graph
from tests.small_networks import constraint, unsafe_set
from tests.verification.test_runs import chain


def assert_runs_are_covered(network, *point):
    point = np.array(point, network.runtime.input_type).astype(np.float64)
    ranges = starverify.reach(network, starverify.Box(point, point), method="zonotope").ranges
    for output in network.runtime.runs(point):
        assert ((ranges.lower <= output) & (output <= ranges.upper)).all()


def test_a_product_may_underflow_before_it_is_scaled(tmp_path):
    network = chain(tmp_path, ("Mul", 1e20), ("MatMul", [[1e-20], [1e-20]]), size=2)
    assert_runs_are_covered(network, 1e-30, 1e-30)


@pytest.mark.parametrize(("size", "overflows"), [(1e30, True), (1e20, False)])
def test_a_product_may_overflow_before_it_is_scaled(tmp_path, size, overflows):
    network = chain(tmp_path, ("Mul", 1e-20), ("MatMul", [[1e15], [1e15]]), size=2)
    assert may_overflow(add_rounding(network.graph), Region((0, 0), (size, size))) == overflows


def test_the_scales_around_a_product_may_overflow_together(tmp_path):
    steps = ("Mul", 1e20), ("MatMul", [[1e-20], [1e-20]]), ("Mul", 1e20)
    with pytest.raises(OverflowError):
        add_rounding(chain(tmp_path, *steps, size=2).graph)


@pytest.mark.parametrize(
    "step", [("Add", 1e-60), ("Sub", 1e-60), ("Mul", 1 + 1e-9), ("Div", 1 + 1e-9)]
)
def test_a_float64_step_that_does_nothing_in_float32_may_be_dropped(tmp_path, step):
    assert_runs_are_covered(chain(tmp_path, ("Abs",), step, ("Abs",), dtype=np.float64), 1e-55)


def test_what_is_nearly_a_gelu_may_be_run_as_one(tmp_path):
    graph = Graph(tmp_path, (1, 1))
    gate = graph.add("Add", graph.add("Erf", graph.add("Div", "x", 2**0.5)), 1.0)
    graph.add("Mul", graph.add("Mul", "x", gate), 0.500004)
    assert_runs_are_covered(graph.read(), 3)


def test_a_scaler_gives_float32(tmp_path):
    graph = Graph(tmp_path, (1, 1), dtype=np.float64)
    graph.add("Scaler", "x", offset=[0.1], scale=[0.3], domain="ai.onnx.ml")
    model = graph.model()
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    assert_runs_are_covered(graph.read(model), 0.7)


def test_the_limits_of_a_float16_clip_are_float16(tmp_path):
    graph = Graph(tmp_path, (1, 1), opset=9, dtype=np.float16)
    graph.add("Clip", "x", max=100.3)
    assert_runs_are_covered(graph.read(), 200)


@pytest.mark.parametrize("operator", ["Add", "Mul", "Max"])
def test_float16_between_casts(tmp_path, operator):
    """Converters keep the inputs and outputs float32. A runtime may leave out any of the casts."""
    graph = Graph(tmp_path, (1, 1))
    graph.initializers.append(numpy_helper.from_array(np.float32([1.00048]), "w"))
    halves = [graph.add("Cast", name, to=TensorProto.FLOAT16) for name in ("x", "w")]
    graph.add("Cast", graph.add(operator, *halves), to=TensorProto.FLOAT)
    assert_runs_are_covered(graph.read(), 0.0123)


def test_two_readers_of_a_float16_may_get_it_rounded_and_unrounded(tmp_path):
    graph = Graph(tmp_path, (1, 1), dtype=np.float16)
    product = graph.add("Mul", "x", 0.7)
    readers = graph.add("Relu", product), graph.add("Concat", product, product, axis=0)
    graph.add("Sub", *(graph.add("Cast", each, to=TensorProto.FLOAT) for each in readers))
    model = graph.model()
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    assert_runs_are_covered(graph.read(model), 1.3)


@pytest.mark.parametrize(("most", "expected"), [(80, "SAFE"), (100, "UNKNOWN")])
def test_the_softplus_of_a_recurrent_layer_may_overflow(tmp_path, most, expected):
    graph = Graph(tmp_path, (1, 1, 1))
    peak = graph.add("Sub", float(most), graph.add("Abs", graph.add("Mul", "x", 1000.0)))
    graph.add("RNN", peak, [[[1.0]]], [[[0.0]]], hidden_size=1, activations=["Softplus"])
    network = graph.read()
    assert np.isinf(network.runtime.runs(np.zeros(1))).all() == (expected != "SAFE")
    unsafe = unsafe_set(network, [constraint([-1], -200)], upper=2)
    assert starverify.verify(network, unsafe, method="zonotope", jobs=1).verdict == expected
