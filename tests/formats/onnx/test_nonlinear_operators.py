"""Activations and extremes against onnxruntime, and the layers that they become."""

import numpy as np
import pytest

from tests.small_networks import layers_of


@pytest.mark.parametrize("opset", [7, 22])
@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("Abs", {}),
        ("Sigmoid", {}),
        ("Tanh", {}),
        ("Softplus", {}),
        ("Elu", {}),
        ("Elu", {"alpha": 0.3}),
        ("Selu", {}),
        ("Selu", {"alpha": 0.3, "gamma": 2.0}),
        ("HardSigmoid", {}),
        ("HardSigmoid", {"alpha": -0.7, "beta": 0.1}),
    ],
)
def test_activations_of_inputs_and_of_constants(new_graph, operator, attributes, opset):
    graph = new_graph((2, 5), opset=opset)
    sources = graph.add("Mul", "x", 3.0), 3 * graph.weights(5)
    graph.add("Add", *(graph.add(operator, source, **attributes) for source in sources))
    graph.check()


@pytest.mark.parametrize("slopes", [(), (1,), (4,), (3, 1), (2, 3, 4)])
def test_prelu(new_graph, slopes):
    graph = new_graph((2, 3, 4))
    graph.add("PRelu", "x", 2 * graph.weights(*slopes))
    assert layers_of(graph.check())[0].width == 24


@pytest.mark.parametrize("operator", ["Max", "Min"])
@pytest.mark.parametrize(
    "others",
    [[], [0.2], [[[0.2], [0.2]]], [[0.1, -0.5, 0.7]], ["t0"], [[0.1, -0.5, 0.7], "t0", -0.1]],
    ids=str,
)
@pytest.mark.parametrize("order", [1, -1])
def test_max_and_min(new_graph, operator, others, order):
    graph = new_graph((1, 3))
    graph.add("MatMul", "x", graph.weights(3, 3))
    graph.check_with_shape(graph.add(operator, *["x", *others][::order]))


def test_an_infinite_limit_limits_nothing(new_graph):
    graph = new_graph((3,))
    graph.add("Min", graph.add("Max", "x", -np.inf), np.inf)
    assert [layer.activation.is_identity for layer in layers_of(graph.check())] == [True]


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("opset", [7, 11, 13])
@pytest.mark.parametrize("axis", [None, 0, 1, 2, 3])
def test_softmax(new_graph, operator, opset, axis):
    graph = new_graph((2, 3, 1, 5), opset=opset)
    graph.add(operator, "x", axis=axis)
    assert graph.check().output_size == 30


def test_softmax_does_not_overflow(new_graph):
    graph = new_graph((1, 3))
    graph.add("Softmax", "x")
    assert graph.read().evaluate(np.array([1e4, -1e4, 1e4])) == pytest.approx([0.5, 0, 0.5])
