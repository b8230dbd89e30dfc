"""Ranges, differences and probabilities whose true values are known."""

from math import erf, pi, sqrt
from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper

import starverify
from starverify import Box, InputError, Network, Options, Reason, Verdict, make_property
from tests.formats.onnx.graphs import Graph

SQUARE = Box([-1, -1], [1, 1])
REAL = Options(arithmetic="real")
DISTANCE = Network.from_arrays([[[1, -1], [-1, 1]], [[1, 1]]], [[0, 0], [0]])


def random_network(activation, change=0.0):
    rng = np.random.default_rng(1)
    arrays = [rng.normal(size=each) for each in [(8, 2), (8, 8), (2, 8), 8, 8, 2]]
    arrays = [each * (1 + change * rng.normal(size=each.shape)) for each in arrays]
    return Network.from_arrays(arrays[:3], arrays[3:], activation)


def adding(*constants, kind=np.float32):
    """A file that adds these to its one input, one after another."""
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    steps = range(len(constants))
    graph = helper.make_graph(
        [helper.make_node("Add", [f"v{k}", f"c{k}"], [f"v{k + 1}"]) for k in steps],
        "sums",
        *([helper.make_tensor_value_info(f"v{k}", element_type, [1])] for k in (0, len(steps))),
        [numpy_helper.from_array(np.array([constants[k]], kind), f"c{k}") for k in steps],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 201)] * 2), axis=-1).reshape(-1, 2)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_ranges_are_within_the_tolerance_of_attained_values(activation):
    network = random_network(activation)
    found = starverify.reach(network, SQUARE, method="auto", tolerance=0.01, jobs=1)
    outputs, ranges = network.evaluate(GRID), found.ranges
    assert found.reason is None
    assert ((ranges.lower <= outputs) & (outputs <= ranges.upper)).all()
    assert abs(found.attained - [ranges.lower, ranges.upper]).max() <= 0.01
    assert (network.evaluate(found.lowest_at).diagonal() <= found.attained[0]).all()
    assert (network.evaluate(found.highest_at).diagonal() >= found.attained[1]).all()


def test_the_factors_of_a_steep_product_are_balanced(tmp_path):
    """At the corners `1 / (0.05 + x^2 + y^2)` is the same, so they give it no scale."""
    graph = Graph(tmp_path, [1, 2])
    norm = graph.add("ReduceSum", graph.add("Mul", "x", "x"))
    graph.add("Div", "x", graph.add("Add", norm, np.float32(0.05)))
    found = starverify.reach(graph.read(), SQUARE, method="auto", jobs=1)
    assert found.ranges.upper == pytest.approx(sqrt(5) + 0.025, abs=0.025)
    assert found.effort.stars < 500


@pytest.mark.parametrize("ends", [(0.001, 0.001), (-pi, pi)])
def test_a_factor_that_is_the_same_at_the_corners_loses_no_precision(ends):
    """The pendulum's force is multiplied by the cosine of its first input."""
    network = Path(__file__).parents[1] / "data/modern/pendulum.onnx"
    box = Box(*np.c_[ends, (0, 0)])
    assert starverify.compare(network, network, box, within=0.01, jobs=1).verdict is Verdict.SAFE


def test_a_tolerance_below_the_rounding_of_a_run_ends_with_that_reason():
    # The sum is rounded to a multiple of 1/16, so the runs give 0 and 0.125.
    network, box = adding(1e6, -1e6), Box([0.01], [0.1])
    runs = starverify.reach(network, box, method="auto", jobs=1)
    real = starverify.reach(network, box, method="auto", options=REAL, jobs=1)
    assert (runs.reason, real.reason) == (Reason.ROUNDING, None)
    assert runs.ranges.lower[0] <= 0 < 0.125 <= runs.ranges.upper[0]
    assert real.ranges.upper[0] == pytest.approx(0.1)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_close_copy_needs_few_boxes(activation):
    one, other = random_network(activation), random_network(activation, 1e-6)
    found = starverify.compare(one, other, SQUARE, tolerance="50%", jobs=1)
    assert abs(one.evaluate(GRID) - other.evaluate(GRID)).max() <= found.upper <= 1.5 * found.lower
    assert abs(one.evaluate(found.input) - other.evaluate(found.input))[found.output] >= found.lower
    assert found.effort.stars < 3000


@pytest.mark.parametrize(("within", "verdict"), [(3.01, Verdict.SAFE), (2.99, Verdict.UNSAFE)])
def test_networks_of_different_shapes_get_a_verdict(within, verdict):
    first_input = Network.from_arrays([[[1, 0]]], [[0]])
    assert starverify.compare(DISTANCE, first_input, SQUARE, within=within).verdict is verdict


@pytest.mark.parametrize("other", [adding(1e6, -1e6), adding(0.0, kind=np.float16)])
def test_a_copy_that_only_rounds_differently_is_the_same_only_over_the_reals(other):
    given = adding(0.0), other, Box([0.7], [0.7])
    runs = starverify.compare(*given, within=1e-5)
    assert (runs.verdict, runs.upper >= runs.lower) == (Verdict.UNSAFE, True)
    assert starverify.compare(*given, within=1e-5, options=REAL).verdict is Verdict.SAFE


