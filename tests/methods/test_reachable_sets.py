"""Every method goes through the same tests: the exact set must equal, and any set must contain."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.sparse import csr_array

from starverify.graph.layers import Layer
from starverify.graph.operators.piecewise_linear import RELU
from starverify.methods.abstract_domain import DeepPoly
from starverify.methods.approximate import ApproximateStar
from starverify.methods.exact import ExactStar
from starverify.methods.zonotope import DeepZ
from starverify.verification.counterexample.real_outputs import in_fractions
from tests.small_networks import (
    ACTIVATIONS,
    constraint,
    from_layers,
    layers_of,
    linear_regions,
    lowest,
    problem_of,
    random_network,
    reachable_set,
    seeds,
    small_network,
)

every_activation = pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
METHODS = {
    "exact": ExactStar,
    "exact, no pre-filter": partial(ExactStar, prefilter=False),
    "approx": ApproximateStar,
    "approx, no pre-filter": partial(ApproximateStar, prefilter=False),
    "zonotope": DeepZ,
    "abstract domain": DeepPoly,
    "abstract domain, LP bounds": partial(DeepPoly, lp_bounds=True),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def stars_of(method, network, **region):
    return reachable_set(method(problem_of(network, **region)))


@every_activation
@settings(max_examples=15)
@given(seeds)
def test_the_exact_set_equals_brute_force_enumeration(activation, seed):
    rng = np.random.default_rng(seed)
    network = small_network(rng, activation)
    stars, regions = stars_of(ExactStar, network), linear_regions(network)

    assert len(stars) == len(regions)
    for star in stars:
        inside = star.predicate.inner_point()
        assert any(
            (rows @ inside <= bounds + 1e-9).all()
            and np.allclose(matrix, star.basis)
            and np.allclose(offset, star.center)
            for rows, bounds, matrix, offset in regions
        )
    direction = rng.normal(size=(1, 2))
    least = min(star.affine_map(direction, np.zeros(1)).ranges().lower[0] for star in stars)
    assert least == pytest.approx(lowest(regions, direction[0]), abs=1e-7)


@every_method
@every_activation
@settings(max_examples=8)
@given(seeds)
def test_each_sampled_output_lies_in_the_set(method, activation, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, activation, [2, 4, 3, 2], residual=seed % 2)
    stars = stars_of(method, network, cuts=[constraint(inputs=[1, 1], bound=1)])

    points = np.vstack([rng.uniform(-1, 1, size=(6, 2)), [[-1, -1], [0, 1]]])
    for output in network.evaluate(points[points.sum(axis=1) <= 1]):
        assert any(star.contains(output) for star in stars)


@every_method
@every_activation
@settings(max_examples=10)
@given(seeds)
def test_the_error_covers_rounding_where_large_terms_cancel(method, activation, seed):
    rng = np.random.default_rng(seed)
    point = rng.normal(size=3)
    first = rng.normal(size=(4, 3)) * 10.0 ** rng.integers(0, 14)
    layers = (
        Layer.exact({0: first}, -(first @ point), activation),
        Layer.exact({1: rng.normal(size=(2, 4))}, np.zeros(2)),
    )
    network = from_layers(3, layers)

    (star,) = stars_of(method, network, lower=point, upper=point)

    real, _ = in_fractions(network.graph, list(map(Fraction, point)), lambda: None)
    ranges = star.ranges()
    for low, value, high in zip(ranges.lower.tolist(), real, ranges.upper.tolist(), strict=True):
        assert low <= value <= high


@every_method
def test_the_error_of_merged_layers_widens_the_set(method):
    layer = Layer({0: np.ones((1, 1))}, np.zeros(1), RELU, np.array([0.25]), np.array([0.125]))
    (star,) = stars_of(method, from_layers(1, (layer,)), lower=1, upper=2)
    assert star.ranges().upper[0] >= 2 + 0.25 * 2 + 0.125


@every_method
def test_sparse_weights_give_the_set_of_dense_ones(method):
    network = random_network(np.random.default_rng(1), RELU, [3, 9, 9, 2], residual=True)
    layers = tuple(
        replace(layer, weights={source: csr_array(w) for source, w in layer.weights.items()})
        for layer in layers_of(network)
    )
    dense, sparse = (
        sorted(star.ranges().upper[0] for star in stars_of(method, each))
        for each in (network, from_layers(3, layers))
    )
    assert sparse == pytest.approx(dense)


def test_the_approximate_star_of_one_neuron_is_its_triangle():
    layers = (
        Layer.exact({0: np.ones((1, 1))}, np.zeros(1), RELU),
        Layer.exact({0: np.array([[1.0], [0]]), 1: np.array([[0.0], [1]])}, np.zeros(2)),
    )
    (star,) = stars_of(ApproximateStar, from_layers(1, layers))
    inside, outside = [(0, 0.5), (0, 0), (1, 1)], [(0, 0.51), (0.5, 0.49), (-0.5, -0.01)]
    assert [star.contains(np.array(point)) for point in inside + outside] == [1, 1, 1, 0, 0, 0]


def test_repeated_neurons_split_once():
    weights = np.outer(np.linspace(-3, 3, 40), [0.3, 0.7, -0.1])
    network = from_layers(3, (Layer.exact({0: weights}, weights[:, 0] / 3, RELU),))
    assert len(stars_of(ExactStar, network)) == 2


def test_the_exact_method_with_784_inputs():
    rng = np.random.default_rng(0)
    network = random_network(rng, RELU, [784, 6, 4, 2])
    stars = stars_of(ExactStar, network)

    assert len(stars) > 2**6
    for point in rng.uniform(-1, 1, size=(20, 784)):
        (star,) = (s for s in stars if (s.predicate.matrix @ point <= s.predicate.bound).all())
        assert star.zonotope.at(point) == pytest.approx(network.evaluate(point))
