"""The search for large networks, forced on the oracle's puzzles."""

from functools import partial

import numpy as np
import pytest

from starverify.bounds import relaxation
from starverify.kernel.batched import new_optimiser
from starverify.options import Method, Options
from tests.soundness import trials
from tests.soundness.sabotage import first_wrong

SETTING = "auto, batched"


class Rubbish:
    """An optimiser whose multipliers are spoilt, and whose estimates all claim a proof."""

    def __init__(self, plan):
        vars(self).update(_honest=new_optimiser(plan), _random=np.random.default_rng(0))

    def __getattr__(self, name):
        return getattr(self._honest, name)

    def __setattr__(self, name, value):
        setattr(self._honest, name, value)

    def optimise(self, *arguments):
        return np.abs(self._honest.optimise(*arguments)) + 1

    def multipliers(self):
        honest = self._honest.multipliers()
        factors = [1] * 12 + [0, -1, 1.5, 1e30, np.inf, np.nan]
        return honest * self._random.choice(np.float32(factors), honest.shape)


def test_no_verdict_is_wrong_on_puzzles_with_convolutions(tmp_path):
    sample = list(trials.trials(range(-8, 0), tmp_path, [SETTING]))
    assert [each for each in sample if each.is_wrong or each.falls_short] == []
    assert {each.result.verdict for each in sample if not each.result.lps} >= {"SAFE", "UNSAFE"}


def test_an_optimiser_that_returns_rubbish_causes_no_wrong_verdict(tmp_path, monkeypatch):
    setting = Method.AUTO, Options(falsify=False), partial(trials.batched, optimiser=Rubbish)
    monkeypatch.setitem(trials.SETTINGS, SETTING, setting)
    sample = list(trials.trials(range(-4, 4), tmp_path, [SETTING]))
    assert [each for each in sample if each.is_wrong] == []
    assert any(each.result.verdict == "SAFE" and not each.result.lps for each in sample)


def no_rounding(patch):
    patch.setattr("starverify.arithmetic.EPSILON", 0)


def a_polygon_without_its_breakpoints(patch):
    polygons_of = relaxation.polygons_of

    def ends_only(*arguments):
        polygons = polygons_of(*arguments)
        polygons[:, :-1] = polygons[:, :1]
        return polygons

    patch.setattr("starverify.bounds.crown.polygons_of", ends_only)


@pytest.mark.parametrize("change", [no_rounding, a_polygon_without_its_breakpoints])
def test_an_unsound_change_is_caught(change, monkeypatch):
    change(monkeypatch)
    wrong = first_wrong(range(2, 400), [SETTING])
    assert (wrong.result.verdict, wrong.result.lps) == ("SAFE", 0)
