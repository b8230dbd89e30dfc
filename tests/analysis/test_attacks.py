from fractions import Fraction

import numpy as np
import pytest

from starverify.analysis.robustness.attacks import (
    Brightening,
    Label,
    Linf,
    OutputRange,
    Scaling,
    regions_of,
)

PIXELS = np.array([0, 249, 250, 255], np.uint8)
UNIT = Scaling(Fraction(255), (Fraction(0), Fraction(1)))


def test_linf_is_exact_and_clipped():
    delta = Fraction(1, 100)
    region = regions_of(Linf(delta), UNIT)(PIXELS)
    middle = [Fraction(249, 255), Fraction(250, 255)]
    assert region.lower == (0, *(value - delta for value in middle), 1 - delta)
    assert region.upper == (delta, *(value + delta for value in middle), 1)


def test_brightening_frees_the_pixels_from_the_threshold_up():
    attack = Brightening(Fraction(1, 10), 250)
    region = regions_of(attack, UNIT)(PIXELS)
    assert region.lower == (0, Fraction(249, 255), 0, 0)
    assert region.upper == (0, Fraction(249, 255), Fraction(25, 255), Fraction(1, 10))
    assert attack.touches(PIXELS[:3])
    assert not attack.touches(PIXELS[:2])


@pytest.mark.parametrize(
    ("goal", "outputs", "holds"),
    [
        (Label(1), [1, 2, 0], True),
        (Label(1), [1, 2, 2], False),
        (Label(1), [3, 2, 0], False),
        (OutputRange(Fraction(0), Fraction(3)), [1, 2, 1], True),
        (OutputRange(Fraction(0), Fraction(3)), [1, 2, 3], False),
        (OutputRange(Fraction(0), Fraction(3)), [0, 2, 1], False),
    ],
)
def test_a_goal_fails_just_where_it_does_not_hold(goal, outputs, holds):
    fails = any(all(row.holds((), outputs, outputs) for row in rows) for rows in goal.failures(3))
    assert goal.holds(np.array(outputs, float)) == holds != fails
