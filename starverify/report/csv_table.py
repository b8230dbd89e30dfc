"""Comparisons as one CSV table, with a row for each property, network and method."""

import csv
import io
from collections.abc import Iterable, Iterator

from starverify.report.comparison import Comparison, improvement

_HEADER = "network,property,method,verdict,reason,seconds,improvement,stars,lps"

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_lines(comparisons: Iterable[Comparison]) -> Iterator[str]:
    yield _HEADER
    for comparison in comparisons:
        for index, network in enumerate(comparison.networks):
            for method, column in comparison.columns.items():
                if entry := column[index]:
                    words = (network, comparison.title, method, entry.verdict, entry.reason or "")
                    ratio = improvement([entry], [comparison.base[index]])
                    numbers = (_decimal(entry.seconds), _decimal(ratio), entry.stars, entry.lps)
                    yield _line([*map(_as_text, words), *numbers])


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def _decimal(number: float | None) -> str:
    return "" if number is None else f"{number:.6f}"


def _line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")
