"""A comparison as a table of plain text."""

import io
import sys
from collections.abc import Iterable, Sequence
from shutil import get_terminal_size

from starverify.errors import printable
from starverify.report.tables.comparison import Comparison

# Only the rules under the header and over the footer, in ASCII so that any encoding has them.
_RULES = "    \n    \n -- \n    \n -- \n -- \n    \n    \n"

# rich would cut cells to fit a terminal. A line that wraps is better than a number cut short.
_UNLIMITED_WIDTH = 100_000


def text_table(comparison: Comparison, width: int | None = None) -> str:
    """Methods that do not fit side by side in `width`, or in the terminal, go one below another."""
    if width is None:
        width = get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED_WIDTH
    body, footer = comparison.body, comparison.footer
    methods = list(comparison.columns)

    def part(first: int, end: int) -> list[str]:
        cells = slice(1 + 3 * first, 1 + 3 * end)
        sections = ([[line[0], *line[cells]] for line in section] for section in (body, footer))
        return _lines(methods[first:end], sections)

    lines, first = [printable(comparison.caption)], 0
    while first < len(methods):
        end = len(methods)
        while max(map(len, fitted := part(first, end))) > width and end > first + 1:
            end -= 1
        lines, first = [*lines, *fitted, ""], end
    return "\n".join(lines)


def _lines(methods: Sequence[str], sections: Iterable[list[list[str]]]) -> list[str]:
    from rich.box import Box
    from rich.console import Console
    from rich.table import Table

    table = Table("\nID", box=Box(_RULES, ascii=True), show_edge=False, pad_edge=False)
    for method in methods:
        table.add_column(f"{printable(method)}\nRes.")
        table.add_column("VT", justify="right")
        table.add_column("Imp.", justify="right")
    for section in sections:
        for line in section:
            table.add_row(*map(printable, line))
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
    return [line.rstrip() for line in text.getvalue().splitlines()]
