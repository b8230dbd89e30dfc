from collections import Counter
from itertools import product

import mpmath
import numpy as np
import pytest
from scipy.linalg import expm

from starverify import Options, Verdict, read_network, verify_loop
from starverify.formats.loop.reader import read_problem
from starverify.graph.operators.smooth import SIGMOID, TANH
from starverify.verification.loop import integration
from starverify.verification.loop.bands import band_of
from starverify.verification.loop.generators import extent
from starverify.verification.loop.reduction import reduced
from starverify.verification.loop.system import System
from starverify.verification.loop.zonotopes import Zonotopes
from tests.loops import CART, write_controller, write_problem
from tests.soundness.loop_trials import trial

SPRING = CART.replace('v = "u"', 'v = "-4*x - 0.5*v + u"')
SPRING_MATRIX = np.array([[0, 1, 0], [-4, -0.5, 1], [0, 0, 0]])


def test_runs_of_random_loops_stay_in_the_tube(tmp_path):
    total = sum((trial(seed, tmp_path, seed < 4) for seed in range(20)), Counter())
    assert total["compared"] > 10_000
    assert total["SAFE"] + total["UNSAFE"] >= 2
    assert (total["outside"], total["wrong"]) == (0, 0)


def test_dropping_the_remainder_of_the_linearisation_is_caught(tmp_path, monkeypatch):
    linearise = integration.linearise

    def without_remainder(*arguments):
        found = linearise(*arguments)
        return found._replace(affine=found.affine._replace(noise=0 * found.affine.noise))

    monkeypatch.setattr(integration, "linearise", without_remainder)
    assert any(trial(seed, tmp_path)["outside"] for seed in range(20))


@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_short_series_is_right_only_by_its_remainder(tmp_path, order):
    plant = System(read_problem(write_problem(tmp_path, SPRING), read_network), "real").plant
    point, none = Zonotopes(np.array([[1.0, 0.5, -1.0]]), np.zeros((1, 1, 3))), np.zeros(0)
    linear = integration.enclose(plant, point, 0.1, none, np.ones((1, 2)), 0).plant
    states = integration.advance(point, linear, 0.1, none, order).states
    miss = abs(states.center[0] - (expm(0.1 * SPRING_MATRIX) @ point.center[0])[:2])
    assert (miss > 1e-8).all()
    assert (miss <= extent(states.generators)[0]).all()


def test_a_linear_plant_agrees_with_the_matrix_exponential(tmp_path):
    period = expm(0.5 * SPRING_MATRIX)[:2] @ [[1, 0], [0, 1], [-1, -1]]
    corners = np.array(list(product([0.9, 1], [0, 0.1])))
    lowest = (corners @ np.linalg.matrix_power(period, 4).T)[:, 0].min()
    for shift, verdict in ((-1e-9, Verdict.SAFE), (1e-9, Verdict.UNSAFE)):
        text = SPRING.replace('"x <= 1.1"', f'"x >= {lowest + shift}"\nat = 2')
        path = write_problem(tmp_path, text)
        assert verify_loop(path, options=Options(arithmetic="real"), jobs=1).verdict is verdict


@pytest.mark.parametrize(
    ("requirement", "verdict"),
    [
        ('"x <= 1.0045"', Verdict.UNSAFE),
        ('"x <= 1.0046"', Verdict.SAFE),
        ('"x <= 1.0045"\nduring = [0.11, 2]', Verdict.SAFE),
        ('"x <= 1.0045"\nat = 0.0909', Verdict.UNSAFE),
        ('"not 0.70001 <= x <= 0.70002"', Verdict.UNSAFE),
    ],
)
def test_between_control_instants(tmp_path, requirement, verdict):
    path = write_problem(tmp_path, CART.replace('"x <= 1.1"', requirement))
    result = verify_loop(path, jobs=1)
    assert result.verdict is verdict
    assert verdict is Verdict.SAFE or result.counterexample.time % 0.5


