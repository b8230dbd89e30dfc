"""The parts of the refining search, against exact values and samples."""

from fractions import Fraction
from itertools import product
from math import factorial, prod

import mpmath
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
from starverify.verification.refining.distributions import Normal, share_below


@pytest.mark.parametrize("variables", [1, 2, 5, 7])
def test_a_half_space_has_at_most_its_share(variables):
    rng = np.random.default_rng(variables)
    factors = 10 ** rng.uniform(-4, 0, (12, variables))
    limits = factors.sum(axis=1) * rng.uniform(-0.1, 1, 12)
    for row, limit, share in zip(factors, limits, share_below(factors, limits), strict=True):
        exact = list(map(Fraction, row))
        volume = sum(
            (-1) ** sum(corner) * max(Fraction(limit) - np.dot(exact, corner), 0) ** variables
            for corner in product((0, 1), repeat=variables)
        ) / (factorial(variables) * prod(exact))
        assert volume <= share <= volume + 0.02


@pytest.mark.parametrize(("scale", "shift"), [(3, 0), (0.001, 0), (40, 1), (2, -14)])
def test_gaussian_masses_and_quantiles_are_enclosed(scale, shift):
    edges = np.linspace(-1, 1, 17)[:, None]
    with np.errstate(all="ignore"):
        masses = Normal(np.array([scale]), np.array([shift])).masses(
            Interval(edges[:-1], edges[1:])
        )

    def mass(start, end):
        ends = [mpmath.mpf(scale) * each + shift for each in (start, end)]
        low, high = ends if sum(ends) < 0 else (-ends[1], -ends[0])
        return mpmath.ncdf(high) - mpmath.ncdf(low)

    with mpmath.workprec(100):
        for k, start in enumerate(edges[:-1, 0].tolist()):
            own = mass(start, start + 1 / 8)
            assert masses.whole.lower[k] <= own / mass(-1, 1) <= masses.whole.upper[k]
            lead = 0.5 - mass(start, start + 1 / 16) / own
            assert -masses.behind[k, 0] <= lead <= masses.ahead[k, 0]
    assert masses.whole.upper.sum() - masses.whole.lower.sum() < 1e-8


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
