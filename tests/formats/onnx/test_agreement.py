"""The check on loading catches a wrong lowering, and lets honest rounding pass."""

import numpy as np
import pytest

from starverify.errors import InputError
from starverify.formats.lowering.affine import Affine
from starverify.formats.lowering.layers import LayerStack
from starverify.formats.onnx.operators import OPERATORS
from starverify.graph.operators.piecewise_linear import IDENTITY


@pytest.fixture
def graph(new_graph):
    graph = new_graph((1, 3))
    hidden = graph.add("LeakyRelu", graph.add("MatMul", "x", graph.weights(3, 4)), name="leak")
    graph.add("MatMul", hidden, graph.weights(4, 2))
    return graph


def test_an_operator_that_is_lowered_wrongly(graph, monkeypatch):
    monkeypatch.setitem(OPERATORS, "LeakyRelu", OPERATORS["Relu"])
    with pytest.raises(InputError, match=r"'leak' \(LeakyRelu\): it differs .* and onnxruntime"):
        graph.read()


def test_layers_that_are_merged_wrongly(graph, monkeypatch):
    def close(stack, argument, activation, close=LayerStack.activate):
        if activation is IDENTITY and argument.weights:
            argument += Affine.constant(argument.shape, np.full(argument.size, 0.5))
        return close(stack, argument, activation)

    monkeypatch.setattr(LayerStack, "activate", close)
    with pytest.raises(InputError, match="its layers differ from its nodes"):
        graph.read()


def test_cancellation_is_no_disagreement(graph):
    graph.add("Sub", graph.add("Add", "t2", 2.0**30), 2.0**30)
    network = graph.read()
    assert network.evaluate(np.ones(3)).all()
    assert not network.runtime.run(np.ones(3)).any()
