"""The formats in which comparisons can be written, each as a stream of pieces."""

from collections.abc import Callable, Iterable
from functools import partial

from starverify.report.comparison import Comparison
from starverify.report.csv_table import csv_lines
from starverify.report.markup_tables import latex_table, markdown_table
from starverify.report.text_table import text_table

TABLE_FORMATS: dict[str, Callable[[Iterable[Comparison]], Iterable[str]]] = {
    "text": partial(map, text_table),
    "markdown": partial(map, markdown_table),
    "csv": csv_lines,
    "latex": partial(map, latex_table),
}
