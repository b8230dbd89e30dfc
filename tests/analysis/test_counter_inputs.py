from dataclasses import replace

import numpy as np
import pytest

from starverify.analysis.reach.counter_inputs import counter_inputs
from starverify.analysis.reach.reach_analysis import ReachSettings
from starverify.graph.layers import Layer
from starverify.graph.operators.piecewise_linear import ABS, RELU
from starverify.parallel.resources import Resources
from tests.small_networks import constraint, from_layers, random_network, unsafe_set

ONE_JOB = ReachSettings(resources=Resources(1))


def absolute(size):
    return from_layers(size, (Layer.exact({0: np.eye(2, size)}, np.zeros(2), ABS),))


@pytest.mark.parametrize(
    ("alternatives", "share"),
    [
        ([[constraint([1, 1], 1)]], 1 / 2),
        ([[constraint([1], 0.5)], [constraint([0, 1], 0.5)]], 3 / 4),
        ([[constraint([1], 0.5)], [constraint([2], 1)]], 1 / 2),
        ([[constraint([1], 0.5), constraint(inputs=[0, 1])]], 1 / 4),
        ([[]], 1),
        ([[constraint([1], -1)]], 0),
        ([[constraint([1], 0)]], 0),
    ],
)
def test_the_share_counts_each_input_once(alternatives, share):
    network = absolute(3)
    found = counter_inputs(network, unsafe_set(network, *alternatives), ONE_JOB).share
    assert (found.fraction, found.error) == (pytest.approx(share, abs=1e-9), 0)


def test_the_share_is_of_the_region_and_not_of_its_box():
    network = absolute(2)
    cut = constraint(inputs=[1, 1], bound=1)
    unsafe = unsafe_set(network, [constraint([1], 0.5)], lower=0, cuts=[cut])
    assert counter_inputs(network, unsafe, ONE_JOB).share.fraction == pytest.approx(3 / 4)


def test_in_many_dimensions_the_share_is_an_estimate_with_its_error():
    network = absolute(20)
    share = counter_inputs(network, unsafe_set(network, [constraint([1], 0.2)]), ONE_JOB).share
    assert 0 < abs(share.fraction - 0.2) < share.error < 0.003


@pytest.mark.parametrize(("second", "share"), [((1, 3), 1 / 6), ((0.25, 2), 1 / 4)])
def test_several_regions_count_as_their_union(second, share):
    network = absolute(2)
    first, other = (
        unsafe_set(network, [constraint([1], 0.5)], lower=[lower, 0], upper=[upper, 1])
        for lower, upper in [(0, 1), second]
    )
    found = counter_inputs(network, replace(first, cases=first.cases + other.cases), ONE_JOB).share
    assert found.fraction == pytest.approx(share, abs=found.error + 1e-9)


def test_a_strict_constraint_leaves_out_the_plateau_on_its_boundary():
    network = from_layers(1, (Layer.exact({0: np.eye(1)}, np.zeros(1), RELU),))
    closed, strict = (
        counter_inputs(network, unsafe_set(network, [constraint([1], strict=strict)]), ONE_JOB)
        for strict in (False, True)
    )
    assert closed.share.fraction == pytest.approx(0.5)
    assert strict.polytopes == 0
    assert "strict constraint" in strict.warnings[0]


def test_samples_are_distinct_unsafe_and_spread_by_volume():
    network = absolute(2)
    unsafe = unsafe_set(network, [constraint([-1], -1)], lower=[-4, 0], upper=[2, 1])
    samples = counter_inputs(network, unsafe, ONE_JOB, samples=400).samples
    first = np.array([sample.input[0] for sample in samples])
    assert len(set(first)) == 400
    assert np.abs(first).min() >= 1
    assert np.mean(first < 0) == pytest.approx(3 / 4, abs=0.07)


def test_the_exact_share_agrees_with_random_inputs():
    rng = np.random.default_rng(5)
    network = random_network(rng, RELU, [3, 8, 8, 2])
    outputs = network.evaluate(rng.uniform(-1, 1, (100_000, 3)))
    bounds = np.quantile(outputs, 0.3, axis=0)
    unsafe = unsafe_set(
        network, *([constraint(*each)] for each in zip(np.eye(2), bounds, strict=True))
    )
    share = counter_inputs(network, unsafe, ONE_JOB).share.fraction
    assert share == pytest.approx((outputs <= bounds).any(axis=1).mean(), abs=0.005)
