"""Rows of CSV in which text stays text when a spreadsheet opens them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from starverify.errors import InputError

# A spreadsheet takes such a cell for a formula, unless an apostrophe is put before it. Text that
# looks as if it had been guarded is guarded again, so that reading undoes writing.
_FORMULA = re.compile(r"'*[=+@\t\r-]")


def csv_line(cells: Iterable[object]) -> str:
    """One row, without the end of its line. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerow(
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
    )
    return text.getvalue().removesuffix("\r\n")


def filled_rows(text: str, path: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, without its padding, and the line on which it ends."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    while (row := _next_row(reader, len(text), path)) is not None:
        if cells := unpadded(row):
            yield reader.line_num, list(map(_unguarded, cells))


def unpadded(row: Iterable[str]) -> list[str]:
    """Without the spaces around each cell, and the empty cells that a spreadsheet adds."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _next_row(reader: Iterator[list[str]], longest: int, path: Path) -> list[str] | None:
    # A counterexample for an image is longer than the module's limit, which all its users share.
    usual = csv.field_size_limit(longest + 1)
    try:
        return next(reader, None)
    except csv.Error as error:
        raise InputError.in_file(path, f"not CSV: {error}") from None
    finally:
        csv.field_size_limit(usual)


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
