from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from starverify.kernel.lp import LinearProgram, Outcome
from tests.small_networks import seeds

INFEASIBLE = 2


def generic(rng, rows, columns):
    matrix = rng.normal(size=(rows, columns))
    return matrix, matrix @ rng.uniform(-1, 1, columns) + rng.exponential(size=rows)


def often_empty(rng, rows, columns):
    return rng.normal(size=(rows, columns)), rng.normal(size=rows) - 0.5


def one_vertex_for_all_rows(rng, rows, columns):
    matrix = rng.integers(-2, 3, size=(rows, columns)).astype(float)
    return matrix, matrix @ rng.integers(-1, 2, size=columns)


def repeated_rows(rng, rows, columns):
    matrix, bound = generic(rng, rows, columns)
    return np.vstack([matrix, 2 * matrix, 0 * matrix]), np.r_[bound, 2 * bound, 0 * bound]


def flat(rng, rows, columns):
    matrix, bound = one_vertex_for_all_rows(rng, rows, columns)
    return np.vstack([matrix, -matrix[:2]]), np.r_[bound, -bound[:2]]


@pytest.mark.parametrize(
    "family", [generic, often_empty, one_vertex_for_all_rows, repeated_rows, flat]
)
@settings(max_examples=120)
@given(seeds, st.integers(1, 45), st.integers(1, 40), st.booleans())
def test_the_simplex_agrees_with_highs(family, seed, rows, columns, has_ties):
    rng = np.random.default_rng(seed)
    matrix, bound = family(rng, rows, columns)
    objective = rng.normal(size=columns)
    objective = objective.round() if has_ties else objective
    program = LinearProgram(matrix, bound, -np.ones(columns), np.ones(columns))

    ours, highs = program.minimize(objective), linprog(objective, matrix, bound, bounds=(-1, 1))

    assert program.is_infeasible() == (highs.status == INFEASIBLE)
    if highs.status == INFEASIBLE:
        assert (ours.outcome, ours.bound) == (Outcome.INFEASIBLE, np.inf)
    else:
        assert ours.outcome is Outcome.OPTIMAL
        assert ours.bound == pytest.approx(highs.fun, abs=1e-6)
        assert objective @ ours.point == pytest.approx(ours.bound, abs=1e-7)
        assert (matrix @ ours.point <= bound + 1e-7).all()


@given(seeds, st.integers(-12, 12))
def test_the_bound_holds_in_exact_arithmetic(seed, exponent):
    rng = np.random.default_rng(seed)
    factor, cost = rng.uniform(1, 2, size=2) * 10.0**exponent
    limit = factor * rng.uniform(-1, 1)
    program = LinearProgram(np.array([[-factor]]), np.array([-limit]), -np.ones(1), np.ones(1))

    bound = program.minimize(np.array([cost])).bound

    exact = Fraction(cost) * Fraction(limit) / Fraction(factor)
    assert exact - Fraction(cost) / 10**12 < bound <= exact


def hard_program(deadline=np.inf):
    rng = np.random.default_rng(0)
    matrix, bound = generic(rng, 300, 100)
    return LinearProgram(matrix, bound, -np.ones(100), np.ones(100), deadline), rng.normal(size=100)


def test_a_solve_stops_once_its_bound_is_enough():
    program, objective = hard_program()
    optimum = program.minimize(objective).bound
    early = program.minimize(objective, enough=optimum - 5)
    assert early.outcome is Outcome.ENOUGH
    assert optimum - 5 < early.bound < optimum


def test_a_solve_past_its_deadline_still_gives_a_bound():
    program, objective = hard_program()
    late = hard_program(deadline=0)[0].minimize(objective)
    assert late.outcome is Outcome.STALLED
    assert -np.abs(objective).sum() < late.bound < program.minimize(objective).bound


@pytest.mark.parametrize(("bound", "is_infeasible"), [(0.0, False), (-1e-3, True)])
def test_a_program_without_variables(bound, is_infeasible):
    program = LinearProgram(np.empty((1, 0)), np.array([bound]), np.empty(0), np.empty(0))
    assert program.is_infeasible() == is_infeasible


def test_a_box_outside_the_unit_box_is_refused():
    with pytest.raises(ValueError, match="unit box"):
        LinearProgram(np.empty((0, 1)), np.empty(0), np.zeros(1), np.array([2.0]))
