"""Products of two signals as tangent planes with noise."""

from functools import partial

import numpy as np
import pytest

from starverify.graph.operators.bilinear import Bilinear
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.linearise import linearise_products, matrix_terms
from starverify.graph.passes.merge import fitted_to
from starverify.graph.passes.rounding import add_rounding
from starverify.options import Method, Options
from starverify.verification.dispatch import fallbacks_for, search_for
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.formats.onnx.graphs import Graph
from tests.formats.onnx.modern import built
from tests.small_networks import constraint, problem_of, unsafe_set
from tests.soundness.float_puzzles import MatrixPuzzle
from tests.soundness.float_trials import LINEARISED, float_trials
from tests.soundness.trials import linearised


def transformer(folder, tokens=12, width=16):
    graph = Graph(folder, (tokens, width))

    def dense(tensor):
        return graph.add("MatMul", tensor, graph.weights(width, width) / width)

    scores = graph.add("MatMul", dense("x"), graph.add("Transpose", dense("x")))
    mixed = graph.add("MatMul", graph.add("Softmax", scores), dense("x"))
    hidden = graph.add("Relu", graph.add("Add", dense(mixed), "x"))
    graph.add("MatMul", graph.add("Flatten", hidden, axis=0), graph.weights(tokens * width, 1))
    return graph.read()


def run(network, unsafe, dispatch=search_for, **options):
    options = Options(**options)
    return Verification(
        network, unsafe, Method.AUTO, options=options, timeout=20, dispatch=dispatch
    ).run()


@pytest.mark.parametrize("radius", [0, 1e-4, 0.3])
@pytest.mark.parametrize("name", ["attention", "added mask", "einsum", "quadratic form"])
def test_a_bilinear_operator_stays_within_its_deviation_of_the_tangent(name, radius, tmp_path):
    network, random = built(name, tmp_path).read(), np.random.default_rng(0)
    center = random.normal(size=12).astype(np.float32).astype(float)
    fitted = fitted_to(add_rounding(network.graph), Interval(center - 1, center + 0.5))
    graph = linearise_products(fitted)
    points = center + radius * random.choice([-1, 1], (200, 12))
    assert graph.evaluate(points) == pytest.approx(network.evaluate(points), abs=1e-9)
    values = dict(graph.walk(points, lambda node, inputs: node.operator.evaluate(*inputs)))
    bilinear = [node for node in graph.nodes if isinstance(node.operator, Bilinear)]
    assert bilinear
    for node in bilinear:
        operator, inputs = node.operator, [values[source] for source in node.inputs]
        ranges = [Interval(each.min(axis=0), each.max(axis=0)) for each in inputs]
        found, (lower, upper) = operator.evaluate(*inputs), operator.interval(*ranges)
        assert ((lower <= found) & (found <= upper)).all()
        assert (
            abs(found - operator.tangent.evaluate(*inputs)) <= operator.deviation_on(*ranges)
        ).all()
        # A central difference is exact for a function of degree two.
        moves = [random.normal(size=each.shape) for each in inputs]
        ahead, behind = (operator.evaluate(*map(f, inputs, moves)) for f in (np.add, np.subtract))
        gradients = operator.gradients(upstream := random.normal(size=found.shape), *inputs)
        slope = sum(map(np.vdot, gradients, moves))
        assert slope == pytest.approx(np.vdot(upstream, ahead - behind) / 2)


@pytest.mark.parametrize("arithmetic", ["float", "real"])
def test_the_remainder_of_a_matrix_product_counts_in_full(arithmetic, tmp_path):
    """Around zero the tangent plane is flat, and only the remainder reaches -3."""
    graph = Graph(tmp_path, (2, 3))
    graph.add("MatMul", "x", graph.add("Transpose", "x"))
    network = graph.read()
    for limit, expected in ((-3.001, Verdict.SAFE), (-2.999, Verdict.UNSAFE)):
        unsafe = unsafe_set(network, [constraint([0, 1, 0, 0], limit)])
        assert run(network, unsafe, linearised, arithmetic=arithmetic).verdict is expected


def test_squares_take_over_where_the_remainder_is_too_large(tmp_path):
    graph = Graph(tmp_path, (2, 2))
    graph.add("MatMul", "x", graph.add("Transpose", "x"))
    network = graph.read()
    # The tangent plane and its remainder reach -4, and the product only 0.
    unsafe = unsafe_set(network, [constraint([0, 1, 0, 0], -1)], lower=0, upper=2)
    assert run(network, unsafe, linearised, falsify=False).verdict is Verdict.SAFE


def test_a_product_that_overflows_in_a_run_is_never_safe(tmp_path):
    graph = Graph(tmp_path, (2, 2))
    large = graph.add("Mul", "x", 1e20)
    graph.add("Relu", graph.add("MatMul", large, graph.add("Abs", large)))
    network = graph.read()
    unsafe = unsafe_set(network, [constraint([1, 0, 0, 0], -1)])
    assert run(network, unsafe, linearised, falsify=False).verdict is Verdict.UNKNOWN


def test_auto_linearises_only_large_matrix_products(tmp_path):
    for tokens, terms in ((12, 4608), (8, 2048)):
        problem = problem_of(transformer(tmp_path, tokens), [constraint([1])])
        assert matrix_terms(problem.with_products) == terms
        search = search_for(problem, Method.AUTO, Options(), whole_set=False)
        assert search.problem.is_linearised == (tokens == 12)
        assert all(each.problem is problem for each in fallbacks_for(search, problem, Options()))


def test_a_normalisation_before_a_dense_layer_is_no_matrix_product(tmp_path):
    graph = Graph(tmp_path, (4, 6))
    normalised = graph.add("LayerNormalization", "x", np.ones(6, np.float32))
    graph.add("MatMul", normalised, graph.weights(6, 2))
    problem = problem_of(graph.read(), [constraint([1] * 8)])
    assert matrix_terms(problem.with_products) == 0
    assert not problem.linearised().is_linearised


def test_no_safe_is_reached_by_any_run_of_a_matrix_product(tmp_path):
    """In these puzzles the product has several terms."""
    sample = list(float_trials((26, 31), tmp_path, LINEARISED, MatrixPuzzle))
    assert [each for each in sample if each.is_wrong] == []
    assert any(each.result.verdict is Verdict.SAFE for each in sample)


def test_attention_is_decided_on_both_sides_of_its_least_output(tmp_path):
    network, radius = transformer(tmp_path), 0.02
    center = np.random.default_rng(1).normal(size=network.input_size)
    slopes = network.evaluate(center + radius * np.eye(len(center)))
    slopes -= network.evaluate(center - radius * np.eye(len(center)))
    least = network.evaluate(center - radius * np.sign(slopes[:, 0]))[0]
    spread = network.evaluate(center)[0] - least
    below = partial(unsafe_set, network, lower=center - radius, upper=center + radius)
    for share, expected in ((-0.02, Verdict.SAFE), (0.001, Verdict.UNSAFE)):
        assert run(network, below([constraint([1], least + share * spread)])).verdict is expected
