"""The default arithmetic, against runs of every input in a small box."""

import pytest

from starverify.graph.operators.deviation import FloatType
from tests.soundness.float_trials import float_trials


def test_no_safe_is_reached_by_any_run(tmp_path):
    sample = list(float_trials(range(1, 21), tmp_path))
    assert [each for each in sample if each.is_wrong] == []
    answers = {each.result.reason or each.result.verdict for each in sample}
    assert answers >= {"SAFE", "UNSAFE", "rounding"}


def half_the_noise(patch):
    after = FloatType.after
    patch.setattr(FloatType, "after", lambda self, roundings: after(self, roundings) / 2)


@pytest.mark.parametrize("setting", ["auto", "exact", "zonotope", "auto, batched"])
@pytest.mark.parametrize("change", [half_the_noise])
def test_an_unsound_change_is_caught(change, setting, monkeypatch, tmp_path):
    change(monkeypatch)
    wrong = next(each for each in float_trials(range(1, 400), tmp_path, [setting]) if each.is_wrong)
    print(wrong.seed)
    assert wrong.result.verdict == "SAFE"
