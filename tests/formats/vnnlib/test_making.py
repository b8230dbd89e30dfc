import doctest
from fractions import Fraction

import numpy as np
import pytest

from starverify.errors import InputError
from starverify.formats.vnnlib import making
from starverify.formats.vnnlib.making import Inequalities, make_property

BOX = [-9, -9], [9, 9]
FIRST, SECOND = Inequalities([1, 0], 1), Inequalities([[0, 2], [1, -1]], [3, 0.5], strict=True)


@pytest.mark.parametrize(
    ("arguments", "assertions"),
    [
        ({"unsafe": FIRST}, ["(<= Y_0 1)"]),
        ({"must_hold": FIRST}, ["(> Y_0 1)"]),
        ({"unsafe": SECOND}, ["(< (* 2 Y_1) 3)", "(< (- Y_0 Y_1) 0.5)"]),
        ({"must_hold": SECOND}, ["(or (>= (* 2 Y_1) 3) (>= (- Y_0 Y_1) 0.5))"]),
        ({"unsafe": [FIRST, "Y_1 > 0.1"]}, ["(or (<= Y_0 1) (> Y_1 0.1))"]),
        ({"must_hold": [FIRST, "Y[1] > X_0"]}, ["(> Y_0 1)", "(<= Y_1 X_0)"]),
        ({"assume": SECOND, "unsafe": FIRST}, ["(< X_1 1.5)", "(< (- X_0 X_1) 0.5)", "(<= Y_0 1)"]),
        ({"assume": "X_0 <= X_1", "outputs": 2}, ["(<= X_0 X_1)", "false"]),
    ],
)
def test_arrays_mean_what_a_file_would(read, arguments, assertions):
    assert make_property(*BOX, **arguments) == read(*assertions)


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        (" -1 < Y_0\n <= 1e-1 ", "(or (<= Y_0 -1) (> Y_0 0.1))"),
        ("Y_0 - Y_1 - 2 * (Y_2 - 1) / 3 < 0", "(>= (- Y_0 Y_1 (/ (* 2 (- Y_2 1)) 3)) 0)"),
        ("not Y_0 > 1 or Y_1 < 2 and Y_2 < 3", "(and (> Y_0 1) (or (>= Y_1 2) (>= Y_2 3)))"),
        ("abs(Y_0) <= min(Y_1, 4)", "(> (abs Y_0) (min Y_1 4))"),
        ("argmax(Y) == 1", "(or (<= Y_1 Y_0) (<= Y_1 Y_2))"),
        ("argmax(Y) != 1", "(and (>= Y_1 Y_0) (>= Y_1 Y_2))"),
        ("argmin(Y) == 0", "(or (>= Y_0 Y_1) (>= Y_0 Y_2))"),
        ("argmin(Y) != 2", "(and (<= Y_2 Y_0) (<= Y_2 Y_1))"),
    ],
)
def test_text_that_must_hold_is_negated(read, text, failure):
    assert make_property(*BOX, must_hold=text, outputs=3) == read(failure, outputs=3)


def test_bounds_are_flattened_and_exact():
    corner = np.array([[0.1, 2], [3, 4]], np.float32)
    [case] = make_property(corner, corner + 1, unsafe=FIRST).cases
    assert case.region.lower == (Fraction(13421773, 2**27), 2, 3, 4)


def test_constraints_can_stand_in_for_infinite_bounds():
    triangle = make_property([0, 0], [np.inf] * 2, assume=Inequalities([1, 1], 1), unsafe=FIRST)
    assert triangle.cases[0].region.upper == pytest.approx((1, 1))


def test_the_example_runs():
    assert doctest.testmod(making) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lower": [0]}, r"of one shape and not empty, but are \[1\] and \[2\]"),
        ({"lower": [0, 10]}, "the lower bound of X_1, 10.0, is above its upper, 9.0"),
        ({"lower": [0, np.nan]}, "lower cannot hold nan"),
        ({"lower": [0, -np.inf]}, "X_1 has no lower bound"),
        ({"upper": ["a", "b"]}, "upper must be an array of real numbers"),
        ({"outputs": None, "unsafe": "Y_0 > 0"}, "outputs must be the network's number"),
        ({"unsafe": FIRST, "must_hold": FIRST}, "not both"),
        ({"unsafe": ([[1, 0]], [1])}, "must be text, Inequalities"),
        ({"unsafe": Inequalities([1, 0], [1, 2])}, "unsafe: the matrix must be 2 by 2"),
        ({"unsafe": Inequalities([1, np.inf], 1)}, "the matrix cannot hold inf"),
        ({"must_hold": []}, "never holds"),
        ({"assume": "Y_0 > 0"}, "assume: 'Y_0' is not a declared variable"),
        ({"must_hold": "steering > 0"}, "'steering' is no variable; write X_0"),
        ({"must_hold": "Y_2 > 0"}, "must_hold: 'Y_2' is not a declared variable"),
        ({"must_hold": "Y_0 = 1"}, "cannot read 'Y_0 = 1'"),
        ({"must_hold": "Y_0 > 0  # low\n and Y_1 > 0"}, "cannot hold '#'"),
        ({"must_hold": "Y_0 * Y_1 > 0"}, "not linear"),
        ({"must_hold": "Y_0 ** 2 > 0"}, r"'Y_0 \*\* 2' is not supported"),
        ({"must_hold": "print('é') > 0"}, "is not supported"),
        ({"must_hold": "argmax(Y) == 2"}, "2 is not among the outputs"),
        ({"must_hold": "argmax(Y) < 1"}, r"write argmax\(Y\) == K"),
        ({"must_hold": "-" * 20_000 + "Y_0 > 0"}, "cannot read|too deep"),
        ({"unsafe": " and ".join(["(Y_0 > 0 or Y_1 > 0)"] * 30)}, "100,000 alternatives"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        make_property(**{"lower": BOX[0], "upper": BOX[1], "outputs": 2, **arguments})
