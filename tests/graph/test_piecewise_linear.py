from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import PiecewiseLinear, clip
from tests.small_networks import ACTIVATIONS

ranges = st.lists(st.integers(-300, 300), min_size=2, max_size=2, unique=True).map(
    lambda ends: np.sort(ends)[:, None] / 100
)


def half_planes(activation, lower, upper):
    band, edges = activation.band(lower, upper), activation.edges(lower, upper)
    yield 1, band.slope[0], band.upper[0]
    yield -1, band.slope[0], -band.lower[0]
    yield from zip(edges.side, edges.slope, edges.offset, strict=True)


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
@given(ranges)
def test_the_relaxation_is_the_convex_hull_of_the_graph(activation, ends):
    lower, upper = ends
    inputs = np.unique(np.clip([*lower, *activation.breakpoints, *upper], lower, upper))
    planes = list(half_planes(activation, lower, upper))

    for z in map(Fraction, inputs):
        for side, slope, offset in planes:
            assert int(side) * (activation.evaluate_exactly(z) - Fraction(slope) * z) <= offset
    if len(inputs) > 2:
        for a, b, c in ConvexHull(np.column_stack([inputs, activation.evaluate(inputs)])).equations:
            edge = np.sign(b), -a / b, -c / abs(b)
            assert any(np.allclose(edge, plane) for plane in planes)


def test_a_clip_with_crossed_limits_is_its_upper_limit():
    assert clip(2.0, 1.0).evaluate(np.array([-5.0, 5.0])).tolist() == [1, 1]


def test_pieces_must_meet():
    with pytest.raises(ValueError, match="meet"):
        PiecewiseLinear("step", (0.0,), (0.0, 0.0), (0.0, 1.0))


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_the_lines_hold_exactly_on_tiny_and_huge_ranges(activation):
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(100, 2)) * 10.0 ** rng.integers(-20, 20, (100, 2))
    for ends in np.sort(rng.choice(activation.breakpoints, (100, 1)) + steps):
        lower, upper = ends[:, None]
        values, planes = (
            activation.interval(Interval(lower, upper)),
            list(half_planes(activation, lower, upper)),
        )
        for z in map(Fraction, np.clip([*ends, *activation.breakpoints], *ends)):
            y = activation.evaluate_exactly(z)
            assert float(values.lower[0]) <= y <= float(values.upper[0])
            assert all(int(side) * (y - Fraction(a) * z) <= float(b) for side, a, b in planes)
