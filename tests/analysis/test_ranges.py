import numpy as np
import pytest

from starverify.analysis.reach.ranges import reach
from starverify.analysis.reach.reach_analysis import ReachSettings, UnfinishedError
from starverify.graph.operators.piecewise_linear import RELU
from starverify.options import Method
from starverify.parallel.resources import Resources
from starverify.verification.result import Reason
from tests.small_networks import (
    PAPER_ACTIVATIONS,
    constraint,
    linear_regions,
    lowest,
    random_network,
    unsafe_set,
)


@pytest.mark.parametrize("activation", PAPER_ACTIVATIONS.values(), ids=PAPER_ACTIVATIONS)
def test_exact_ranges_are_those_of_brute_force_and_are_attained(activation):
    network = random_network(np.random.default_rng(1), activation, [2, 3, 2])
    found = reach(network, unsafe_set(network), ReachSettings(resources=Resources(1)))
    regions = linear_regions(network)
    assert found.ranges.lower == pytest.approx([lowest(regions, row) for row in np.eye(2)])
    assert found.ranges.upper == pytest.approx([-lowest(regions, -row) for row in np.eye(2)])
    assert np.diag(network.evaluate(found.lowest_at)) == pytest.approx(found.ranges.lower)
    assert np.diag(network.evaluate(found.highest_at)) == pytest.approx(found.ranges.upper)


@pytest.mark.parametrize("method", [Method.APPROX, Method.ZONOTOPE, Method.ABSTRACT_DOMAIN])
def test_approximate_ranges_hold_the_exact_ones_and_claim_no_input(method):
    network = random_network(np.random.default_rng(2), RELU, [3, 6, 6, 2])
    exact, wider = (
        reach(network, unsafe_set(network), ReachSettings(each, resources=Resources(1)))
        for each in (Method.EXACT, method)
    )
    assert (wider.ranges.lower < exact.ranges.lower + 1e-9).all()
    assert (wider.ranges.upper > exact.ranges.upper - 1e-9).all()
    assert (wider.effort.stars, wider.lowest_at) == (1, None)


def test_the_attaining_inputs_meet_the_constraints_between_inputs():
    network = random_network(np.random.default_rng(3), RELU, [2, 6, 2])
    unsafe = unsafe_set(network, cuts=[constraint(inputs=[1, 1], bound=-1)])
    found = reach(network, unsafe, ReachSettings(resources=Resources(1)))
    assert np.vstack([found.lowest_at, found.highest_at]).sum(axis=1).max() < -1 + 1e-9


def test_an_empty_region_has_no_ranges():
    network = random_network(np.random.default_rng(3), RELU, [2, 3, 2])
    unsafe = unsafe_set(network, cuts=[constraint(inputs=[1, 1], bound=-3)])
    found = reach(network, unsafe, ReachSettings(resources=Resources(1)))
    assert (found.ranges, found.warnings) == (None, ("the input region is empty",))


def test_a_part_of_the_set_gives_no_ranges():
    network = random_network(np.random.default_rng(4), RELU, [8, 40, 40, 2])
    with pytest.raises(UnfinishedError) as raised:
        reach(network, unsafe_set(network), ReachSettings(resources=Resources(1), timeout=0.01))
    assert raised.value.reason is Reason.TIMEOUT
