import contextlib
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from starverify.errors import InputError
from starverify.formats.vnnlib.float_program import FloatProgram

# Its corners are (1/3, 1/7), (2/3, 1/7) and (1/2, 9/14).
TRIANGLE = (
    "(>= Y_0 0)",
    "(>= X_1 (/ 1 7))",
    "(<= (- X_1 (/ 1 7)) (* 3 (- X_0 (/ 1 3))))",
    "(<= (- X_1 (/ 1 7)) (* 3 (- (/ 2 3) X_0)))",
)
TRIANGLE_BOX = (Fraction(1, 3), Fraction(1, 7)), (Fraction(2, 3), Fraction(9, 14))


def slack(found, lower, upper):
    [case] = found.cases
    below = [true - low for true, low in zip(lower, case.region.lower, strict=True)]
    return below + [high - true for true, high in zip(upper, case.region.upper, strict=True)]


def test_a_triangle_gets_a_tight_box(read):
    assert all(0 <= gap < 1e-12 for gap in slack(read(*TRIANGLE, boxed=False), *TRIANGLE_BOX))


@pytest.mark.parametrize("scale", ["1", "1e-40", "1e40"])
def test_a_diamond_gets_a_tight_box_at_any_scale(read, scale):
    sides = [f"(<= (- {scale}) (* {scale} ({sign} X_0 X_1)) {scale})" for sign in "+-"]
    assert slack(read(*sides, boxed=False), (-1, -1), (1, 1)) == [0] * 4


def test_bounds_pass_along_differences_without_a_solver(read, monkeypatch):
    monkeypatch.delattr(FloatProgram, "multipliers")
    steps = [f"(<= -1 (- X_{i + 1} X_{i}) 2)" for i in reversed(range(999))]
    [case] = read(*steps, "(<= (* 3 X_1) (* 3 X_0))", "(= X_0 0)", inputs=1000, boxed=False).cases
    assert case.region.lower == tuple(range(0, -1000, -1))
    assert case.region.upper == (0, *range(0, 1998, 2))


def test_a_strip_is_unbounded(read):
    with pytest.raises(InputError, match="X_0 has no lower bound"):
        read("(<= -1 (+ X_0 X_1) 1)", boxed=False)


def test_an_infeasible_region_is_not_taken_for_unbounded(read):
    assert read("(<= 1 (+ X_0 X_1) -1)", "(<= 1 (- X_0 X_1) -1)", boxed=False).cases == ()


def test_too_much_work_is_refused(read):
    total = " ".join(f"X_{i}" for i in range(1000))
    with pytest.raises(InputError, match="give each input a lower and an upper bound"):
        read(f"(<= (+ {total}) 1)", inputs=1000, boxed=False)


@given(st.lists(st.integers(-10, 10), min_size=2, max_size=2))
def test_wrong_multipliers_never_cut_the_region(read, errors):
    honest = FloatProgram.multipliers

    def wrong(solver):
        found = honest(solver)
        return {row: found.get(row, 0) + Fraction(error, 100) for row, error in enumerate(errors)}

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(InputError):
        patch.setattr(FloatProgram, "multipliers", wrong)
        assert min(slack(read(*TRIANGLE, boxed=False), *TRIANGLE_BOX)) >= 0
