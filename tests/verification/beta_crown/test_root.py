import numpy as np
import pytest

from starverify.bounds.crown import Crown, NeuronBounds
from starverify.bounds.stages import stages_of
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import RELU, SATLIN
from starverify.parallel.work import Gathered
from starverify.verification.beta_crown.refinement import refined_leaves
from starverify.verification.beta_crown.root import RootBounder
from starverify.verification.beta_crown.subdomains import Relaxation
from tests.bounds.test_crown import arguments, bounded
from tests.convolutional_networks import residual_network
from tests.small_networks import linear_regions, lowest, random_network


@pytest.mark.parametrize("activation", [RELU, SATLIN], ids=lambda each: each.name)
def test_splits_take_a_neurons_bound_to_its_true_extreme_and_no_further(activation):
    network = random_network(np.random.default_rng(0), activation, [3, 5, 2])
    crown, bounds = bounded(network, -np.ones(3), np.ones(3))
    rows, signs = crown.stages[-2].rows.repeat(2), np.tile([1.0, -1.0], 2)
    regions = linear_regions(network)
    least = np.array([lowest(regions, sign * row) for row in np.eye(2) for sign in (1, -1)])
    gaps = []
    for splits in (0, 2, 100):
        heaps = refined_leaves(Relaxation(crown, bounds, rows), rows, signs, splits)
        gaps.append(least - [min(leaf.bound for leaf in heap) for heap in heaps])
    assert np.min(gaps) > -1e-7
    assert gaps[0].sum() > gaps[1].sum() > 1.5 * gaps[2].sum()


def test_the_bounds_of_a_deep_network_hold_though_most_look_back_only_to_a_checkpoint():
    rng = np.random.default_rng(0)
    network = residual_network(rng, RELU, blocks=7)
    center = rng.normal(size=network.input_size)
    radius = np.where(np.arange(len(center)) % 16, 0, 0.01)
    crown = Crown(stages_of(network.graph, Linear((), np.zeros(0))))
    root = RootBounder(crown, [row[None] for row in crown.stages[-2].rows], rounds=1)
    bounds = root.start(Interval(center - radius, center + radius))
    while not isinstance(bounds, NeuronBounds):
        bounds = root.gather(Gathered([root.bound(chunk).value for chunk in bounds]))
    values = arguments(crown, center + radius * rng.choice([-1, 1], (200, len(center))))
    assert ((bounds.lower <= values) & (values <= bounds.upper)).all()
    outputs = crown.stages[-2].span
    assert (bounds.upper - bounds.lower)[outputs].sum() < 3 * np.ptp(values[:, outputs], 0).sum()
