"""A comparison as a table of plain text."""

import io

from rich.box import Box
from rich.console import Console
from rich.table import Table

from starverify.report.comparison import Comparison

# Only the rules under the header and over the footer, in ASCII so that any encoding has them.
_RULES = Box("    \n    \n -- \n    \n -- \n -- \n    \n    \n", ascii=True)

# rich would cut cells to fit a terminal. A line that wraps is better than a number cut short.
_UNLIMITED_WIDTH = 100_000


def text_table(comparison: Comparison) -> str:
    table = Table("\nID", box=_RULES, show_edge=False, pad_edge=False)
    for method in comparison.columns:
        table.add_column(f"{method}\nRes.")
        table.add_column("VT", justify="right")
        table.add_column("Imp.", justify="right")
    for section in (comparison.body, comparison.footer):
        for line in section:
            table.add_row(*line)
        table.add_section()

    text = io.StringIO()
    Console(
        file=text,
        width=_UNLIMITED_WIDTH,
        force_terminal=False,
        markup=False,
        emoji=False,
        highlight=False,
    ).print(table)
    lines = (line.rstrip() for line in text.getvalue().splitlines())
    return "\n".join([comparison.title, *lines, ""])
