"""The planes of Taylor models, against samples of networks whose arguments are perturbed."""

from dataclasses import replace

import numpy as np
import pytest

from starverify.graph.layers import Layer, LayeredNetwork
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import IDENTITY, RELU, SATLINS
from starverify.graph.operators.smooth import GELU, RECIPROCAL, SIGMOID, SQRT, SQUARE, elu
from starverify.verification.refining.boxes import BoxBounder


def random_network(variables, activations, noise, rng):
    """Each layer also reads the input. A function with a domain gets a positive argument."""
    layers, widths = [], [variables]
    for index, activation in enumerate([*activations, IDENTITY]):
        weights = {s: rng.normal(size=(9, widths[s])) / widths[s] for s in {0, index}}
        layer = Layer.exact(weights, 0.3 * rng.normal(size=9) + 3 * activation.is_partial)
        layers.append(replace(layer, activation=activation, bias_error=np.full(9, noise)))
        widths.append(9)
    return LayeredNetwork(variables, tuple(layers))


def noisy_outputs(network, points, rng):
    values = [points]
    for layer in network.layers:
        argument = sum((values[s] @ each.T for s, each in layer.weights.items()), layer.bias)
        argument += layer.bias_error * rng.choice([-1, 1], argument.shape)
        values.append(layer.activation.evaluate(argument))
    return values[-1]


def largest_gaps(network, radius, rng):
    """In each of some boxes: how far the samples are above the planes, at least and at most."""
    centers = rng.uniform(-0.7, 0.7, (20, network.input_size))
    radii = radius * rng.uniform(0.3, 1, centers.shape)
    bounder = BoxBounder(network, np.zeros(network.input_size))
    bounded = bounder.bound(Interval(centers - radii, centers + radii))
    points = centers + radii * rng.uniform(-2, 2, (300, *centers.shape)).clip(-1, 1)
    planes = (bounded.slopes @ points[..., None])[..., 0] + bounded.offsets
    gaps = noisy_outputs(network, points, rng) - planes
    return gaps.min(), gaps.max()


@pytest.mark.parametrize(
    "activations",
    [(GELU, GELU), (SQUARE, elu(2)), (RELU, GELU, SATLINS), (SIGMOID, RECIPROCAL, SQRT)],
    ids=lambda each: "-".join(activation.name for activation in each),
)
@pytest.mark.parametrize(("variables", "noise"), [(1, 0), (1, 1e-5), (3, 0), (8, 1e-3)])
def test_no_sample_is_below_its_plane(activations, variables, noise):
    rng = np.random.default_rng(variables)
    network = random_network(variables, activations, noise, rng)
    for radius in (0.3, 0.05, 0.003, 1e-9, 0):
        assert largest_gaps(network, radius, rng)[0] >= 0


def test_curvature_that_cancels_costs_little():
    """The output is 4 x y less 4 x y, and CROWN would lose 0.04 to the four squares."""
    squares = Layer.exact({0: np.array([[1, 1], [1, -1], [2, 0.5], [2, -0.5]])}, np.zeros(4))
    total = Layer.exact({1: np.array([[1.0, -1, -1, 1]])}, np.zeros(1))
    network = LayeredNetwork(2, (replace(squares, activation=SQUARE), total))
    least, most = largest_gaps(network, 0.05, np.random.default_rng(0))
    assert 0 <= least <= most < 0.001
