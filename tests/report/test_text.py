from dataclasses import replace

import pytest

from starverify.report.text.verdicts import detailed_results, lines_and_summary
from starverify.verification.result import Counterexample, Reason
from tests.report.rows import SAFE, TIMED_OUT, UNREADABLE, UNSAFE, row


def paragraph(result):
    (text,) = detailed_results([row(result)])
    return text


def test_a_counterexample_has_all_its_digits():
    assert paragraph(UNSAFE).splitlines() == [
        "UNSAFE  n.onnx  p.vnnlib",
        "  RT 1.500 s, ST 0.500 s, VT 2.000 s",
        "  method exact, stars 502, LPs 9130, arithmetic real",
        "  counterexample",
        "    X_0 = 0.30000000000000004",
        "    X_1 = -1.0",
        "    Y_0 = 1e-30",
    ]


def test_a_long_counterexample_says_how_to_get_the_rest():
    text = paragraph(replace(UNSAFE, counterexample=Counterexample((0.5,) * 784, (2.0,))))
    assert len(text.splitlines()) < 30
    assert "--json and --result-file give all 784 values of X" in text
    assert "Y_0 = 2.0" in text


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_is_explained(reason):
    assert f"\n  {reason}: the " in paragraph(replace(TIMED_OUT, reason=reason))


def test_a_timeout_never_claims_the_whole_search():
    assert "99.9%" in paragraph(TIMED_OUT)


def test_a_batch_has_a_line_a_row_and_a_summary():
    assert list(lines_and_summary(map(row, [SAFE, SAFE, TIMED_OUT, UNREADABLE]))) == [
        "SAFE       2.000 s  n.onnx  p.vnnlib",
        "SAFE       2.000 s  n.onnx  p.vnnlib",
        "UNKNOWN    2.000 s  n.onnx  p.vnnlib  (timeout)",
        "ERROR               n.onnx  p.vnnlib",
        "\nTotal 4: 2 SAFE, 0 UNSAFE, 1 UNKNOWN, 1 ERROR; VT 6.000 s; arithmetic real",
    ]
