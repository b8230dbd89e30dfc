"""The parts of the refining search, against samples."""

import numpy as np
import pytest

from starverify import Network
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import ABS, RELU, SATLINS
from starverify.graph.operators.smooth import SIGMOID
from starverify.graph.passes.lower import to_layers
from starverify.verification.refining.boxes import BoxBounder
from starverify.verification.refining.difference import (
    LayerwiseDifference,
    have_one_shape,
    subtracted,
)


@pytest.mark.parametrize("activation", [RELU, ABS, SATLINS, SIGMOID], ids=lambda each: each.name)
@pytest.mark.parametrize("change", [1e-4, 0.3])
def test_the_layerwise_difference_is_below_every_sample(activation, change):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=each) for each in [(6, 2), (5, 6), (2, 5), 6, 5, 2]]
    changed = [each + change * rng.normal(size=each.shape) for each in arrays]
    pair = [
        to_layers(Network.from_arrays(each[:3], each[3:], activation).graph)
        for each in (arrays, changed)
    ]
    assert have_one_shape(*pair)
    centers, radii = rng.uniform(-0.5, 0.5, (200, 2)), 10 ** rng.uniform(-3, -0.4, (200, 1))
    bounder = BoxBounder(subtracted(*pair), np.zeros(2))
    bounded = bounder.bound(Interval(centers - radii, centers + radii))
    points = centers + radii * rng.uniform(-1.3, 1.3, (100, 200, 2)).clip(-1, 1)
    least = (pair[1].evaluate(points) - pair[0].evaluate(points)).min(axis=0)
    bounds = LayerwiseDifference(*pair)(bounder, bounded)
    assert (np.maximum(bounds, bounded.least) <= least).all()
    assert bounds.min() > -300 * change


def test_a_padded_bound_holds_for_the_inputs_nearby():
    network = to_layers(Network.from_arrays([[[1]], [[-1]]], [[0], [0]]).graph)
    bounded = BoxBounder(network, np.array([0.25])).bound(Interval(*np.array([[[-0.5]], [[0.0]]])))
    assert -0.5 < bounded.least[0, 0] <= -0.25
