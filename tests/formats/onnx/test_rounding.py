"""Merged layers against the same operators in exact fractions."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from onnx import numpy_helper

from starverify.errors import InputError
from tests.small_networks import layers_of

pytestmark = pytest.mark.usefixtures("every_storage")

exactly = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])

EXACT_OPERATORS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "MatMul": operator.matmul,
    "Gemm": lambda a, b, c, alpha, beta: Fraction(alpha) * (a @ b) + Fraction(beta) * c,
}


def run_exactly(graph, point):
    values = {tensor.name: exactly(numpy_helper.to_array(tensor)) for tensor in graph.initializers}
    values["x"] = exactly(point).reshape(graph.shape)
    for node in graph.nodes:
        inputs = [values[name] for name in node.input]
        attributes = {attribute.name: attribute.f for attribute in node.attribute}
        values[node.output[0]] = EXACT_OPERATORS[node.op_type](*inputs, **attributes)
    return values[graph.nodes[-1].output[0]].ravel()


def checked_layer(graph):
    """The graph's one layer, once its error bounds have been seen to hold."""
    [layer] = layers_of(graph.read())
    identity = np.eye(layer.fan_in)
    bias = run_exactly(graph, np.zeros(layer.fan_in))
    weights = np.array([run_exactly(graph, unit) - bias for unit in identity]).T
    distance = abs(weights - exactly(layer.weights[0] @ identity)).sum(axis=1)
    assert (distance <= exactly(layer.weight_error)).all()
    assert (abs(bias - exactly(layer.bias)) <= exactly(layer.bias_error)).all()
    return layer


def is_exact(layer):
    return not layer.weight_error.any() and not layer.bias_error.any()


@pytest.mark.parametrize("seed", range(60))
def test_bounds_hold_on_random_chains(new_graph, seed):
    random = np.random.default_rng(seed)
    graph = new_graph((1 + seed % 2, 3), dtype=np.float64)
    # Short significands put the merges on both sides of the border of exactness.
    bits, spread = random.choice([1, 12, 18, 26, 27, 53]), random.choice([0, 3, 40])

    def numbers(*shape):
        significands = random.integers(1, 2**bits, shape) * random.choice([-1.0, 1.0], shape)
        return np.ldexp(significands, random.integers(-spread, spread + 1, shape) - bits)

    def constant(*shape):
        if random.random() < 0.6:
            return numbers(*shape)
        return graph.add(random.choice(["Mul", "Div"]), numbers(*shape), numbers(*shape))

    tensors = ["x"]
    for kind in random.choice([*EXACT_OPERATORS, "residual"], random.integers(2, 6)):
        last = tensors[-1]
        if kind == "residual":
            result = graph.add("Sub", last, str(random.choice(tensors)))
        elif kind == "MatMul":
            result = graph.add(kind, last, numbers(3, 3) * (random.random((3, 3)) < 0.6))
        elif kind == "Gemm":
            result = graph.add(kind, last, constant(3, 3), constant(3), alpha=0.1, beta=-0.7)
        else:
            result = graph.add(kind, last, constant(3))
        tensors.append(result)
    checked_layer(graph)


def chain(graph, steps):
    tensor = "x"
    for name, constant in steps:
        tensor = graph.add(name, tensor, constant)
    return graph


FULL = np.random.default_rng(1).normal(size=(2, 2)) * [1e-9, 1e9]
SINGLE = FULL.astype(np.float32)


