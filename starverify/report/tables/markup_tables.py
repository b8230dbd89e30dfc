"""The tables of `starverify table` in Markdown and LaTeX, with users' names escaped.

The headings are the paper's: Res. is the verdict, VT the verification time, and Imp. the speed-up.

tabulate would not shorten this: it escapes nothing in Markdown, and has no spanning header.
"""

import re
from collections.abc import Iterable

from starverify.errors import printable
from starverify.report.tables.comparison import Comparison

# An underscore between two letters or digits is never emphasis.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")

_LATEX_SPECIAL = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After the end of a row, these would be read as its arguments.
    | {character: f"{{{character}}}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def markdown_table(comparison: Comparison) -> str:
    header = ["ID", *(cell for name in comparison.columns for cell in (name, "VT", "Imp."))]
    return "\n".join(
        [
            f"### {_markdown(comparison.caption)}",
            "",
            _markdown_row(map(_markdown, header)),
            _markdown_row(["---", *["---", "--:", "--:"] * len(comparison.columns)]),
            *(_markdown_row(map(_markdown, line)) for line in comparison.body),
            *(_markdown_row([f"**{label}**", *cells]) for label, *cells in comparison.footer),
            "",
        ]
    )


def latex_table(comparison: Comparison) -> str:
    """A `table` environment that shrinks, if it must, to the width of the page."""
    count = len(comparison.columns)
    names = (rf"\multicolumn{{3}}{{c}}{{{_latex(name)}}}" for name in comparison.columns)
    return "\n".join(
        [
            r"\begin{table} % needs \usepackage{graphicx}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{_latex(comparison.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'lrr' * count}}}",
            r"\hline",
            _latex_row(["", *names]),
            _latex_row(["ID", *["Res.", "VT", "Imp."] * count]),
            r"\hline",
            *(_latex_row(map(_latex, line)) for line in comparison.body),
            r"\hline",
            *map(_latex_row, comparison.footer),
            r"\hline",
            r"\end{tabular}}",
            r"\end{table}",
            "",
        ]
    )


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _one_line(text))


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _latex(text: str) -> str:
    # Two hyphens would be set as one dash.
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX_SPECIAL))


def _latex_row(cells: Iterable[str]) -> str:
    return rf"{' & '.join(cells)} \\"


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
