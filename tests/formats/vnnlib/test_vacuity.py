"""Properties that hold whatever the network is."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from starverify.errors import InputError
from starverify.formats.vnnlib import read_vnnlib
from starverify.formats.vnnlib.bounds import Bounds
from starverify.formats.vnnlib.feasibility import find_conflict
from starverify.formats.vnnlib.formulas import Bound
from starverify.formats.vnnlib.limits import Quota
from starverify.formats.vnnlib.making import Inequalities, make_property
from starverify.graph.property import Constraint

SAFE = "any network would be safe: "
NEVER = "can never be met, whatever the network: "


@pytest.mark.parametrize(
    ("assertions", "message"),
    [
        (["(>= X_1 200)"], SAFE + "(<= X_1 9.0) on line 1 conflicts with (>= X_1 200.0) on line 2"),
        (["(> X_0 9)"], SAFE + "(<= X_0 9.0) on line 1 conflicts with (> X_0 9.0) on line 2"),
        (
            ["(>= Y_0 0.5)", "(>= Y_1 0)", "(<= Y_0 -3)"],
            SAFE + "(>= Y_0 0.5) on line 2 conflicts with (<= Y_0 -3.0) on line 4",
        ),
        (
            ["(< Y_0 Y_1)", "(<= Y_1 Y_0)"],
            SAFE + "(< Y_0 Y_1) on line 2 conflicts with (<= Y_1 Y_0) on line 3",
        ),
        (
            ["(<= Y_0 X_0)", "(<= X_0 X_1)", "(> Y_0 X_1)"],
            SAFE + "(<= Y_0 X_0) on line 2 conflicts with (<= X_0 X_1) on line 3"
            " and (< X_1 Y_0) on line 4",
        ),
        (["(> (+ X_0 X_1) 18)"], "(<= X_1 9.0) on line 1 and (> (+ X_0 X_1) 18.0) on line 2"),
        (["(>= Y_0 0)", "(<= 2 1)"], SAFE + "there is a false condition on line 3"),
        (
            ["(or (<= 0 X_0 1) (<= 2 X_0 0))"],
            f"operand 2 of the 'or' on line 2 {NEVER}(>= X_0 2.0) on line 2 conflicts with"
            " (<= X_0 0.0) on line 2",
        ),
        (
            ["(or (>= Y_0 1) (>= Y_1 1))", "(or (<= Y_0 0) (<= Y_0 -1))"],
            f"operand 1 of the 'or' on line 2 {NEVER}(>= Y_0 1.0) on line 2 conflicts with"
            " (<= Y_0 0.0) on line 3",
        ),
        (["(or (>= (abs X_0) 10) (>= Y_0 1))"], "operand 1 of the 'or' on line 2"),
        (["(not (and (<= Y_0 1) (<= X_0 9)))"], "operand 2 of the negated 'and' on line 2"),
        (["(or (>= Y_0 1) (>= Y_0 2))", "(<= Y_0 0)"], SAFE + "(>= Y_0 1.0) on line 2 conflicts"),
    ],
)
def test_the_conflict_is_named(read, assertions, message):
    with pytest.raises(InputError, match="--allow-vacuous") as refusal:
        read(*assertions, allow_vacuous=False)
    assert message in str(refusal.value)
    assert read(*assertions, allow_vacuous=True).input_size == 2


@pytest.mark.parametrize(
    "assertions",
    [
        ["(>= X_0 9)", "(>= Y_0 1)", "(<= Y_0 1)"],
        ["(>= (+ X_0 X_1) 18)"],
        ["(< Y_0 Y_1)", "(< Y_1 (+ Y_0 1e-400))"],
        ["(or (>= Y_0 0.9) (>= Y_1 5))", "(or (<= Y_1 -0.9) (<= Y_0 -1))"],
        ["(or (<= X_0 0) (>= X_0 1))", "(or (<= X_0 -1) (>= X_0 2))"],
        ["(>= X_0 0)", "(>= (abs X_0) 1)"],
        ["(distinct X_0 9)"],
        ["(=> (<= X_0 9) (>= Y_0 1))"],
        ["(ite (or (<= X_0 0) (>= X_1 0)) (>= X_0 1) (>= Y_0 1))"],
    ],
)
def test_what_can_be_met_is_accepted(read, assertions):
    assert read(*assertions, allow_vacuous=False).cases


def test_variables_are_named_as_the_query_names_them(read_text):
    text = """(declare-network f (declare-input A real [1]) (declare-output B real [1,2]))
        (assert (<= 0 A[0] 1)) (assert (< B[0,1] 0)) (assert (> B[0,1] A[0]))"""
    with pytest.raises(InputError, match=r"\(< A\[0\] B\[0,1\]\) on line 2"):
        read_text(text, allow_vacuous=False)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (
            {"assume": "X_0 > 1"},
            r"\(<= X_0 1.0\) in the box conflicts with \(> X_0 1.0\) in assume",
        ),
        ({"assume": ["X_0 > 0", "X_0 > 1"]}, "condition 2 of assume can never"),
        ({"must_hold": "Y_0 < 1 or Y_0 > 0"}, "any network would be safe"),
        ({"unsafe": Inequalities([[1], [-1]], [0, 0], strict=True)}, "any network would be safe"),
        ({"unsafe": "Y_0 > 1 or X_0 < 0"}, "operand 2 of the 'or' in unsafe"),
    ],
)
def test_a_property_that_is_made_has_the_same_guard(conditions, message):
    with pytest.raises(InputError, match=message):
        make_property([0], [1], outputs=1, **conditions)
    assert make_property([0], [1], outputs=1, allow_vacuous=True, **conditions).input_size == 1


def test_a_region_with_nothing_unsafe_is_accepted():
    [case] = make_property([0], [1], outputs=1, assume="X_0 > 0.5").cases
    assert not case.alternatives


def has_solution(comparisons):
    """By HiGHS: maximise the slack of the strict rows. Small integers keep it far from rounding."""
    rows, limits = np.zeros((len(comparisons), 5)), []
    for row, each in zip(rows, comparisons, strict=True):
        row[4] = each.strict
        if isinstance(each, Bound):
            row[each.position] = 1 if each.is_upper else -1
            limits.append(row[each.position] * float(each.value))
        else:
            for index, factor in (*each.inputs, *((2 + j, f) for j, f in each.outputs)):
                row[index] = factor
            limits.append(float(each.bound))
    best = linprog([0, 0, 0, 0, -1], rows, limits, bounds=[(None, None)] * 4 + [(0, 1)])
    return best.success and best.x[4] > 1e-6


def test_conflicts_agree_with_a_linear_program():
    random, conflicts = np.random.default_rng(0), 0

    def terms():
        return tuple(
            (i, Fraction(f)) for i, f in enumerate(random.integers(-2, 3, 2).tolist()) if f
        )

    for _ in range(200):
        ends = [(i, upper) for i in range(2) for upper in (False, True) if random.random() < 0.8]
        bounds = [Bound(i, upper, Fraction(upper), random.random() < 0.3) for i, upper in ends]
        constraints = [
            Constraint(
                terms(), terms(), Fraction(int(random.integers(-1, 2))), random.random() < 0.3
            )
            for _ in range(random.integers(2, 7))
        ]
        conflict = find_conflict(constraints, Bounds(bounds).at, Quota(10**5, ""))
        assert has_solution(conflict or bounds + constraints) != bool(conflict)
        conflicts += bool(conflict)
    assert 20 < conflicts < 180


def test_a_dense_polytope_is_decided_with_the_solvers_help():
    matrix = np.random.default_rng(0).integers(-999, 999, (100, 50))
    limits = matrix.sum(axis=1) / 2 + 1

    def make(rows, bounds):
        return make_property([0] * 50, [1] * 50, assume=Inequalities(rows, bounds), outputs=1)

    assert make(matrix, limits).cases
    # Three of the rows add up to the opposite of this one.
    with pytest.raises(InputError, match="any network would be safe"):
        make([*matrix, -matrix[:3].sum(axis=0)], [*limits, -limits[:3].sum() - 500])


def test_the_competitions_acas_xu_properties_are_accepted(shared_data):
    paths = list((shared_data / "acasxu").glob("vnnlib*/*.vnnlib"))
    assert len(paths) >= 20
    assert all(read_vnnlib(path).cases for path in paths)
