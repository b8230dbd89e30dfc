import pytest
from markdown_it import MarkdownIt

from starverify.formats.results.baselines import Entry, read_baseline
from starverify.report.tables.comparison import Comparison
from starverify.report.tables.table_formats import TABLE_FORMATS

SAFE, LATE = Entry("SAFE", None, 0.5, 1, 20), Entry("UNKNOWN", "timeout", 60.0)
TABLE = Comparison("p_1", ["a", "b"], {"peer": [LATE, None], "approx": [SAFE, SAFE]})


def written(name, *tables):
    return "\n".join(TABLE_FORMATS[name](tables))


def named(name):
    return Comparison(name, [name], {name: [SAFE]})


def test_markdown():
    assert written("markdown", TABLE).splitlines()[:6] == [
        "### p_1",
        "",
        "| ID | peer | VT | Imp. | approx | VT | Imp. |",
        "| --- | --- | --: | --: | --- | --: | --: |",
        "| a | UNKNOWN (timeout) | 60.000 | 1.0x | SAFE | 0.500 | 120x |",
        "| b | - | - | - | SAFE | 0.500 | - |",
    ]


@pytest.mark.parametrize("name", ["a|b", "*a* _b_ c_d", "[a](b) <i> &amp;", "`a` ~~b~~ \\| #"])
def test_a_name_stays_text_in_markdown(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(written("markdown", named(name)))
    texts = [[child.content for child in token.children] for token in tokens if token.children]
    assert texts.count([name]) == 3


def test_latex():
    assert written("latex", TABLE).splitlines()[4:11] == [
        r"\begin{tabular}{llrrlrr}",
        r"\hline",
        r" & \multicolumn{3}{c}{peer} & \multicolumn{3}{c}{approx} \\",
        r"ID & Res. & VT & Imp. & Res. & VT & Imp. \\",
        r"\hline",
        r"a & UNKNOWN (timeout) & 60.000 & 1.0x & SAFE & 0.500 & 120x \\",
        r"b & - & - & - & SAFE & 0.500 & - \\",
    ]


def test_a_name_stays_text_in_latex():
    text = written("latex", named("[\\x{a}\n50% & $_#--~"))
    assert text.count(r"{[}\textbackslash{}x\{a\} 50\% \& \$\_\#-{}-\textasciitilde{}") == 3


def test_csv_has_one_header_for_all_properties():
    rows = [
        "a,p_1,peer,UNKNOWN,timeout,60.000000,1.000000,,,",
        "a,p_1,approx,SAFE,,0.500000,120.000000,1,20,",
        "b,p_1,approx,SAFE,,0.500000,,1,20,",
    ]
    header = "network,property,method,verdict,reason,seconds,improvement,stars,lps,arithmetic"
    assert written("csv", TABLE, TABLE).splitlines() == [header, *rows, *rows]


def test_a_name_is_no_formula_in_csv_and_is_read_back(tmp_path):
    name = '=SUM(1,"2")'
    text = written("csv", named(name))
    assert text.count("\"'=SUM") == 3
    (tmp_path / "old.csv").write_text(text)
    (record,) = read_baseline(tmp_path / "old.csv")
    assert (record.tool, record.network, record.property) == (name, name, name)
