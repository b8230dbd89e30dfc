"""The CSV file of `batch --output`, with one line for each result. docs/regression.md defines it.

Later versions must still read what this one writes. Columns may be added before the last.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from starverify.errors import InputError
from starverify.formats.csv_rows import csv_line, filled_rows
from starverify.formats.files import read_bytes
from starverify.formats.results.verdict_tables import LARGEST_TABLE
from starverify.formats.text import decode_text

# The cells of one row, by their headings.
Record: TypeAlias = Mapping[str, object]

_FORMAT = "1"
_COLUMNS = (
    *("network", "property", "verdict", "reason", "seconds", "check_seconds", "stars", "lps"),
    *("settled", "warnings", "input", "output", "method", "options", "timeout"),
    *("network_sha256", "property_sha256", "version", "max_memory"),
    *("arithmetic", "only_in_run", "rounding", "failure"),
)
HEADER = f"{csv_line([*_COLUMNS, 'format'])}\n".encode()


def encode(records: Iterable[Record]) -> bytes:
    lines = (f"{csv_line([*map(record.get, _COLUMNS), _FORMAT])}\n" for record in records)
    return "".join(lines).encode(errors="backslashreplace")


def read_records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row and its line. A last line that a kill has cut short is left out."""
    content = read_bytes(path, LARGEST_TABLE)
    whole_lines = content[: max(map(content.rfind, (b"\n", b"\r"))) + 1] or content
    rows = filled_rows(decode_text(whole_lines, path), path)
    _, headings = next(rows, (1, []))
    for line, cells in rows:
        if len(cells) != len(headings):
            raise damaged_row(path, line, f"{len(cells)} cells for {len(headings)} columns")
        record = dict(zip(headings, cells, strict=True))
        if (found := record.get("format")) != _FORMAT:
            message = f"the format is {found}, and this version reads only {_FORMAT}"
            raise InputError.in_file(path, message, line)
        yield line, record


def damaged_row(path: Path, line: int, cause: object) -> InputError:
    return InputError.in_file(path, f"not a row as --output writes it ({cause}); remove it", line)
