from fractions import Fraction

import numpy as np
import pytest

from starverify.graph.layers import Layer
from starverify.graph.network import Network
from starverify.graph.operators.piecewise_linear import RELU
from starverify.kernel.bounds import Crown
from starverify.methods.exact import ExactStar
from starverify.verification.counterexample.real_outputs import in_fractions
from tests.graph.test_smooth import REFERENCES
from tests.small_networks import ACTIVATIONS, layers_of, problem_of, random_network, reachable_set

# The others are undefined or too large on these ranges.
ROWS = [row for row in REFERENCES if row.lipschitz < np.inf or row.jumps]


def test_a_relu_gets_the_chord_above_and_its_longer_piece_below():
    network = Network.from_arrays([[[1]], [[1]]], [[0], [0]])
    crown, first = Crown(layers_of(network), 1), np.arange(1)
    for lower, upper, slope in (-1, 3, 1), (-3, 1, 0):
        ranges = [([lower], [upper])] * 2
        below, above = (np.append(*crown.lower_bounds(ranges, first, sign)) for sign in (1, -1))
        assert below == pytest.approx([slope, 0], abs=1e-11)
        assert -above == pytest.approx([upper / 4, 3 / 4])


@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize(
    "activation",
    [*ACTIVATIONS.values(), *ROWS],
    ids=lambda each: each.name,
)
@pytest.mark.parametrize("radius", [1e-5, 0.3, 30])
def test_each_neuron_lies_between_its_linear_bounds(activation, residual, radius):
    rng = np.random.default_rng(0)
    network = random_network(rng, activation, [3, 11, 9, 17, 2], residual)
    center, crown = rng.normal(size=3), Crown(layers_of(network), 3)
    points = center + radius * rng.uniform(-1.3, 1.3, (2000, 3)).clip(-1, 1)
    values, ranges = [points], [(center - radius, center + radius)]
    for layer in layers_of(network):
        z, least = layer.affine(values), []
        for sign in 1, -1:
            matrix, offset = crown.lower_bounds(ranges, np.arange(layer.width), sign)
            gaps = sign * z - (points @ matrix.T + offset)
            assert gaps.min() >= 0
            assert radius > 1e-5 or gaps.max() < 1e-6
            least.append(matrix @ center + offset - radius * np.abs(matrix).sum(axis=1))
        ranges.append((least[0], -least[1]))
        values.append(layer.activation.evaluate(z))


def test_the_bounds_cover_what_cancellation_loses():
    """In float64 the coefficient of the input is 1e17 + 1 - 1e17 = 0, and in truth it is 1."""
    layers = (
        Layer.exact({0: np.array([[1e17], [1], [-1e17]])}, np.zeros(3)),
        Layer.exact({1: np.ones((1, 3))}, np.zeros(1)),
    )
    ranges = [([-1], [1]), ([-1e17] * 3, [1e17] * 3)]
    [[slope]], [offset] = Crown(layers, 1).lower_bounds(ranges, np.arange(1), 1)
    assert all(Fraction(slope) * x + Fraction(offset) <= x for x in (-1, 1))


def test_the_errors_of_a_deep_exact_star_are_small_and_hold_the_true_output():
    """Through absolute weights they would grow some fivefold in each of the 40 layers."""
    network = random_network(np.random.default_rng(0), RELU, [1, *[30] * 40, 1])
    stars = reachable_set(ExactStar(problem_of(network)))
    assert max(star.zonotope.error[0] for star in stars) < 1e-5
    for star in stars[:: len(stars) // 4]:
        x = Fraction(star.predicate.inner_point()[0])
        [true], _ = in_fractions(network.graph, [x], lambda: None)
        computed = Fraction(star.center[0]) + Fraction(star.basis[0, 0]) * x
        assert abs(true - computed) <= float(star.zonotope.error[0])


def test_ranges_and_neurons_must_fit_the_network():
    crown = Crown(layers_of(random_network(np.random.default_rng(0), RELU, [1, 2, 1])), 1)
    with pytest.raises(ValueError, match="fit"):
        crown.lower_bounds([([0], [1])] * 2, np.arange(1), 1)
    with pytest.raises(IndexError):
        crown.lower_bounds([([0], [1])], np.arange(3), 1)
