from fractions import Fraction
from math import inf

import numpy as np
import pytest

from starverify.graph.network import Network
from starverify.graph.operators.smooth import (
    EXP_BELOW_ZERO,
    SIGMOID,
    SOFTPLUS,
    TANH,
    SmoothActivation,
)
from starverify.options import Method
from starverify.verification.presolve.final_activations import without_final_activations
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.formats.onnx.graphs import Graph
from tests.small_networks import constraint, layers_of, unsafe_set

POINTS = np.random.default_rng(0).uniform(-1, 1, (400, 2))


@pytest.fixture
def ending_in(tmp_path):
    def read(operator, width, *, scale=None, dtype=np.float32):
        graph = Graph(tmp_path, (1, 2), dtype=dtype)
        hidden = graph.add("Relu", graph.add("Gemm", "x", graph.weights(2, 6), graph.weights(6)))
        weights = graph.weights(6, width) / 3
        last = graph.add(operator, graph.add("Gemm", hidden, weights, graph.weights(width) / 3))
        if scale:
            graph.add("Add", graph.add("Mul", last, scale), 0.75)
        return graph.check()

    return read


def restated(network, *alternatives):
    graph, case = without_final_activations(
        network.graph, unsafe_set(network, *alternatives).cases[0]
    )
    return Network(graph), case


def has_curves(network):
    return any(isinstance(layer.activation, SmoothActivation) for layer in layers_of(network))


def unsafe_points(network, alternatives):
    return [
        any(all(each.holds(point, output, output) for each in part) for part in alternatives)
        for point, output in zip(POINTS, network.evaluate(POINTS), strict=True)
    ]


def assert_restated_alike(network, alternative, *, curves_stay):
    shorter, case = restated(network, alternative)
    expected = unsafe_points(network, [alternative])
    assert unsafe_points(shorter, case.alternatives) == expected
    assert 0 < sum(expected) < len(POINTS)
    assert has_curves(shorter) == curves_stay


def through_the_mean(network, factors, inputs=(0, 0)):
    sums = network.evaluate(POINTS)[:, : len(factors)] @ factors + POINTS @ inputs
    return constraint(factors, sums.mean(), inputs)


@pytest.mark.parametrize(
    ("curve", "value", "preimage"),
    [(SIGMOID, 0, -inf), (SIGMOID, 1, inf), (TANH, -1, -inf), (TANH, 0, 0), (TANH, 2, inf),
     (SOFTPLUS, 0, -inf), (EXP_BELOW_ZERO, -1, -inf), (EXP_BELOW_ZERO, 1, 0),
     (EXP_BELOW_ZERO, 3, 2)],
)  # fmt: skip
def test_preimages_that_are_exact(curve, value, preimage):
    assert [curve.preimage(Fraction(value), side) for side in (-1, 1)] == [preimage] * 2


@pytest.mark.parametrize("operator", ["Sigmoid", "Tanh", "Softplus", "Softmax", "LogSoftmax"])
@pytest.mark.parametrize("factor", [3, -0.5])
@pytest.mark.parametrize("scale", [None, -2.5])
def test_a_threshold_passes_through(ending_in, operator, factor, scale):
    network = ending_in(operator, 2, scale=scale)
    threshold = through_the_mean(network, [0, factor])
    assert_restated_alike(network, [threshold, constraint(inputs=[1, 1])], curves_stay=False)


@pytest.mark.parametrize("operator", ["Sigmoid", "Tanh", "Softmax", "LogSoftmax"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_comparison_passes_through(ending_in, operator, dtype):
    network = ending_in(operator, 7, dtype=dtype)
    outputs = network.evaluate(POINTS)
    is_less = (outputs[:, :, None] < outputs[:, None, :]).mean(axis=0)
    left, right = np.unravel_index(np.abs(is_less - 0.5).argmin(), is_less.shape)
    comparison = constraint(2 * (np.eye(7)[left] - np.eye(7)[right]))
    assert_restated_alike(network, [comparison], curves_stay=False)


@pytest.mark.parametrize(
    ("operator", "factors", "inputs", "curves_stay"),
    [
        ("LogSoftmax", [2, -1, -1], [1, 0], False),
        ("LogSoftmax", [1], [0, 0], True),
        ("Softmax", [1], [0, 0], True),
        ("Softmax", [1, -1], [0, 0], True),
        ("Sigmoid", [1, -1], [0, 0], True),
        ("Sigmoid", [1], [0.1, 0], True),
        ("Tanh", [1, 1], [0, 0], True),
    ],
)
def test_other_conditions_keep_their_meaning(ending_in, operator, factors, inputs, curves_stay):
    network = ending_in(operator, 3)
    condition = through_the_mean(network, factors, inputs)
    assert_restated_alike(network, [condition], curves_stay=curves_stay)


def test_outputs_of_two_distributions_are_not_compared_by_their_scores(tmp_path):
    graph = Graph(tmp_path, (2, 3))
    graph.add("Softmax", "x")
    assert has_curves(restated(graph.read(), [constraint([1, 0, 0, -1])])[0])


def test_both_probabilities_of_a_binary_classifier_pass_through(tmp_path):
    graph = Graph(tmp_path, (1, 2))
    positive = graph.add("Sigmoid", graph.add("MatMul", "x", graph.weights(2, 1)))
    graph.add("Concat", graph.add("Sub", 1.0, positive), positive, axis=1)
    assert_restated_alike(graph.check(), [constraint([1, -1])], curves_stay=False)


@pytest.mark.parametrize(
    ("factor", "bound", "verdict"),
    [(-1, -1, "SAFE"), (1, 0, "SAFE"), (1, 1, "UNSAFE"), (-1, 5, "UNSAFE")],
)
def test_thresholds_outside_the_range(ending_in, factor, bound, verdict):
    network = ending_in("Sigmoid", 1)
    unsafe = unsafe_set(network, [constraint([factor], bound)])
    assert Verification(network, unsafe, Method.EXACT).run().verdict == verdict


def test_a_counterexample_has_the_probabilities_of_the_file(ending_in):
    network = ending_in("Softmax", 2)
    highest = network.evaluate(POINTS)[:, 0].max()
    reached, missed = (
        Verification(network, unsafe_set(network, [constraint([-1], -least)]), Method.EXACT).run()
        for least in (highest, (highest + 1) / 2)
    )
    assert missed.verdict is Verdict.SAFE
    assert highest <= reached.counterexample.output[0] < 1
    assert sum(reached.counterexample.output) == pytest.approx(1)
