"""Equalities between inputs: merged for the search, and met again by the counterexample."""

from fractions import Fraction

import numpy as np
import pytest

from starverify.formats.queries import QueryReader
from starverify.methods.problem import Problem
from starverify.options import Method
from starverify.verification.presolve.equal_inputs import EqualInputs, merge_equal_inputs
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.queries import EQUAL, ONE, SAME_INPUT, write_query


@pytest.fixture
def read(edge, tmp_path):
    return lambda *query: QueryReader().read(
        edge / "pair.onnx", write_query(tmp_path, *query), allow_vacuous=True
    )


@pytest.fixture
def counterexample(read):
    def counterexample(*query):
        result = Verification(*read(*query), Method.EXACT).run()
        assert result.verdict is Verdict.UNSAFE
        return [Fraction(str(value)) for value in result.counterexample.input]

    return counterexample


def test_tied_inputs_share_one_variable_and_all_their_bounds(read):
    more = "(< 0 U[0,0])", "(<= (+ U[0,0] U[0,1]) 1)", "(<= V[0,0] (+ X[0,1] U[0,1]))"
    network, unsafe = read(EQUAL, SAME_INPUT, *more)
    merged, case = merge_equal_inputs(network.graph, *unsafe.cases)

    region, [[condition]] = case.region, case.alternatives
    assert (region.lower, region.upper, region.open_below) == ((0, -1, 0, 0), (1, 1, 0, 0), {0})
    assert [each.inputs for each in region.constraints] == [((0, 1), (1, 1))]
    assert (condition.inputs, condition.outputs) == (((1, -2),), ((3, 1),))
    assert Problem.from_case(merged, case).inputs.zonotope.variables == 2
    expected = network.evaluate(np.array([0.5, 0.25, 0.5, 0.25]))
    assert merged.evaluate(np.array([0.5, 0.25, 0, 0])).tolist() == expected.tolist()


def test_ties_are_transitive_and_need_both_directions(read):
    ties = "(== U[0,1] U[0,0])", "(<= (* 2 U[0,0]) (* 2 X[0,1]))", "(<= X[0,1] U[0,0])"
    [case] = read(EQUAL, *ties, "(<= X[0,0] X[0,1] (+ X[0,0] 1))")[1].cases
    assert EqualInputs(case.region).originals == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "clash", ["(< X[0,0] U[0,0])", "(and (<= -1 U[0,0] 0) (> X[0,0] 0))", "(<= 2 U[0,0] 3)"]
)
def test_ties_that_cannot_hold_leave_an_empty_region(read, clash):
    network, unsafe = read(EQUAL, SAME_INPUT, clash)
    assert Problem.from_case(*merge_equal_inputs(network.graph, *unsafe.cases)).is_empty()


def test_a_counterexample_meets_its_ties(counterexample):
    x0, x1, u0, u1 = counterexample(EQUAL, SAME_INPUT, "(== U[0,1] 0.1)", "(< 0.3 V[0,1] 0.31)")
    assert (x0, x1) == (u0, u1)
    assert x1 == Fraction(1, 10)


@pytest.mark.parametrize(
    ("a", "b", "total"), [(1, 1, 1), (3, 1, 1), (1, -3, 0), (0.5, 0.25, 0.125)]
)
def test_a_counterexample_meets_an_equality_exactly(counterexample, a, b, total):
    equality = f"(== (+ (* {a} X[0,0]) (* {b} X[0,1])) {total})"
    x0, x1 = counterexample(ONE, equality, "(< 0.1 Y[0,0] 0.1001)")
    assert Fraction(a) * x0 + Fraction(b) * x1 == total


def test_equalities_are_solved_together(counterexample):
    system = "(== (+ X[0,0] X[0,1]) U[0,0])", "(== (- X[0,0] U[0,0]) (* 2 U[0,1]))"
    x0, x1, u0, u1 = counterexample(EQUAL, *system, "(< 0.1 Y[0,0] 0.11)", "(< 0.3 V[0,0] 0.31)")
    assert (x0 + x1, x0 - u0) == (u0, 2 * u1)


def test_an_equality_that_no_float_meets_is_met_by_the_printed_digits(counterexample):
    x0, x1 = counterexample(ONE, "(== X[0,1] (+ X[0,0] 0.1))", "(< 0.3 Y[0,0] 0.31)")
    assert x1 - x0 == Fraction(1, 10)
