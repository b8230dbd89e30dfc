from fractions import Fraction

import pytest

from starverify.graph.operators.activation import Activation
from starverify.kernel.bab import subdomain
from starverify.kernel.base import layers
from starverify.sets.convex import Box
from starverify.verification.rational.polyhedron import Polyhedron
from tests.soundness.oracle import Dense, Inequality, can_meet, linear_cells
from tests.soundness.sabotage import first_wrong
from tests.soundness.trials import trials


def test_the_oracle_on_a_case_that_is_known():
    """|x| + |y| - |x + y| is 0 on two quadrants, and 2 at the corners of the other two."""
    sums = Dense({0: [[1, 0], [0, 1], [1, 1]]}, [0, 0, 0], (0,), abs)
    total = Dense({1: [[1, 1, -1]]}, [0], (), lambda z: z)
    cells = linear_cells([Fraction(-1)] * 2, [Fraction(1)] * 2, [sums, total])

    def is_reached(sign, bound, strict, *more):
        return can_meet(cells, [Inequality([0, 0], [sign], sign * bound, strict), *more])

    assert len(cells) == 6
    assert [is_reached(1, 0, False), is_reached(1, 0, True)] == [True, False]
    assert [is_reached(-1, 2, False), is_reached(-1, 2, True)] == [True, False]
    near_diagonal = [Inequality([side, -side], [0], Fraction(1, 3), False) for side in (1, -1)]
    assert is_reached(-1, Fraction(1, 3), False, *near_diagonal)
    assert not is_reached(-1, Fraction(1, 3), True, *near_diagonal)


def test_no_verdict_is_wrong_and_the_complete_methods_decide(tmp_path):
    sample = list(trials(range(2, 10), tmp_path))
    assert [each for each in sample if each.is_wrong or each.falls_short] == []
    assert {each.result.verdict for each in sample} == {"SAFE", "UNSAFE", "UNKNOWN"}


def no_rounding(patch):
    patch.setattr("starverify.arithmetic.EPSILON", 0)


def a_band_without_its_upper_half(patch):
    band = Activation.band

    def lower_half(*arguments):
        whole = band(*arguments)
        return whole._replace(upper=(whole.lower + whole.upper) / 2)

    patch.setattr(Activation, "band", lower_half)


def _change_layers(patch, change):
    compiled = layers.Layer

    def changed(*arguments):
        layer = compiled(*arguments)
        change(layer)
        return layer

    patch.setattr(layers, "Layer", changed)


def a_clip_with_one_breakpoint(patch):
    def change(layer):
        layer.breakpoint_count = min(layer.breakpoint_count, 1)

    _change_layers(patch, change)


def no_error_for_overlapping_a_breakpoint(patch):
    _change_layers(patch, lambda layer: setattr(layer, "slope_jump", 0))


def no_rounding_in_crown(patch):
    compiled = subdomain.Subdomain

    def changed(network):
        made = compiled(network)
        made.ranges.rounding = 0
        return made

    patch.setattr(subdomain, "Subdomain", changed)


def doubt_only_about_the_middle(patch):
    patch.setattr(Box, "around", lambda boxes: Box(boxes[0].center, boxes[0].center))


def every_comparison_strict(patch):
    where = Polyhedron.where
    patch.setattr(Polyhedron, "where", lambda self, form, strict: where(self, form, True))


@pytest.mark.parametrize(
    ("change", "setting", "first_seed"),
    [
        (no_rounding, "zonotope", 2),
        (a_band_without_its_upper_half, "approx", 2),
        (a_clip_with_one_breakpoint, "auto --no-falsify", 12),
        (no_error_for_overlapping_a_breakpoint, "exact", 262),
        (no_rounding_in_crown, "auto --no-falsify", 329),
        (doubt_only_about_the_middle, "auto --no-falsify", 2),
        (every_comparison_strict, "exact", 2),
    ],
)
def test_an_unsound_change_is_caught(change, setting, first_seed, monkeypatch):
    """Few puzzles are sharp enough for some changes, so the search starts near one that is."""
    change(monkeypatch)
    assert first_wrong(range(first_seed, first_seed + 400), [setting]).result.verdict == "SAFE"


@pytest.mark.parametrize("seed", [1278, 1288])
def test_auto_does_not_bisect_a_plateau_without_end(seed, tmp_path):
    stars = [each.result.stars for each in trials([seed], tmp_path, ["auto --no-falsify"])]
    assert max(stars) < 1000
