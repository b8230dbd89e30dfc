import numpy as np
import pytest

import starverify
from starverify.options import Method, Options
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.formats.onnx.graphs import Graph
from tests.formats.onnx.modern import GRAPHS, built, recurrent
from tests.small_networks import constraint, unsafe_set
from tests.soundness.modern_trials import SETTINGS, question, verdict


@pytest.mark.parametrize(("seed", "name"), list(enumerate(GRAPHS)))
def test_a_value_that_is_reached_is_never_safe_and_one_far_off_is(seed, name, tmp_path):
    network = built(name, tmp_path, inputs=2).read()
    arithmetic, setting = ("float", "real")[seed % 2], list(SETTINGS)[seed % len(SETTINGS)]
    reached = question(network, seed, arithmetic)
    far_off = question(network, seed, arithmetic, gap=5, widest=-2)
    assert verdict(network, reached, setting, arithmetic, timeout=0.2) is not Verdict.SAFE
    assert verdict(network, far_off, setting, arithmetic) is Verdict.SAFE


HIDDEN = {
    "by a sigmoid": lambda g, y: g.add("Sigmoid", y),
    "by a clip": lambda g, y: g.add("Clip", y, 0.0, 1.0),
    "by a zero": lambda g, y: g.add("Add", g.add("Relu", "x"), g.add("Mul", y, 0.0)),
    "by a power of zero": lambda g, y: g.add("Pow", y, 0.0),
    "by a lone choice": lambda g, y: g.add("ArgMax", y),
    "by a fixed factor": lambda g, y: g.add("Mul", g.add("Clip", y, 1.0, 1.0), "x"),
}


@pytest.mark.parametrize("arithmetic", ["float", "real"])
@pytest.mark.parametrize("hidden", HIDDEN)
@pytest.mark.parametrize("operator", ["Log", "Sqrt", "Reciprocal"])
def test_leaving_a_domain_is_never_safe_however_it_is_hidden(
    operator, hidden, arithmetic, tmp_path
):
    graph = Graph(tmp_path, (1,))
    HIDDEN[hidden](graph, graph.add(operator, "x", name="risky"))
    network = graph.read()
    outside, inside = (
        unsafe_set(network, [constraint([1], -5)], lower=np.array([start]), upper=np.ones(1))
        for start in (-0.001, 0.001)
    )
    for setting in SETTINGS:
        assert verdict(network, outside, setting, arithmetic) is Verdict.UNKNOWN, setting
        assert verdict(network, inside, setting, arithmetic) is Verdict.SAFE
    result = starverify.verify(network, outside, options=Options(arithmetic=arithmetic), jobs=1)
    assert result.warnings[0].startswith(f"node 'risky' ({operator}): its argument may leave")


# Each has the least input for which it is never negative, or None.
ARGUMENTS = {
    "input": (lambda g: "x", 0),
    "weighted sum": (lambda g: g.add("MatMul", "x", [[0.3], [0.6]]), 0),
    "product": (lambda g: g.add("Mul", "x", g.add("Relu", g.add("Sub", 0.9, "x"))), 0),
    "minimum": (lambda g: g.add("Min", "x", 0.5), 0),
    "relu": (lambda g: g.add("Relu", "x"), -1),
    "clip": (lambda g: g.add("Clip", "x", 0.0, 1.0), -1),
    "difference": (lambda g: g.add("MatMul", "x", [[1.0], [-1e-9]]), None),
    "shift": (lambda g: g.add("Add", "x", -1e-9), None),
    "negative minimum": (lambda g: g.add("Min", "x", -1e-9), None),
}


