"""The default arithmetic, against runs of every input in a small box."""

import pytest

from starverify.graph.operators.deviation import FloatType
from tests.soundness.float_puzzles import ModernPuzzle, PoolingPuzzle
from tests.soundness.float_trials import float_trials


def test_no_safe_is_reached_by_any_run(tmp_path):
    sample = list(float_trials(range(1, 13), tmp_path))
    assert [each for each in sample if each.is_wrong] == []
    answers = {each.result.reason or each.result.verdict for each in sample}
    assert answers >= {"SAFE", "UNSAFE", "rounding"}


def test_nor_is_one_with_products_steps_and_curves(tmp_path):
    sample = list(float_trials(range(1, 25), tmp_path, ["abstract-domain"], ModernPuzzle))
    assert [each for each in sample if each.is_wrong] == []
    assert any(each.result.verdict == "SAFE" for each in sample)


def test_nor_is_one_with_pools(tmp_path):
    sample = list(float_trials(range(1, 13), tmp_path, kind=PoolingPuzzle))
    assert [each for each in sample if each.is_wrong] == []
    assert any(each.result.verdict == "SAFE" for each in sample)


@pytest.mark.parametrize("setting", ["auto", "exact", "zonotope", "auto, batched"])
def test_halving_the_noise_is_caught(setting, monkeypatch, tmp_path):
    """Few puzzles come that near to the worst case, so the search starts at one that does."""
    after = FloatType.after
    monkeypatch.setattr(FloatType, "after", lambda self, roundings: after(self, roundings) / 2)
    trials = float_trials(range(58, 400), tmp_path, [setting])
    assert next(each for each in trials if each.is_wrong).result.verdict == "SAFE"