@pytest.mark.parametrize(
    "steps",
    [
        [("MatMul", FULL), ("Add", FULL[0])],
        [("Sub", [0.0, 0.0]), ("MatMul", FULL)],
        [("MatMul", FULL), ("MatMul", [[0.0, -1.0], [0.5, 0.0]])],
        [("MatMul", [[0.0, 1.0], [1.0, 0.0]]), ("MatMul", FULL)],
        [("Mul", SINGLE[0]), ("MatMul", SINGLE)],
        [("MatMul", SINGLE), ("Add", SINGLE[1]), ("Mul", SINGLE[0])],
        [("MatMul", FULL), ("Div", [4.0, -0.125])],
        [("Add", [3.0, 0.25]), ("MatMul", [[0.5, -0.5], [3, 7]]), ("MatMul", [[1.0, -1], [9, 1]])],
        [("Add", [0.1, 2.0**60]), ("Add", [0.1, -(2.0**60)])],
        [("Mul", 2.0**26 + 1), ("Mul", 2.0**26 + 1)],
    ],
)
def test_exact_merges_have_no_error(new_graph, steps):
    assert is_exact(checked_layer(chain(new_graph((1, 2), dtype=np.float64), steps)))


@pytest.mark.parametrize(
    "steps",
    [
        [("Add", 1.0), ("Add", 2.0**60), ("Sub", 2.0**60)],
        [("Add", 1.0), ("Add", 2.0**60), ("Sub", 2.0**60), ("MatMul", FULL)],
        [("MatMul", [[2.0**60, 1.0, 2.0**60]] * 2), ("MatMul", [[1.0], [1.0], [-1.0]])],
        [("MatMul", [[2.0**53, 1.0]] * 2), ("MatMul", [[1.0], [1.0]])],
        [("Mul", 2.0**27 - 1), ("Mul", 2.0**27 - 1)],
        [("Div", 3.0)],
        [("Mul", 2.0**-600), ("Mul", 2.0**-600), ("Mul", 2.0**900)],
        [("MatMul", np.eye(2) * 2.0**-600), ("MatMul", np.eye(2) * 2.0**-600)],
        [("Div", 3.0), ("Mul", 2.0**-1000), ("Mul", 2.0**-1000), ("Mul", 2.0**-1000)],
    ],
)
def test_cancellation_and_underflow_are_accounted_for(new_graph, steps):
    assert not is_exact(checked_layer(chain(new_graph((1, 2), dtype=np.float64), steps)))


def lost(graph, small, large):
    """`small`, by a sum in which it rounds away."""
    return graph.add("Sub", graph.add("Add", large, small), large)


def test_a_weight_lost_in_a_residual_sum_is_accounted_for(new_graph):
    graph = new_graph((1, 2), dtype=np.float64)
    lost(graph, "x", graph.add("Mul", "x", 2.0**60))
    assert checked_layer(graph).weight_error.min() >= 1


def test_errors_in_both_factors_multiply(new_graph):
    graph = new_graph((1, 2), dtype=np.float64)
    large = graph.add("Mul", graph.add("Add", "x", 1.0), 2.0**60)
    graph.add("Mul", lost(graph, graph.add("Add", "x", 1.0), large), lost(graph, 3.0, 2.0**60))
    layer = checked_layer(graph)
    assert min(*layer.weight_error, *layer.bias_error) >= 3


def test_the_error_of_a_divisor_is_accounted_for(new_graph):
    graph = new_graph((1, 2), dtype=np.float64)
    graph.add("Div", "x", graph.add("Add", lost(graph, -3.0, 2.0**60), 8.0))
    assert checked_layer(graph).weight_error.min() >= 1 / 5 - 1 / 8


def test_bounds_are_tight_and_stay_in_their_rows(new_graph):
    graph = chain(new_graph((1, 2)), [("Div", [3.0, 2.0]), ("Mul", [5.0, 7.0])])
    rounded, exact = checked_layer(graph).weight_error
    assert 0 < rounded < 1e-14
    assert exact == 0


def test_a_divisor_that_may_be_zero_is_refused(new_graph):
    graph = new_graph((1,), dtype=np.float64)
    nearly_zero = graph.add("Sub", graph.add("Mul", graph.add("Div", 1.0, 49.0), 49.0), 1.0)
    graph.add("Div", "x", nearly_zero)
    with pytest.raises(InputError, match="within rounding"):
        graph.read()
