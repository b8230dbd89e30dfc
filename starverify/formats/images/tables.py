"""Numbers in CSV files: an image a row, or one image as a column or a grid."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from starverify.arithmetic import Matrix, Vector
from starverify.errors import InputError
from starverify.formats.csv_rows import unpadded
from starverify.formats.images.stored import LABEL_NAMES, Stored
from starverify.formats.text import read_table_text

_MOST_BYTES = 2**27
# A first row that counts from 0 or 1 through this many cells is pandas' header, and no image.
_LEAST_COUNT = 8
_DIGITS = np.arange(10)
# 1,234 is left out, since its comma may part the thousands.
_DECIMAL_COMMA = re.compile(r"(?![+-]?[1-9]\d{0,2},\d{3}$)([+-]?\d*),(\d+(?:[eE][+-]?\d+)?)$")
_ADVICE = "; write decimals with a point, and thousands with no mark"


def read_table(path: Path, size: int) -> Stored:
    """Rows of `size` + 1 cells have a label: in the column that is headed so, or else first."""
    header, table = _read(path)
    if table.shape[1] != size + 1 and "label" not in header:
        return Stored(table)
    column = _named_labels(header)
    if column is None and (any(header) or _may_end_in_labels(table)):
        message = f"has {size + 1:,} columns for {size:,} pixels; head that of the labels `label`"
        raise InputError.in_file(path, message)
    return Stored(np.delete(table, column or 0, axis=1), table[:, column or 0])


def read_label_table(path: Path) -> Matrix:
    """The column that is headed as the labels, or else all of the file's numbers."""
    header, table = _read(path)
    column = _named_labels(header)
    return table if column is None else table[:, column]


def _named_labels(header: list[str]) -> int | None:
    return next((column for column, name in enumerate(header) if name in LABEL_NAMES), None)


def _may_end_in_labels(table: Matrix) -> bool:
    """Whether the first column looks like a dark corner, and the last like digits."""
    first, last = table[:, 0], table[:, -1]
    return bool(not first.any() and last.any() and np.isin(last, _DIGITS).all())


def _read(path: Path) -> tuple[list[str], Matrix]:
    """The columns' names in lower case, as far as they are words, and the numbers below them."""
    header: list[str] = []
    rows: list[Vector] = []
    marks: set[str] = set()
    for line, cells, is_last in _filled_rows(path):
        if not rows and not is_last and _is_header(cells):
            header = header if "label" in header else [cell.lower() for cell in cells]
            continue
        marks.update(filter("".join(cells).__contains__, ".,"))
        try:
            rows.append(_numbers(cells, len(rows[0]) if rows else len(cells)))
        except ValueError as error:
            raise InputError.in_file(path, str(error), line) from None
        if len(marks) > 1:
            raise InputError.in_file(path, f"numbers hold both points and commas{_ADVICE}", line)
    if not rows:
        raise InputError.in_file(path, "holds no row of numbers")
    table = np.array(rows)
    if len(header) != table.shape[1]:
        # It is a title, unless it heads the labels and nothing else.
        is_for_labels = len(header) < table.shape[1] and set(header) <= {"", *LABEL_NAMES}
        if "label" in header and not is_for_labels:
            counts = f"{len(header):,} names, but the rows have {table.shape[1]:,} values"
            raise InputError.in_file(path, f"the header has {counts}")
        return header * is_for_labels, table
    if len(header) > 1 and not header[0] and all(header[1:]):
        # pandas and R number the rows in a column with no name.
        header, table = header[1:], table[:, 1:]
    return ["" if name.isdigit() else name for name in header], table


def _filled_rows(path: Path) -> Iterator[tuple[int, list[str], bool]]:
    """Each row's line, its cells, and whether it is the last."""
    lines = _filled_lines(path)
    # The last line holds data, where the first may be a title.
    last = max(lines, default=0)
    delimiter = next((mark for mark in ";\t," if mark in lines.get(last, "").strip()), " ")
    for number, line in lines.items():
        try:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError.in_file(path, f"not CSV: {error}", number) from None
        yield number, unpadded(row), number == last


def _filled_lines(path: Path) -> dict[int, str]:
    text = read_table_text(path, _MOST_BYTES)
    # A comma parts the cells even where a tab follows it.
    lines = enumerate(text.replace(",\t", ",").split("\n"), start=1)
    return {
        number: line.strip(" ")
        for number, line in lines
        if line.strip(' \t\xa0,;"') and not line.lstrip().startswith("# ")
    }


def _is_header(cells: list[str]) -> bool:
    """Headers hold words, or count their columns. A row with a slip in it is no header."""
    numbers = []
    for cell in cells:
        with suppress(ValueError):
            numbers.append(float(cell.replace(",", ".")))
    counts = any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))
    return not numbers or (counts and len(numbers) >= _LEAST_COUNT)


def _numbers(cells: list[str], width: int) -> Vector:
    try:
        numbers = np.array(cells, np.float64)
    except ValueError:
        numbers = np.array([_number(cell, column) for column, cell in enumerate(cells, start=1)])
    if len(numbers) != width:
        raise ValueError(f"the row has {len(numbers)} values, but the rows above have {width}")
    return numbers


def _number(cell: str, column: int) -> float:
    parts = _DECIMAL_COMMA.match(cell)
    try:
        return float(".".join(parts.groups()) if parts else cell)
    except ValueError:
        advice = _ADVICE * ("," in cell)
        found = f"holds {cell[:40]!r}, which is not a number" if cell else "is empty"
        raise ValueError(f"column {column} {found}{advice}") from None