@pytest.mark.parametrize(
    ("lowest", "argmin", "verdict"),
    [(0.2, False, Verdict.SAFE), (0, False, Verdict.UNSAFE), (0.2, True, Verdict.UNSAFE)],
)
def test_same_class(lowest, argmin, verdict):
    one = Network.from_arrays([[[1], [0], [0]]], [[0, 0, -1]])
    other = Network.from_arrays([[[1], [0], [0]]], [[-0.1, -1, 0]])
    assert starverify.same_class(one, other, Box([lowest], [1]), argmin=argmin).verdict is verdict


def test_monotonic_allows_its_margin_and_no_more():
    box = Box([-0.25, 0], [1, 0])
    assert starverify.monotonic(DISTANCE, box, input=0, margin=0.26).verdict is Verdict.SAFE
    found = starverify.monotonic(DISTANCE, box, input=0, margin=0.24).counterexample
    assert found.input[0] < found.input[2]
    assert found.output[0] - found.output[1] > 0.24
    falling = starverify.monotonic(DISTANCE, box, input=0, margin=0.26, decreasing=True)
    assert falling.verdict is Verdict.UNSAFE


def below(z):
    return (1 + erf(z / sqrt(2))) / 2


@pytest.mark.parametrize(
    ("conditions", "distribution", "truth"),
    [
        ({"unsafe": "Y_0 >= 1"}, {}, 1 / 4),
        ({"unsafe": "Y_0 >= 1 or Y_0 <= 0.5"}, {}, 11 / 16),
        ({"unsafe": "Y_0 >= 1 and Y_0 <= 1.5"}, {}, 3 / 16),
        ({"unsafe": "Y_0 >= 1", "assume": "X_0 + X_1 >= 1"}, {}, 0),
        ({"unsafe": "Y_0 >= 1", "assume": "X_0 - X_1 >= 0.5"}, {}, 4 / 9),
        ({"unsafe": "Y_0 >= 0.25"}, {"normal": 8}, 2 * below(-sqrt(2))),
        (
            {"unsafe": "X_0 + 1e-9 * Y_0 >= 0.3"},
            {"mean": [1, 0], "deviation": 0.5},
            (0.5 - below(-1.4)) / (0.5 - below(-4)),
        ),
    ],
)
def test_probabilities_enclose_the_truth(conditions, distribution, truth):
    unsafe = make_property([-1, -1], [1, 1], outputs=1, **conditions)
    found = starverify.probability(DISTANCE, unsafe, **distribution, precision=0.002, jobs=1)
    assert found.lower <= truth <= found.upper <= found.lower + 0.002


def test_a_probability_covers_the_runs():
    # The runs give 0.125 from 0.09375 on.
    given = adding(1e6, -1e6), make_property([0], [1], unsafe="Y_0 >= 0.12", outputs=1)
    assert starverify.probability(*given, precision=0.5, jobs=1).upper >= 1 - 0.09375
    assert starverify.probability(*given, options=REAL, jobs=1).upper == pytest.approx(0.88)


def test_a_tie_with_a_volume_ends_the_search():
    network = Network.from_arrays([[[1]]], [[0]], output_activation="relu")
    found = starverify.probability(network, make_property([-1], [1], unsafe="Y_0 <= 0", outputs=1))
    assert found.reason is Reason.ROUNDING
    assert found.lower <= 0.5 <= found.upper < 0.6


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_search_that_is_stopped_has_sound_bounds(jobs):
    def interrupt(progress):
        if progress.stars > 2000:
            raise KeyboardInterrupt

    network = random_network("tanh")
    given = network, make_property([-1, -1], [1, 1], unsafe="Y_0 >= Y_1", outputs=2)
    with pytest.raises(KeyboardInterrupt) as stopped:
        starverify.probability(*given, precision=0, jobs=jobs, on_progress=interrupt)
    [found], outputs = stopped.value.args, network.evaluate(GRID)
    assert found.reason is Reason.INTERRUPTED
    assert found.lower - 0.01 < (outputs[:, 0] >= outputs[:, 1]).mean() < found.upper + 0.01
    assert found.upper - found.lower < 0.05
    late = starverify.probability(*given, precision=0, jobs=jobs, timeout=0.05)
    assert late.reason is Reason.TIMEOUT
    assert max(late.lower, found.lower) <= min(late.upper, found.upper)


LARGE = make_property([-1, -1], [1, 1], unsafe="Y_0 >= 1", outputs=1)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: starverify.reach(DISTANCE, SQUARE, tolerance=0.1), "needs the method auto"),
        (lambda: starverify.compare(DISTANCE, DISTANCE, SQUARE, tolerance="0%"), "above zero"),
        (lambda: starverify.compare(DISTANCE, random_network("relu"), SQUARE), "2 and 1, but"),
        (lambda: starverify.same_class(DISTANCE, DISTANCE, SQUARE), "2 to 100 outputs"),
        (lambda: starverify.monotonic(DISTANCE, SQUARE, input=2), "no input 2"),
        (lambda: starverify.probability(DISTANCE, LARGE, at_most=5), "from 0 to 1"),
        (lambda: starverify.probability(DISTANCE, LARGE, mean=0), "needs normal or deviation"),
        (lambda: starverify.probability(DISTANCE, LARGE, deviation=[1, 0]), "for X_1 is 0"),
        (lambda: starverify.probability(DISTANCE, LARGE, deviation=[1] * 3), "has 3 values"),
        (lambda: starverify.probability(DISTANCE, LARGE, normal=3, mean=99), "no probability"),
    ],
)
def test_bad_arguments_are_named(ask, message):
    with pytest.raises(InputError, match=message):
        ask()
