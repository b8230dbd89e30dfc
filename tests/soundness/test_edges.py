"""What the oracle's puzzles do not reach: curves, and the ends of float64's range."""

from fractions import Fraction

import numpy as np
import pytest

from starverify.graph.network import Network
from starverify.graph.operators.piecewise_linear import SATLIN
from starverify.graph.operators.smooth import EXP_BELOW_ZERO, SIGMOID, SOFTPLUS, TANH
from starverify.options import Method, Options
from starverify.verification.counterexample.real_outputs import in_fractions
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.small_networks import constraint, unsafe_set


def verdict(network, unsafe, method, timeout=None):
    options = Options(falsify=False)
    return Verification(network, unsafe, method, options=options, timeout=timeout).run().verdict


@pytest.mark.parametrize("method", Method)
@pytest.mark.parametrize("weight", [1e129, 1e149])
def test_a_large_weight_on_a_bound_that_underflows(method, weight):
    network, tiny = Network.from_arrays([[[weight]]], [[0]]), Fraction(2, 10**324)
    unsafe = unsafe_set(network, [constraint([-1], -tiny * Fraction(weight))], lower=0, upper=tiny)
    assert verdict(network, unsafe, method) is Verdict.UNKNOWN


def test_a_range_of_one_ulp_next_to_a_breakpoint_lies_on_the_right_piece():
    band = SATLIN.band(np.ones(1), np.nextafter(np.ones(1), 2))
    assert (band.slope, band.lower, band.upper) == (0, 1, 1)


@pytest.mark.parametrize(
    "curve", [SIGMOID, TANH, SOFTPLUS, EXP_BELOW_ZERO], ids=lambda curve: curve.name
)
def test_a_curve_is_never_safe_from_a_value_that_it_takes(curve):
    """The output is monotonic, so that its extremes are at the ends, where the bounds are tight."""
    random = np.random.default_rng(0)
    for _ in range(8):
        scale, width = 10.0 ** random.integers(-3, 3), 10.0 ** random.integers(-15, 2)
        weights = scale * random.uniform(size=(2, 1)), random.uniform(size=(1, 2))
        network = Network.from_arrays(weights, [random.normal(size=2), [0]], curve)
        lower, sign = random.normal(), int(random.choice([-1, 1]))
        end = Fraction(lower if sign > 0 else lower + width)
        reached = max(sign * value for [value] in in_fractions(network.graph, [end], lambda: None))
        unsafe = unsafe_set(
            network, [constraint([sign], reached)], lower=lower, upper=lower + width
        )
        for method in set(Method) - {Method.EXACT}:
            assert verdict(network, unsafe, method, timeout=0.02) is not Verdict.SAFE