def test_the_proof_alone_misses_no_violation_between_instants(tmp_path):
    text = CART.replace("[0.9, 1]", "1").replace("[0, 0.1]", "0.1").replace("1.1", "1.0045")
    result = verify_loop(write_problem(tmp_path, text), options=Options(falsify=False), jobs=1)
    assert result.verdict is Verdict.UNKNOWN
    assert 0 < result.proved_until < 0.0909


def test_a_disturbance_may_change_within_a_period(tmp_path):
    """Over one turn of this oscillator a constant force cancels, and a switching one adds 4."""
    text = """
    period = 6.283185307
    steps = 1
    controls = {u = 0}
    derivatives = {x = "v", v = "w - x"}
    initial = {x = 0, v = 0}
    disturbances = {w = [-1, 1]}
    require = [{that = "x <= LIMIT", at = 6.283185307}]
    """
    tight = verify_loop(write_problem(tmp_path, text.replace("LIMIT", "3.99")), timeout=1, jobs=1)
    assert tight.verdict is not Verdict.SAFE
    loose = verify_loop(write_problem(tmp_path, text.replace("LIMIT", "4.4")), jobs=1)
    assert loose.verdict is Verdict.SAFE


ONE_STEP = """
steps = 1
controls = {{u = "Y_0"}}
next = {{x = "{plant}"}}
initial = {{x = {initial}}}
require = [{{that = "{that}", at = 1}}]
"""


@pytest.mark.parametrize(
    ("gain", "initial", "that"),
    [(1, 0.1, "x <= 0.1000000001"), (1e30, 1e10, "x <= 1e50")],
    ids=["the input is rounded", "the run overflows"],
)
def test_safe_covers_the_run_in_float32(tmp_path, gain, initial, that):
    path = write_problem(tmp_path, ONE_STEP.format(plant="u", initial=initial, that=that), [gain])
    assert verify_loop(path, jobs=1).verdict is Verdict.UNKNOWN
    assert verify_loop(path, options=Options(arithmetic="real"), jobs=1).verdict is Verdict.SAFE


def test_safe_covers_the_rounding_inside_the_controller(tmp_path):
    path = write_problem(tmp_path, ONE_STEP.format(plant="u", initial=0.25, that="x >= 0.2"))
    write_controller(tmp_path / "net.onnx", [([[1]], [2**24]), ([[1]], [-(2**24)])])
    assert verify_loop(path, jobs=1).verdict is Verdict.UNKNOWN


@pytest.mark.parametrize("plant", ["0*log(x)", "1/x - 1/x", "tanh(sqrt(x))"])
def test_a_plant_that_may_be_undefined_is_not_safe(tmp_path, plant):
    text = ONE_STEP.format(plant=plant, initial=[-1, 1], that="x <= 5")
    assert verify_loop(write_problem(tmp_path, text, [1]), jobs=1).verdict is Verdict.UNKNOWN


@pytest.mark.parametrize(("activation", "exact"), [(TANH, mpmath.tanh), (SIGMOID, mpmath.sigmoid)])
def test_the_bands_hold_the_function(activation, exact):
    random = np.random.default_rng(0)
    lower = random.normal(size=150) * 10.0 ** random.integers(-3, 3, 150)
    upper = lower + 10.0 ** random.uniform(-9, 2, 150)
    with np.errstate(all="ignore"):
        band = band_of(activation, lower, upper)
    with mpmath.workprec(120):
        for low, high, slope, least, most in zip(lower, upper, *band, strict=True):
            gaps = [exact(z) - z * slope for z in map(mpmath.mpf, np.linspace(low, high, 15))]
            assert least <= min(gaps) <= max(gaps) <= most


@pytest.mark.parametrize("absorbs", [False, True])
def test_order_reduction_only_adds_points(absorbs):
    random = np.random.default_rng(0)
    generators = random.normal(size=(20, 40, 3)) @ random.normal(size=(20, 3, 3)) ** 3
    fewer = reduced(generators, 5, extent(generators), absorbs=absorbs)
    directions = random.normal(size=(3, 200))
    assert fewer.shape[1] == 11
    assert (extent(fewer @ directions) >= extent(generators @ directions)).all()
