from dataclasses import replace

from starverify.report.comparison import comparisons
from starverify.report.text_table import text_table
from starverify.search.result import Method, Seconds
from tests.report.rows import IMPRECISE, SAFE, TIMED_OUT, UNREADABLE, UNSAFE, row

METHODS = [Method.EXACT, Method.APPROX]


def taking(seconds, result=SAFE):
    return replace(result, seconds=Seconds(seconds, 0.0))


def compare(outcomes):
    rows = [
        row(outcome, network, method=method)
        for network, pair in outcomes.items()
        for method, outcome in zip(METHODS, pair, strict=True)
    ]
    (comparison,) = comparisons(rows, list(outcomes), METHODS)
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
        "p.vnnlib",
        "       exact                     approx",
        "ID     Res.          VT   Imp.   Res.         VT   Imp.",
        "-------------------------------------------------------",
        "1      SAFE     300.000   1.0x   SAFE      0.500   600x",
        "2      UNSAFE     3.000   1.0x   UNKNOWN   2.000   1.5x",
        "-------------------------------------------------------",
        "VT              303.000                    2.500",
        "SAFE   1/2                       1/2",
        "Imp.                      1.0x                     121x",
    ]


def test_the_improvement_counts_only_networks_that_both_methods_read():
    comparison = compare({"a": (taking(8), taking(2)), "b": (taking(100), UNREADABLE)})
    assert comparison.body[1][4:] == ["ERROR", "-", "-"]
    assert comparison.footer[2][-1] == "4.0x"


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
