"""The formats in which comparisons can be written, each as a stream of pieces."""

from collections.abc import Callable, Iterable
from functools import partial

from starverify.report.tables.comparison import Comparison
from starverify.report.tables.csv_table import csv_lines
from starverify.report.tables.markup_tables import latex_table, markdown_table
from starverify.report.tables.text_table import text_table

TABLE_FORMATS: dict[str, Callable[[Iterable[Comparison]], Iterable[str]]] = {
    "text": partial(map, text_table),
    "markdown": partial(map, markdown_table),
    "csv": csv_lines,
    "latex": partial(map, latex_table),
}
