"""The list of instances of a benchmark: rows of `network,property[,seconds]`, as in VNN-COMP."""

import os
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.csv_rows import headed_columns, rows_as_typed, without_comments
from starverify.formats.results.cells import is_loop, parse_seconds
from starverify.formats.results.verdict_tables import FILE_HEADINGS
from starverify.formats.text import read_table_text
from starverify.frozen import frozen

MAX_BYTES = 20_000_000
_LONGEST_EXCERPT = 200
_MOST_TITLES = 100

_USAGE = "network,property[,seconds]"
_HEADINGS = FILE_HEADINGS | {"timeout": ("timeout", "time limit", "limit", "seconds", "time")}
_STANDARD_COLUMNS = {"network": 0, "property": 1, "timeout": 2}
_DELIMITERS = ",;\t"
_NUMBER = re.compile(r"[\d.,]+(e[+-]?\d+)?", re.IGNORECASE)
# Excel's way to name the delimiter.
_SEP_LINE = re.compile(r'\s*"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)


@frozen(eq=True)
class Instance:
    """The names are as the list gives them, relative to the list's folder."""

    network: str
    property: str
    timeout: float | None = None


def read_instances(path: Path) -> list[Instance]:
    """A header may put the columns in any order. Notes, titles and comments are left out."""
    text = without_comments(read_table_text(path, MAX_BYTES), path.parent)
    if declared := _SEP_LINE.match(text):
        text = "\n" * declared[0].count("\n") + text[declared.end() :]
    delimiter = declared[1] if declared else _delimiter(text, path)
    rows = list(rows_as_typed(text, path, delimiter))
    start, columns = _find_header(rows, path.parent)
    header = rows[start - 1][1] if start else []
    instances = []
    for line, cells in rows[start:]:
        try:
            if cells != header:
                _check_extra_cells(cells, columns, header, delimiter)
                instances.append(_parse_instance(cells, columns, delimiter))
        except ValueError as error:
            raise InputError.in_file(path, str(error), line) from None
    if not instances:
        raise InputError.in_file(path, f"no instances; each row is {_USAGE}")
    return instances


def _delimiter(text: str, path: Path) -> str:
    """The one that gives a known header, or else the first in the last line, outside quotes."""
    for delimiter in _DELIMITERS:
        top = islice(rows_as_typed(text, path, delimiter), _MOST_TITLES)
        if any(_named_columns(cells) for _, cells in top):
            return delimiter
    last_line = re.sub('"[^"]*"', "", text).rstrip().rpartition("\n")[2].strip()
    return next((mark for mark in last_line if mark in _DELIMITERS), ",")


def _find_header(rows: list[tuple[int, list[str]]], folder: Path) -> tuple[int, Mapping[str, int]]:
    """The index of the first instance, and the column of each field.

    A row that may name a file is never a title or a header, so that no instance is lost unseen.
    """
    unknown_header = 0
    for index, (_, cells) in enumerate(rows[:_MOST_TITLES], start=1):
        if is_loop(cells[0]):
            break
        if len(cells) > 1 and any(_may_name_a_file(cell, folder) for cell in cells[:2]):
            break
        if columns := _named_columns(cells):
            return index, columns
        if re.search(r"\.(onnx|nnet|vnnlib)\b", " ".join(cells), re.IGNORECASE):
            break
        if len(cells) > 1 and not unknown_header:
            unknown_header = index
    return unknown_header, _STANDARD_COLUMNS


def _may_name_a_file(cell: str, folder: Path) -> bool:
    # A folder called `onnx` or `vnnlib` often lies beside a list with those headings.
    is_there = os.path.lexists(folder / cell) and not (folder / cell).is_dir()
    return is_there or bool(re.search(r"\.[^\W\d]\w*$", cell))


def _named_columns(cells: list[str]) -> dict[str, int]:
    columns = headed_columns(cells, _HEADINGS)
    if not columns.keys() >= FILE_HEADINGS.keys():
        return {}
    # A header may leave the seconds unnamed.
    return {"timeout": 2} | columns if len(cells) == 2 else columns


def _check_extra_cells(
    cells: list[str], columns: Mapping[str, int], header: list[str], delimiter: str
) -> None:
    """Cells outside `columns` are notes, unless they may be part of an instance."""
    for column, cell in enumerate(cells):
        is_note = column not in columns.values()
        if "\n" in cell and (not is_note or delimiter in cell.partition("\n")[2]):
            raise ValueError("a quote is not closed on this line")
        if not is_note:
            continue
        if column >= len(header) and (_NUMBER.fullmatch(cell) or cell.endswith(".vnnlib")):
            raise _malformed(cells)
        is_after_files = column == 2 and set(columns.values()) == {0, 1}
        if is_after_files and _NUMBER.fullmatch(cell) and "note" not in header[2].lower():
            advice = "head it `timeout` or `notes`"
            raise ValueError(f"the column {header[2]!r} may hold time limits; {advice}")


def _parse_instance(cells: list[str], columns: Mapping[str, int], delimiter: str) -> Instance:
    fields = {name: cells[column] for name, column in columns.items() if column < len(cells)}
    if problem := next(filter(is_loop, (fields.get(name, "") for name in FILE_HEADINGS)), None):
        if _NUMBER.fullmatch(fields.get("property", "")) and not fields.get("timeout"):
            fields["timeout"] = fields.pop("property")
        if any(fields.get(name) not in (None, "", problem) for name in FILE_HEADINGS):
            raise ValueError(f"{problem} names its own controller; write {problem}[,seconds]")
        fields |= dict.fromkeys(FILE_HEADINGS, problem)
    if not (fields.get("network") and fields.get("property")):
        raise _malformed(cells)
    seconds = fields.get("timeout", "")
    if delimiter == ";":
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", seconds):
            raise ValueError(f"the mark in {seconds!r} may separate thousands; leave it out")
        seconds = seconds.replace(",", ".")
    timeout = parse_seconds(seconds) if seconds else None
    return Instance(fields["network"], fields["property"], timeout)


def _malformed(cells: list[str]) -> ValueError:
    found = ",".join(cells)[:_LONGEST_EXCERPT]
    return ValueError(f"expected {_USAGE} with commas, but found {found!r}")
