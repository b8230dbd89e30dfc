"""onnxruntime's optimiser may run a quantised model in ways that its file does not state."""

import numpy as np
import pytest

import starverify
from starverify.errors import InputError
from starverify.formats.vnnlib.making import make_property


def weights(graph, scale):
    levels = graph.random.integers(-99, 99, (32, 2)).astype(np.int8)
    return graph.add("DequantizeLinear", levels, scale, np.int8(0))


def quantised(graph, tensor, scale=0.05):
    levels = graph.add("QuantizeLinear", tensor, scale, np.uint8(128))
    return graph.add("DequantizeLinear", levels, scale, np.uint8(128))


CHANGED = {
    "weights": lambda g: g.add("MatMul", "x", weights(g, 0.01)),
    "small weights": lambda g: g.add("Add", g.add("MatMul", "x", weights(g, 1e-9)), 1.0),
    "all": lambda g: quantised(g, g.add("MatMul", quantised(g, "x"), weights(g, 0.01))),
    "twice": lambda g: quantised(g, quantised(g, "x"), 0.03),
}


def verdict_of(network, arithmetic):
    never = make_property([0] * 32, [1] * 32, outputs=network.output_size, unsafe=["Y_0 >= 1000"])
    return starverify.verify(
        network, never, jobs=1, options=starverify.Options(arithmetic=arithmetic)
    ).verdict


@pytest.mark.parametrize("name", CHANGED)
def test_a_model_that_the_optimiser_changes_is_verified_only_over_the_reals(new_graph, name):
    graph = new_graph((1, 32), opset=21)
    CHANGED[name](graph)
    network = graph.read()
    assert verdict_of(network, "real") == starverify.Verdict.SAFE
    with pytest.raises(InputError, match=r"quantised .* --arithmetic real"):
        verdict_of(network, "float")


def test_a_model_that_the_optimiser_leaves_is_verified_in_floats(new_graph):
    graph = new_graph((1, 32), opset=21)
    quantised(graph, "x")
    assert verdict_of(graph.read(), "float") == starverify.Verdict.SAFE
