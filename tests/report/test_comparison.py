from dataclasses import replace

from starverify.formats.results.baselines import Entry
from starverify.options import Method
from starverify.report.tables.comparison import comparisons
from starverify.report.tables.text_table import text_table
from starverify.verification.result import Seconds
from tests.report.rows import IMPRECISE, SAFE, TIMED_OUT, UNREADABLE, UNSAFE, row

METHODS = [Method.EXACT, Method.APPROX]


def taking(seconds, result=SAFE):
    return replace(result, seconds=Seconds(seconds, 0.0))


def compare(outcomes, baseline=None):
    rows = [
        row(outcome, network, method=method)
        for network, pair in outcomes.items()
        for method, outcome in zip(METHODS, pair, strict=True)
    ]
    (comparison,) = comparisons(rows, list(outcomes), METHODS, baseline)
    return comparison


def test_the_layout_of_the_paper_in_any_width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    comparison = compare(
        {
            "n_1.onnx": (taking(300), taking(0.5)),
            "n_2.onnx": (taking(3, UNSAFE), taking(2, IMPRECISE)),
        }
    )
    assert text_table(comparison).splitlines() == [
        "p.vnnlib (arithmetic real)",
        "       exact                     approx",
        "ID     Res.          VT   Imp.   Res.         VT   Imp.",
        "-------------------------------------------------------",
        "1      SAFE     300.000   1.0x   SAFE      0.500   600x",
        "2      UNSAFE     3.000   1.0x   UNKNOWN   2.000   1.5x",
        "-------------------------------------------------------",
        "VT              303.000                    2.500",
        "LPs               18260                    18260",
        "SAFE   1/2                       1/2",
        "Imp.                      1.0x                     121x",
    ]


def test_the_improvement_counts_only_networks_that_both_methods_read():
    comparison = compare({"a": (taking(8), taking(2)), "b": (taking(100), UNREADABLE)})
    assert comparison.body[1][4:] == ["ERROR", "-", "-"]
    assert comparison.footer[-1][-1] == "4.0x"


def test_a_timeout_is_marked_and_no_time_divides_by_zero():
    (line,) = compare({"a": (TIMED_OUT, taking(0))}).body
    assert line == ["a", "UNKNOWN (timeout)", "2.000", "1.0x", "SAFE", "0.000", "-"]


def test_a_name_is_not_markup():
    name = "[bold]net:smile:"
    assert name in text_table(compare({name: (SAFE, SAFE)}))


def test_a_table_does_not_wait_for_the_next_property():
    rows = iter([row(SAFE, property="first"), row(SAFE, property="second")])
    assert next(comparisons(rows, ["n.onnx"], [Method.EXACT])).title == "first"
    assert next(rows).task.property == "second"


def test_a_baseline_comes_first_and_is_the_base_where_it_has_a_time():
    outcomes = {"a": (taking(4), taking(1)), "b": (taking(9), taking(9))}
    comparison = compare(outcomes, {"exact": {("a", "p.vnnlib"): Entry("SAFE", None, 20.0)}})
    assert list(comparison.columns) == ["exact (baseline)", "exact", "approx"]
    assert [line[3::3] for line in comparison.body] == [["1.0x", "5.0x", "20.0x"], ["-", "-", "-"]]
    assert comparison.footer[2][1::3] == ["1/1", "2/2", "2/2"]
    assert comparison.footer[3][3::3] == ["1.0x", "5.0x", "20.0x"]


def test_a_narrow_terminal_gets_one_method_below_another():
    comparison = compare({"a.onnx": (SAFE, SAFE)})
    wide, narrow = text_table(comparison), text_table(comparison, width=40)
    assert max(map(len, narrow.splitlines())) <= 40 < max(map(len, wide.splitlines()))
    assert [text.count("Res.") for text in (wide, narrow)] == [2, 2]
    assert narrow.count("\nID ") == 2
