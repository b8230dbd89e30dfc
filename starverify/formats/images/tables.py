"""Numbers in CSV files: an image a row, or one image as a column or a grid. Text is left out."""

import csv
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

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
# 1,234 is left out, since its comma may separate thousands.
_DECIMAL_COMMA = re.compile(r"(?![+-]?[1-9]\d{0,2},\d{3}$)([+-]?\d*),(\d+(?:[eE][+-]?\d+)?)$")
_ADVICE = "; write decimals with a point, and thousands with no mark"
_WORD = re.compile(r"[^\W\d_]{2}")
_MISSING_VALUE = re.compile(r"na|none|null|#.*[!?]", re.IGNORECASE)
# Such a column is text even if it is empty.
_NOTE_NAMES = ("note", "notes", "comment", "comments")


class _Table(NamedTuple):
    """The columns of numbers with their names, if any, and the names of the columns of text."""

    header: list[str]
    numbers: Matrix
    text_names: list[str]


def read_table(path: Path, size: int, label_name: str | None = None) -> Stored:
    """Rows of `size` + 1 numbers have a label: in the column that is headed so, or else first."""
    header, table, text_names = _read(path)
    names = (label_name.lower(),) if label_name else LABEL_NAMES
    column = _column_named(header, names)
    # A grid's column may be called `y`, so only a plain heading counts at another width.
    if table.shape[1] != size + 1 and (label_name or "label").lower() not in header:
        doubts = (f"the column {x!r} holds names, not numbers" for x in text_names if x in names)
        return Stored(table, label_doubt=next(doubts, None))
    if column is None and (label_name or any(header) or _may_end_in_labels(table)):
        advice = "head that of the labels `label`, or name it with --labels"
        raise InputError.in_file(path, f"has {size + 1:,} columns for {size:,} pixels; {advice}")
    return Stored(np.delete(table, column or 0, axis=1), table[:, column or 0])


def read_label_table(path: Path) -> Matrix:
    """The column that is headed as the labels, or else all of the file's numbers."""
    header, table, text_names = _read(path)
    column = _column_named(header, LABEL_NAMES)
    if column is None and _column_named(text_names, LABEL_NAMES) is not None:
        raise InputError.in_file(path, "the labels are names, and must be the outputs' numbers")
    return table if column is None else table[:, column]


def _column_named(header: list[str], names: Sequence[str]) -> int | None:
    return next((header.index(name) for name in names if name in header), None)


def _may_end_in_labels(table: Matrix) -> bool:
    """Whether the first column looks like a dark corner, and the last like digits."""
    first, last = table[:, 0], table[:, -1]
    return bool(not first.any() and last.any() and np.isin(last, _DIGITS).all())


def _read(path: Path) -> _Table:
    lines = _filled_lines(path)
    delimiter = _delimiter(lines[max(lines)]) if lines else ","
    cells_at = partial(_cells, path, lines, delimiter)
    header: list[str] = []
    # The last line holds data, whatever it looks like.
    for line in list(lines)[:-1]:
        if not _is_header(cells := cells_at(line)):
            break
        header = header if "label" in header else [cell.lower() for cell in cells]
        del lines[line]

    text_columns = _text_columns(lines, cells_at)
    text_columns |= {column for column, name in enumerate(header) if name in _NOTE_NAMES}
    rows: list[Vector] = []
    marks: set[str] = set()
    for line in lines:
        cells = cells_at(line)
        columns = [column for column in range(len(cells)) if column not in text_columns]
        cells = [cells[column] for column in columns]
        marks.update(filter("".join(cells).__contains__, ".,"))
        try:
            rows.append(_numbers(cells, columns, len(rows[0]) if rows else len(cells)))
        except ValueError as error:
            raise InputError.in_file(path, str(error), line) from None
        if len(marks) > 1:
            raise InputError.in_file(path, f"numbers hold both points and commas{_ADVICE}", line)
    if not (rows and len(rows[0])):
        raise InputError.in_file(path, "holds no row of numbers")
    text_names = [name for column, name in enumerate(header) if column in text_columns]
    header = [name for column, name in enumerate(header) if column not in text_columns]
    return _Table(*_matched(header, np.array(rows), path), text_names)


def _matched(header: list[str], table: Matrix, path: Path) -> tuple[list[str], Matrix]:
    """The header, as far as it names the table's columns by words, and those columns."""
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


def _text_columns(lines: dict[int, str], cells_at: Callable[[int], list[str]]) -> set[int]:
    """The columns that have a word and never a number. A word among numbers is a mistake."""
    columns = {
        column
        for line, text in lines.items()
        if _WORD.search(text)
        for column, cell in enumerate(cells_at(line))
        if _WORD.search(cell) and not _MISSING_VALUE.fullmatch(cell)
    }
    for cells in map(cells_at, lines if columns else ()):
        columns -= {each for each in columns if each < len(cells) and _is_number(cells[each])}
    return columns


def _delimiter(line: str) -> str:
    """A comma may be a decimal mark, and a note may hold a semicolon."""
    commas = line.count(",")
    for mark in ";\t":
        if 2 * line.strip().count(mark) >= max(commas, 1):
            return mark
    return "," if commas else " "


def _cells(path: Path, lines: dict[int, str], delimiter: str, line: int) -> list[str]:
    try:
        return unpadded(next(csv.reader([lines[line]], delimiter=delimiter, skipinitialspace=True)))
    except csv.Error as error:
        raise InputError.in_file(path, f"not CSV: {error}", line) from None


def _filled_lines(path: Path) -> dict[int, str]:
    text = read_table_text(path, _MOST_BYTES)
    # A comma separates cells even where a tab follows it.
    lines = enumerate(text.replace(",\t", ",").split("\n"), start=1)
    return {
        number: line.strip(" ")
        for number, line in lines
        if line.strip(' \t\xa0,;"') and not line.lstrip().startswith("# ")
    }


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _is_header(cells: list[str]) -> bool:
    """Headers hold words, or count their columns. A row with one typo is no header."""
    numbers = [float(cell.replace(",", ".")) for cell in cells if _is_number(cell)]
    counts = any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))
    return not numbers or (counts and len(numbers) >= _LEAST_COUNT)


def _numbers(cells: list[str], columns: list[int], width: int) -> Vector:
    try:
        numbers = np.array(cells, np.float64)
    except ValueError:
        numbers = np.array(list(map(_number, cells, columns)))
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
        raise ValueError(f"column {column + 1} {found}{advice}") from None