@pytest.mark.parametrize("argument", ARGUMENTS)
@pytest.mark.parametrize("exponent", [0.3, 0.5, 1.5])
def test_a_root_may_reach_zero_but_not_pass_it(exponent, argument, tmp_path):
    graph, (build, least) = Graph(tmp_path, (2,)), ARGUMENTS[argument]
    graph.add("Pow", build(graph), exponent)
    network = graph.read()
    for lower in (0, -1e-9):
        unsafe = unsafe_set(network, [constraint([-1], -2)], lower=lower)
        is_defined = least is not None and lower >= least
        for setting in ("auto", "zonotope"):
            assert (verdict(network, unsafe, setting) is Verdict.SAFE) == is_defined


def test_bounds_that_leave_a_domain_are_split_until_they_do_not(tmp_path):
    graph = Graph(tmp_path, (1,))
    wave = graph.add("Sub", graph.add("Sin", "x"), graph.add("Sin", graph.add("Add", "x", 0.1)))
    graph.add("Log", graph.add("Add", wave, 0.2))
    network = graph.read()
    unsafe = unsafe_set(
        network, [constraint([1], -3)], lower=np.array([-9.0]), upper=np.array([9.0])
    )
    assert [verdict(network, unsafe, each) for each in ("zonotope", "auto")] == ["UNKNOWN", "SAFE"]


@pytest.mark.parametrize("operator", ["Exp", "Mul"])
def test_an_overflow_in_a_run_is_never_safe(operator, tmp_path):
    graph = Graph(tmp_path, (2,))
    large = graph.add("Mul", "x", 1e20 if operator == "Mul" else 100.0)
    graph.add("Relu", graph.add(operator, large, *[graph.add("Abs", large)] * (operator == "Mul")))
    network = graph.read()
    assert (
        verdict(network, unsafe_set(network, [constraint([1, 0], -1)]), "auto") is Verdict.UNKNOWN
    )


def test_the_exact_method_takes_a_relu_rnn(tmp_path):
    graph = Graph(tmp_path, (2,))
    x = graph.add("Reshape", graph.add("MatMul", "x", graph.weights(2, 12)), [2, 2, 3])
    recurrent(graph, x, "RNN", activations=["Relu"], output=1)
    network = graph.read()
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 101)] * 2), axis=-1).reshape(-1, 2)
    most = network.evaluate(grid).sum(axis=1).max()
    for gap, expected in ((0.05, Verdict.SAFE), (-0.01, Verdict.UNSAFE)):
        unsafe = unsafe_set(network, [constraint([-1] * 4, -most - gap)])
        assert Verification(network, unsafe, Method.EXACT).run().verdict is expected


@pytest.mark.parametrize("arithmetic", ["float", "real"])
@pytest.mark.parametrize(("last", "reached"), [(0, [0, 1]), (1, [2, 3])])
def test_argmax_as_the_output_keeps_its_rule_for_ties(last, reached, arithmetic, tmp_path):
    graph = Graph(tmp_path, (2,))
    scores = graph.add("Concat", "x", "x", [-2.0], axis=0)
    graph.add("ArgMax", scores, select_last_index=last)
    network = graph.read()
    for place in range(5):
        unsafe = unsafe_set(network, [constraint([1], place), constraint([-1], -place)])
        found = starverify.verify(network, unsafe, options=Options(arithmetic=arithmetic), jobs=1)
        assert found.verdict == ("UNSAFE" if place in reached else "SAFE")


@pytest.mark.parametrize("method", ["approx", "zonotope", "abstract-domain"])
def test_a_reachable_set_holds_a_normalisation_and_is_refused_across_a_pole(method, tmp_path):
    network = built("layer norm", tmp_path, inputs=2).read()
    box = starverify.Box([-0.01] * 2, [0.01] * 2)
    found = starverify.reach(network, box, method=method, jobs=1)
    outputs = network.evaluate(np.random.default_rng(0).uniform(-0.01, 0.01, (200, 2)))
    assert ((found.ranges.lower <= outputs) & (outputs <= found.ranges.upper)).all()
    graph = Graph(tmp_path, (2,))
    graph.add("Reciprocal", "x")
    with pytest.raises(starverify.InputError, match="no bounded set"):
        starverify.reach(graph.read(), box, method=method, jobs=1)
