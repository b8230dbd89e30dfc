from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import csr_array

from starverify.graph.joining import side_by_side, with_inputs_from
from starverify.graph.layers import Layer
from starverify.graph.operators.piecewise_linear import RELU
from starverify.graph.passes.lower import to_layers
from tests.small_networks import from_layers, layers_of, random_network


@pytest.fixture(params=[np.asarray, csr_array])
def network_of(request):
    rng = np.random.default_rng(0)

    def network_of(*widths):
        layers = layers_of(random_network(rng, RELU, widths, residual=True))
        weights = [{key: request.param(m) for key, m in layer.weights.items()} for layer in layers]
        pairs = zip(layers, weights, strict=True)
        return from_layers(widths[0], tuple(replace(layer, weights=each) for layer, each in pairs))

    return network_of


def test_joined_networks_give_each_ones_output(network_of):
    first, second = network_of(2, 4, 3), network_of(3, 5, 4, 2)
    joined, point = side_by_side([first, second]), np.linspace(-1, 1, 5)
    expected = [*first.evaluate(point[:2]), *second.evaluate(point[2:])]
    assert joined.evaluate(point) == pytest.approx(expected)
    assert not any(layer.weight_error.any() for layer in layers_of(joined))


def test_inputs_are_read_from_other_places(network_of):
    network, places, point = network_of(4, 5, 2), (0, 1, 0, 0), np.linspace(-1, 1, 4)
    found = with_inputs_from(network.graph, places).evaluate(point)
    assert found == pytest.approx(network.evaluate(point[list(places)]))


def test_only_weights_that_are_added_up_carry_an_error():
    network = from_layers(
        2, (Layer.exact({0: np.array([[1.0, 2.0**-60], [0.0, 0.1]])}, np.zeros(2)),)
    )
    [layer] = to_layers(with_inputs_from(network.graph, (0, 0))).layers
    lost = 1 + Fraction(1, 2**60) - Fraction(layer.weights[0][0, 0])
    assert 0 < lost <= layer.weight_error[0] < 1e-14
    assert layer.weight_error[1] == 0
