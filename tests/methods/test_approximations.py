"""What sets the approximate methods apart. All that they share is in test_reachable_sets.py."""

from math import inf

import numpy as np
import pytest
from hypothesis import given, settings

from starverify.graph.layers import Layer
from starverify.graph.operators.piecewise_linear import RELU
from starverify.graph.operators.smooth import EXP_BELOW_ZERO, SIGMOID, SOFTPLUS, TANH
from starverify.methods.abstract_domain import DeepPoly
from starverify.methods.approximate import ApproximateStar
from starverify.methods.exact import ExactStar
from starverify.methods.hull_points import finds_unsafe_point
from starverify.methods.zonotope import DeepZ
from starverify.parallel.work import Budget
from tests.small_networks import (
    ACTIVATIONS,
    constraint,
    from_layers,
    layers_of,
    problem_of,
    random_network,
    reachable_set,
    seeds,
)

every_activation = pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)


def findings_of(method):
    findings, unfinished = method.advance(method.roots(), Budget(inf, inf))
    assert not unfinished
    return findings


def proves_above(method, network, bound, **options):
    problem = problem_of(network, [constraint([1], bound)])
    return not findings_of(method(problem, **options)).undecided


def least(method, network, **options):
    (star,) = reachable_set(method(problem_of(network), **options))
    return star.ranges().lower[0]


def all_neurons(network):
    return [np.arange(layer.width) for layer in layers_of(network)]


def textbook_deep_poly(network):
    """The least output of a chain of ReLU layers on [-1, 1]^n, by dense back-substitution."""
    steps = []

    def lowest(matrix, offset):
        for weights, bias, low_slope, high_slope, high_offset in reversed(steps):
            offset = offset + np.minimum(matrix, 0) @ high_offset
            matrix = matrix * np.where(matrix > 0, low_slope, high_slope)
            matrix, offset = matrix @ weights, offset + matrix @ bias
        return offset - np.abs(matrix).sum(axis=1)

    for index, layer in enumerate(layers_of(network)):
        weights, bias = layer.weights[index], layer.bias
        lower, upper = lowest(weights, bias), -lowest(-weights, -bias)
        below, above = np.minimum(lower, 0), np.maximum(upper, 0)
        slope = above / (above - below)
        steps.append((weights, bias, 1.0 * (upper > -lower), slope, -slope * below))
    return lower[0]


@given(seeds)
def test_the_abstract_domain_is_deep_poly_where_the_zonotope_adds_nothing(seed):
    # In the first layer, the zonotope's ranges are exact.
    network = random_network(np.random.default_rng(seed), RELU, [4, 9, 1])
    bound = textbook_deep_poly(network)
    assert proves_above(DeepPoly, network, bound - 1e-9)
    if bound > least(DeepZ, network):
        assert not proves_above(DeepPoly, network, bound + 1e-9)


def test_back_substitution_goes_through_all_the_layers():
    network = random_network(np.random.default_rng(1), RELU, [4, 9, 9, 9, 9, 1])
    bound = textbook_deep_poly(network) - 1e-9
    assert proves_above(DeepPoly, network, bound)
    assert not proves_above(DeepZ, network, bound)


def test_the_zonotope_of_one_neuron_is_its_band():
    network = from_layers(1, (Layer.exact({0: np.ones((1, 1))}, np.zeros(1), RELU),))
    (star,) = reachable_set(DeepZ(problem_of(network, lower=-1, upper=3)))
    assert [*star.ranges().lower, *star.ranges().upper] == pytest.approx([-0.75, 3])
    assert star.predicate.bound.size == 0


@every_activation
@settings(max_examples=10)
@given(seeds)
def test_the_approximate_star_is_the_tightest_with_or_without_the_prefilter(activation, seed):
    network = random_network(np.random.default_rng(seed), activation, [3, 6, 6, 6, 1], seed % 2)
    tightest = least(ApproximateStar, network)
    assert least(ApproximateStar, network, prefilter=False) == pytest.approx(tightest)
    assert least(DeepZ, network) <= tightest + 1e-9
    assert least(DeepPoly, network) <= tightest + 1e-9
    assert least(DeepPoly, network, lp_bounds=True) <= tightest + 1e-9


@pytest.mark.parametrize(
    "curve", [SIGMOID, TANH, SOFTPLUS, EXP_BELOW_ZERO], ids=lambda curve: curve.name
)
def test_smooth_activations_are_held_and_the_star_gains_on_the_zonotope(curve):
    rng = np.random.default_rng(3)
    network = random_network(rng, curve, [2, 5, 5, 1], residual=True)
    problem = problem_of(network)

    stars = [reachable_set(method(problem))[0] for method in (DeepZ, DeepPoly, ApproximateStar)]

    outputs = network.evaluate(rng.uniform(-1.2, 1.2, size=(5000, 2)).clip(-1, 1))
    for star in stars:
        assert star.ranges().lower <= outputs.min() <= outputs.max() <= star.ranges().upper
    assert stars[-1].ranges().radius < stars[0].ranges().radius


def test_lp_bounds_prove_more():
    network = random_network(np.random.default_rng(2), RELU, [4, 9, 9, 9, 9, 1])
    bound = least(DeepPoly, network, lp_bounds=True) - 1e-6
    assert proves_above(DeepPoly, network, bound, lp_bounds=True)
    assert not proves_above(DeepPoly, network, bound)


def test_the_abstract_domain_takes_its_ranges_from_the_polytope_and_not_its_box():
    layers = (Layer.exact({0: np.ones((1, 2))}, np.zeros(1), RELU),)
    cut = constraint(inputs=[1, 1], bound=-0.5)
    (star,) = reachable_set(DeepPoly(problem_of(from_layers(2, layers), cuts=[cut])))
    assert star.ranges().upper == pytest.approx([0])


def test_without_the_prefilter_each_neuron_takes_an_lp():
    network = random_network(np.random.default_rng(0), RELU, [3, 20, 20, 1])
    problem = problem_of(network, lower=0.1, upper=0.11)
    assert findings_of(ApproximateStar(problem, prefilter=False)).lps >= 40
    assert findings_of(ApproximateStar(problem)).lps < 5


@every_activation
@settings(max_examples=10)
@given(seeds)
def test_no_point_is_found_outside_the_approximate_star(activation, seed):
    network = random_network(np.random.default_rng(seed), activation, [3, 6, 6, 6, 1], seed % 2)
    problem = problem_of(network, [constraint([1], least(ApproximateStar, network) - 1e-7)])
    assert not finds_unsafe_point(problem, all_neurons(network))


def test_a_point_is_found_that_only_the_hull_holds():
    network = random_network(np.random.default_rng(0), RELU, [2, 12, 12, 1])
    true_least = min(s.ranges().lower[0] for s in reachable_set(ExactStar(problem_of(network))))
    problem = problem_of(network, [constraint([1], true_least - 0.01)])
    assert finds_unsafe_point(problem, all_neurons(network))


@every_activation
def test_the_shortcuts_save_lps_and_change_no_verdict(activation):
    network = random_network(np.random.default_rng(5), activation, [4, 8, 8, 8, 1])
    bound = least(ApproximateStar, network)
    for gap, is_cut_short in ((-1e4, True), (-1e-6, False), (1e-6, False), (1e4, True)):
        problem = problem_of(network, [constraint([1], bound + gap)])
        quick, whole = (
            findings_of(ApproximateStar(problem, verdict_only=v, costly_lp=1)) for v in (1, 0)
        )
        assert quick.undecided == whole.undecided == (gap > 0)
        assert quick.lps < whole.lps / 2 or not is_cut_short
