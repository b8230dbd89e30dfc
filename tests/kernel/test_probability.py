"""The compiled bounds on probabilities, against exact values."""

from fractions import Fraction
from itertools import pairwise, product
from math import factorial, prod

import mpmath
import numpy as np
import pytest
from scipy.stats import truncnorm

import starverify
from starverify import Network, make_property
from starverify.graph.operators.piecewise_linear import ABS, RELU, SATLINS
from starverify.kernel.probability import Gaussians
from starverify.kernel.probability.marginals import Marginals
from starverify.kernel.probability.shares import share_below
from tests.formats.onnx.graphs import Graph


@pytest.mark.parametrize(
    ("variables", "decades", "excess"), [(1, 4, 1e-12), (2, 3, 1e-10), (5, 1, 1e-9), (9, 5, 0.01)]
)
def test_a_half_space_has_at_most_its_share(variables, decades, excess):
    rng = np.random.default_rng(variables)
    for place in np.linspace(-0.1, 1.1, 8):
        factors = 10 ** rng.uniform(-decades, 0, variables)
        constant = factors.sum() * (0.5 - place)
        edges = list(map(Fraction, factors))
        limit = sum(edges) / 2 - Fraction(constant)
        volume = sum(
            (-1) ** sum(corner) * max(limit - np.dot(edges, corner), 0) ** variables
            for corner in product((0, 1), repeat=variables)
        ) / (factorial(variables) * prod(edges))
        share = share_below(np.append(factors * rng.choice([-1, 1], variables), constant))
        assert volume <= share <= volume + excess


@pytest.mark.parametrize("plane", [[np.nan, 1, 5], [1, 1, -np.inf], [np.inf, 1, 5], [0, 0, 0]])
def test_a_plane_that_says_nothing_has_the_whole_box(plane):
    assert share_below(np.array(plane, float)) == 1


@pytest.mark.parametrize(("scale", "shift"), [(3, 0), (0.001, 0), (40, 1), (2, -14)])
@pytest.mark.parametrize("parts", [1, 16])
def test_gaussian_masses_and_quantiles_are_enclosed(scale, shift, parts):
    marginals = Marginals(Gaussians(np.array([scale]), np.array([shift])))

    def mass(start, end):
        ends = [mpmath.mpf(scale) * each + shift for each in (start, end)]
        low, high = ends if sum(ends) < 0 else (-ends[1], -ends[0])
        return mpmath.ncdf(high) - mpmath.ncdf(low)

    with mpmath.workprec(100):
        for start, end in pairwise(np.linspace(-1, 1, parts + 1).tolist()):
            side, own = marginals.describe(0, start, end), mass(start, end)
            assert side["mass"]["low"] <= own / mass(-1, 1) <= side["mass"]["high"]
            assert side["mass"]["high"] - side["mass"]["low"] < 1e-9
            for place in (1 / 16, 5 / 16, 1 / 2, 9 / 16, 15 / 16):
                lead = place - mass(start, start + place * (end - start)) / own
                assert -side["behind"] <= lead <= side["ahead"]


def random_network(inputs, activation, seed):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=each) for each in [(6, inputs), (6, 6), (5, 6), (3, 5)]]
    biases = [0.3 * rng.normal(size=len(each)) for each in weights]
    outputs = Network.from_arrays(weights, biases, activation).evaluate(
        rng.uniform(-1, 1, (200, inputs))
    )
    biases[-1] -= outputs.mean(axis=0)
    return Network.from_arrays(weights, biases, activation)


@pytest.mark.parametrize("activation", [RELU, ABS, SATLINS], ids=lambda each: each.name)
@pytest.mark.parametrize("unsafe", ["Y_0 >= 0", "argmax(Y) == 1", "Y_0 >= 0.1 or Y_1 <= Y_2"])
def test_fine_bounds_hold_the_volume_of_the_unsafe_polytopes(activation, unsafe):
    given = (
        random_network(3, activation, len(unsafe)),
        make_property([-1] * 3, [1] * 3, unsafe=unsafe, outputs=3),
    )
    volume = starverify.counterset(*given, jobs=1).share.fraction
    found = starverify.probability(*given, precision=5e-4, jobs=1)
    assert 0.01 < found.lower <= volume <= found.upper <= found.lower + 5e-4


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_fine_bounds_hold_an_integral_of_gaussians(activation):
    """A cell of the grid counts by the share of it that a linear interpolation finds unsafe."""
    network, means, deviations = random_network(2, activation, 0), [0.2, -0.5], [0.4, 0.7]
    edges = np.linspace(-1, 1, 601)
    first, second = (
        np.diff(truncnorm.cdf(edges, (-1 - mean) / each, (1 - mean) / each, mean, each))
        for mean, each in zip(means, deviations, strict=True)
    )
    points = np.stack(np.meshgrid((edges[:-1] + edges[1:]) / 2, edges), -1)
    margins = network.evaluate(points.reshape(-1, 2))[:, 0].reshape(601, 600)
    ends = np.array([margins[:-1], margins[1:]])
    integral = second @ (np.maximum(ends, 0).sum(axis=0) / abs(ends).sum(axis=0)) @ first
    unsafe = make_property([-1, -1], [1, 1], unsafe="Y_0 >= 0", outputs=3)
    found = starverify.probability(
        network, unsafe, mean=means, deviation=deviations, precision=2e-5, jobs=1
    )
    assert 0.01 < found.lower - 5e-6 <= integral <= found.upper + 5e-6 <= found.lower + 2.5e-5


def test_the_noise_of_a_run_passes_through_the_folded_neurons(tmp_path):
    """The sum of the inputs is rounded to sixteenths, and is 0.125 from 0.09375 on."""
    graph = Graph(tmp_path, [1, 2])
    total = graph.add("MatMul", "x", np.ones((2, 1), np.float32))
    coarse = graph.add("Add", graph.add("Add", total, np.float32(1e6)), np.float32(-1e6))
    graph.add("Relu", graph.add("Sub", graph.add("Relu", coarse), np.float32(0.01)))
    unsafe = make_property([-4, -4], [4, 4], unsafe="Y_0 >= 0.11", outputs=1)
    found = starverify.probability(graph.read(), unsafe, jobs=1)
    assert 0.35 < found.lower <= (8 - 0.12) ** 2 / 128
    assert (8 - 0.09375) ** 2 / 128 <= found.upper < 0.65
