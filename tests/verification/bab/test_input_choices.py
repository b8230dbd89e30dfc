"""Networks that encode a formula, whose answer is found by trying every assignment."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from starverify.options import Method, Options
from starverify.verification.bab.input_choices import InputChoices
from starverify.verification.bab.tree import BranchAndBound
from starverify.verification.dispatch import search_for
from starverify.verification.presolved import presolve
from starverify.verification.single import Verification
from tests.formats.onnx.graphs import Graph
from tests.small_networks import constraint, unsafe_set

SIZE = 9


def formula(seed, folder):
    """Y_0 is how far the clauses fall short, and Y_1 how far the inputs are from 0 or 1."""
    random = np.random.default_rng(seed)
    literals = np.zeros((45, SIZE))
    for row in literals:
        row[random.choice(SIZE, 3, replace=False)] = random.choice([-1, 1], 3)
    needed = 1 - (literals < 0).sum(axis=1)
    weights = np.vstack([-literals, np.eye(SIZE), 2 * np.eye(SIZE)])
    bias = np.concatenate([needed, np.zeros(SIZE), -np.ones(SIZE)])
    outputs = np.repeat([[1.0, 0], [0, 1], [0, -1]], [len(literals), SIZE, SIZE], axis=0)
    graph = Graph(folder, (1, SIZE))
    graph.add("MatMul", graph.add("Relu", graph.add("Gemm", "x", weights.T, bias)), outputs)
    assignments = np.array(list(product([0, 1], repeat=SIZE)))
    return graph.read(), (assignments @ literals.T >= needed).all(axis=1).any()


def question(network, spare=0):
    return unsafe_set(network, [constraint([1], spare), constraint([0, 1], spare)], lower=0)


def search_of(network, unsafe, arithmetic="float"):
    problem, _ = presolve(network, unsafe.cases[0], arithmetic)
    return search_for(problem, Method.AUTO, Options(), whole_set=False)


@pytest.mark.parametrize("arithmetic", ["float", "real"])
def test_the_verdict_is_that_of_the_formula(tmp_path, arithmetic):
    truths = set()
    for seed in range(10):
        network, is_satisfiable = formula(seed, tmp_path)
        unsafe, options = question(network), Options(arithmetic=arithmetic)
        assert isinstance(search_of(network, unsafe, arithmetic), InputChoices)
        result = Verification(network, unsafe, Method.AUTO, options=options).run()
        assert (result.verdict, result.lps) == ("UNSAFE" if is_satisfiable else "SAFE", 0)
        truths.add(is_satisfiable)
    assert truths == {False, True}


def test_a_point_inside_a_part_is_not_lost(tmp_path):
    """The only unsafe inputs are near 0.1, so the two ends alone would prove it safe."""
    graph = Graph(tmp_path, (1, 2))
    weights = np.array([[1.0, 2, 0, 0, -10], [0, 0, 1, 2, -10]])
    hidden = graph.add("Relu", graph.add("Gemm", "x", weights, [0.0, -1, 0, -1, 1]))
    graph.add("MatMul", hidden, np.array([[0.0, 1], [0, -1], [0, 1], [0, -1], [1, 0]]))
    network, spare = graph.read(), Fraction(11, 100)
    conditions = [constraint([1], 0), constraint([0, 1], spare)]
    unsafe = unsafe_set(network, conditions, lower=0, cuts=[constraint(inputs=[1, 1], bound=0.5)])
    assert isinstance(search_of(network, unsafe), InputChoices)
    assert Verification(network, unsafe, Method.AUTO).run().verdict == "UNSAFE"


def test_a_margin_with_room_to_spare_gets_the_usual_search(tmp_path):
    network, _ = formula(0, tmp_path)
    assert isinstance(search_of(network, question(network, 0.3)), BranchAndBound)
