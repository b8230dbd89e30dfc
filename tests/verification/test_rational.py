"""Margins within rounding, which only exact arithmetic can decide."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from starverify.graph.joining import side_by_side
from starverify.graph.layers import Layer
from starverify.graph.network import Network
from starverify.graph.operators.piecewise_linear import RELU, SATLINS
from starverify.options import Method
from starverify.parallel.resources import Resources
from starverify.verification.result import Reason, Verdict
from starverify.verification.single import Verification
from tests.small_networks import constraint, from_layers, layers_of, random_network, unsafe_set

pytestmark = pytest.mark.parametrize("method", [Method.AUTO, Method.EXACT])

HAIR = Fraction(1, 10**30)
SUM = from_layers(2, (Layer.exact({0: np.ones((1, 2))}, np.zeros(1)),))


def answer(network, unsafe, method, workers=1):
    result = Verification(network, unsafe, method, timeout=20).run(workers)
    return result.reason or result.verdict


def large_network(last=None):
    network = random_network(np.random.default_rng(0), RELU, [70, 60, 60, 2])
    *hidden, output = layers_of(network)
    return from_layers(70, (*hidden, replace(output, activation=last or output.activation)))


def tied(size):
    """Each of the first inputs equals its fellow among the rest."""
    differences = np.hstack([np.eye(size), -np.eye(size)])
    return [constraint(inputs=sign * row) for row in differences for sign in (1, -1)]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_threshold_a_hair_beyond_the_extreme(method, workers):
    beyond = unsafe_set(SUM, [constraint([1], -2 - HAIR)])
    assert answer(SUM, beyond, method, Resources(workers, serial_seconds=0)) is Verdict.SAFE


def test_only_the_doubtful_part_need_be_small(method, monkeypatch):
    """The output is least at a corner, and the whole region has over a thousand linear parts."""
    monkeypatch.setattr("starverify.verification.rational.walk._MOST_SECONDS", 0.5)
    random = np.random.default_rng(0)
    weights, bias = random.uniform(0.1, 1, (50, 3)), random.integers(-8, 17, 50) / 16
    weights[0], bias[0] = 1, 4
    network = Network.from_arrays([weights, np.ones((1, 50))], [bias, [0]])
    pairs = zip(weights, bias, strict=True)
    least = sum(max(Fraction(b) - sum(map(Fraction, row)), 0) for row, b in pairs)
    assert answer(network, unsafe_set(network, [constraint([1], least - HAIR)]), method) == "SAFE"


def test_open_bounds_are_left_out(method):
    touched = unsafe_set(SUM, [constraint([-1], -2)])
    [case] = touched.cases
    without_edge = replace(case, region=replace(case.region, open_above=frozenset({1})))
    assert answer(SUM, touched, method) is Verdict.UNSAFE
    assert answer(SUM, replace(touched, cases=(without_edge,)), method) is Verdict.SAFE


def test_every_case_in_doubt_needs_its_proof(method):
    """The second case is violated, but at no float."""
    missed = unsafe_set(SUM, [constraint([1], -2 - HAIR)])
    between_floats = unsafe_set(SUM, [constraint([1], -2 + 2 * HAIR)], lower=-1 + HAIR)
    both = replace(missed, cases=missed.cases + between_floats.cases)
    assert answer(SUM, both, method) is Reason.NUMERICAL


def test_a_margin_within_a_rounded_merge_stays_unknown(method):
    merged = from_layers(2, (replace(layers_of(SUM)[0], bias_error=np.full(1, 1e-20)),))
    beyond = unsafe_set(merged, [constraint([1], -2 - HAIR)])
    assert answer(merged, beyond, method) is Reason.NUMERICAL


@pytest.mark.parametrize("limit", ["_MOST_VARIABLES", "_MOST_PRODUCTS", "_MOST_SECONDS"])
def test_a_problem_that_is_not_small_stays_unknown(method, limit, monkeypatch):
    monkeypatch.setattr(f"starverify.verification.rational.walk.{limit}", -1)
    assert answer(SUM, unsafe_set(SUM, [constraint([1], -2 - HAIR)]), method) is Reason.NUMERICAL


def test_no_output_of_a_last_relu_is_negative(method):
    network = large_network(RELU)
    assert answer(network, unsafe_set(network, [constraint([1, 0], strict=True)]), method) == "SAFE"
    assert answer(network, unsafe_set(network, [constraint([1, 1], 100)]), method) == "UNSAFE"


def test_no_output_passes_a_clip_that_is_scaled(method):
    scaling = Layer.exact({3: np.array([[0, -3.0]])}, np.ones(1))
    network = from_layers(70, (*layers_of(large_network(SATLINS)), scaling))
    outside = [constraint([-1], -4, strict=True)], [constraint([1], -2, strict=True)]
    assert answer(network, unsafe_set(network, *outside), method) is Verdict.SAFE

    small = from_layers(1, (Layer.exact({0: np.full((1, 1), 2.0)}, np.zeros(1), SATLINS),))
    small = from_layers(1, (*layers_of(small), Layer.exact({1: np.full((1, 1), -3.0)}, np.ones(1))))
    for on_limit in constraint([-1], -4), constraint([1], -2):
        assert answer(small, unsafe_set(small, [on_limit]), method) is Verdict.UNSAFE


def test_identical_networks_are_equivalent(method):
    pair = side_by_side([large_network(), large_network()])
    differ = [[constraint([sign, 0, -sign, 0], strict=True)] for sign in (1, -1)]
    assert answer(pair, unsafe_set(pair, *differ, cuts=tied(70)), method) is Verdict.SAFE


def test_twins_need_the_same_input_and_the_same_weights(method):
    other = from_layers(2, (replace(layers_of(SUM)[0], bias=np.full(1, 0.5)),))
    rounded = [
        from_layers(2, (replace(layers_of(SUM)[0], bias_error=np.full(1, 1e-20)),)) for _ in "ab"
    ]

    def compared(networks, cuts):
        pair = side_by_side(networks)
        return answer(pair, unsafe_set(pair, [constraint([1, -1], strict=True)], cuts=cuts), method)

    assert compared([SUM, SUM], tied(2)[:2]) is Verdict.UNSAFE
    assert compared([SUM, other], tied(2)) is Verdict.UNSAFE
    assert compared(rounded, tied(2)) is Reason.NUMERICAL
    assert compared(rounded[:1] * 2, tied(2)) is Verdict.SAFE
