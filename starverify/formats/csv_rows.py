"""Rows of CSV, as people and spreadsheets save them. Text that we write stays text there."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from starverify.errors import InputError

# A spreadsheet takes such a cell for a formula, unless it is escaped by an apostrophe. Text that
# looks escaped already is escaped again, so that reading undoes writing.
_FORMULA = re.compile(r"'*[=+@\t\r-]")
_HEADING_SUFFIX = re.compile(r"([\W_]+(s|secs?|seconds|path|file|name|verdict|result))?\W*$")
_COMMENT = re.compile(r'^[ \t]*"?(#[^\n,;\t"]*).*', re.MULTILINE)


def csv_line(cells: Iterable[object]) -> str:
    """One row, without the end of its line. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerow(
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
    )
    return text.getvalue().removesuffix("\r\n")


def filled_rows(text: str, path: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """As `rows_as_typed`, for a file that `csv_line` may have written."""
    for line, cells in rows_as_typed(text, path, delimiter):
        yield line, list(map(_unescaped, cells))


def rows_as_typed(text: str, path: Path, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, without its padding, and the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    while (row := _next_row(reader, len(text), path)) is not None:
        if cells := unpadded(row):
            yield line, cells
        line = reader.line_num + 1


def without_comments(text: str, folder: Path) -> str:
    """Blank each line that starts with `#`, unless its first cell names a file in `folder`."""

    def kept(line: re.Match[str]) -> str:
        return line[0] if os.path.lexists(folder / line[1].strip()) else ""

    return _COMMENT.sub(kept, text)


def headed_columns(cells: Sequence[str], headings: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The column of each field that has one of its `headings`, which come best first."""
    found = [_HEADING_SUFFIX.sub("", cell.lower()[:100], count=1) for cell in cells]
    return {
        field: found.index(name)
        for field, names in headings.items()
        for name in reversed(names)
        if name in found
    }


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


def _unescaped(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
