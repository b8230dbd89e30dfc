"""Comparisons as one CSV table, with a row for each property, network and method."""

from collections.abc import Iterable, Iterator

from starverify.errors import printable
from starverify.formats.csv_rows import csv_line
from starverify.report.tables.comparison import Comparison, improvement

_HEADER = "network,property,method,verdict,reason,seconds,improvement,stars,lps,arithmetic"


def csv_lines(comparisons: Iterable[Comparison]) -> Iterator[str]:
    yield _HEADER
    for comparison in comparisons:
        for index, network in enumerate(comparison.networks):
            for method, column in comparison.columns.items():
                if entry := column[index]:
                    words = (network, comparison.title, method, entry.verdict, entry.reason or "")
                    ratio = improvement([entry], [comparison.base[index]])
                    numbers = (_decimal(entry.seconds), _decimal(ratio), entry.stars, entry.lps)
                    yield csv_line([*map(printable, words), *numbers, entry.arithmetic])


def _decimal(number: float | None) -> str:
    return "" if number is None else f"{number:.6f}"
