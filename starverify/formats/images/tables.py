"""Numbers in CSV files: an image a row, or one image as a column or a grid."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.formats.images.stored import LABEL_NAMES, MOST_BYTES, Stored
from starverify.formats.text import read_text

# A first row that counts from 0 or 1 through this many cells is pandas' header, and no image.
_LEAST_COUNT = 8


def read_table(path: Path, size: int | None = None) -> Stored:
    """The labels are the column that is headed so, or the first if rows have `size` + 1 cells."""
    header: list[str] = []
    rows: list[Vector] = []
    for line, cells in _filled_rows(path):
        if not rows and _is_header(cells):
            header = [cell.lower() for cell in cells]
            continue
        try:
            rows.append(_numbers(cells, len(rows[0]) if rows else len(cells)))
        except ValueError as error:
            raise InputError.in_file(path, str(error), line) from None
    if not rows:
        raise InputError.in_file(path, "holds no row of numbers")
    table = np.array(rows)
    if len(header) != table.shape[1]:
        header = []
    if header[:1] == [""]:
        # pandas and R number the rows in a column with no name.
        header, table = header[1:], table[:, 1:]
    named = [column for column, name in enumerate(header) if name in LABEL_NAMES]
    if table.shape[1] - 1 != size:
        return Stored(table)
    column = named[0] if named else 0
    return Stored(np.delete(table, column, axis=1), table[:, column])


def _filled_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = {
        number: line.strip(" ")
        for number, line in enumerate(read_text(path, MOST_BYTES).split("\n"), start=1)
        if line.strip() and not line.lstrip().startswith("#")
    }
    # The last line holds data, where the first may be a title.
    last = next(reversed(lines.values()), "")
    delimiter = next((mark for mark in ";,\t" if mark in last), " ")
    for number, line in lines.items():
        try:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError.in_file(path, f"not CSV: {error}", number) from None
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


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
    try:
        return float(cell)
    except ValueError:
        advice = "; write decimals with a point" if "," in cell else ""
        found = f"holds {cell[:40]!r}, which is not a number" if cell else "is empty"
        raise ValueError(f"column {column} {found}{advice}") from None
