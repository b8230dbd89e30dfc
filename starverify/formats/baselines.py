"""Results of other runs and other tools: a CSV file, or the lines that `--json` prints."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.text import read_text

_LARGEST_FILE = 2**26

# The headings that each field may have, the best first.
_HEADINGS = {
    "network": ("network", "onnx", "net", "model", "id"),
    "property": ("property", "vnnlib", "prop", "spec"),
    "verdict": ("verdict", "answer", "result", "res", "status"),
    "seconds": ("seconds", "vt", "runtime", "time", "total"),
    "tool": ("verifier", "tool", "solver", "method"),
    "folder": ("benchmark",),
    "reason": ("reason",),
    "lps": ("lps",),
}
_HEADING_SUFFIX = re.compile(r"([\W_]+(s|secs?|seconds|path|file|name))?\W*$")

# Rows with no header, by their length. The longer two are those of VNN-COMP's results.
_LAYOUTS = {
    4: {"network": 0, "property": 1, "verdict": 2, "seconds": 3},
    5: {"network": 1, "property": 2, "verdict": 3, "seconds": 4},
    6: {"network": 1, "property": 2, "verdict": 4, "seconds": 5},
}

_ANSWERS = {
    "safe|unsat|holds|verified": ("SAFE", None),
    "unsafe|sat|violated|falsified": ("UNSAFE", None),
    "unknown|unk": ("UNKNOWN", None),
    r"(\w+_)?timed?[ _-]?out": ("UNKNOWN", "timeout"),
    r"(\w+_)?error\w*|no_result_in_file": ("ERROR", None),
}

_EXPECTED = (
    "expected a header with network, property, verdict and seconds, or rows of just those four"
)


@dataclass(frozen=True)
class Entry:
    """One answer to one instance. `verdict` is SAFE, UNSAFE, UNKNOWN or ERROR."""

    verdict: str
    reason: str | None = None
    seconds: float | None = None
    stars: int | None = None
    lps: int | None = None


@dataclass(frozen=True)
class Record:
    """The names are the file's own. `property` is empty if the file has no such column."""

    line: int
    tool: str
    network: str
    property: str
    entry: Entry


def read_baseline(path: Path) -> list[Record]:
    """A row that names no tool takes the file's name for it."""
    text = read_text(path, _LARGEST_FILE)
    rows = _json_rows if text.lstrip().startswith("{") else _csv_rows
    records = []
    for line, fields in rows(text, path):
        try:
            records.append(_record(line, fields, path.stem))
        except ValueError as error:
            raise InputError.in_file(path, str(error), line) from None
    if not records:
        raise InputError.in_file(path, "no results")
    return records


def _record(line: int, fields: Mapping[str, str], default_tool: str) -> Record:
    answer = _answer(fields["verdict"])
    if answer is None:
        words = "SAFE, UNSAFE, UNKNOWN, unsat, sat, timeout or error"
        raise ValueError(f"{fields['verdict']!r} is no verdict; write {words}")
    if not fields["network"] or fields.get("property") == "":
        raise ValueError("the name of the network or of the property is missing")
    verdict, reason = answer
    lps = fields.get("lps", "").removesuffix(".0")
    entry = Entry(
        verdict,
        reason or fields.get("reason") or None,
        None if verdict == "ERROR" else _seconds(fields["seconds"]),
        lps=int(lps) if lps.isdecimal() else None,
    )
    network, name = (
        "/".join(filter(None, [fields.get("folder"), fields[key]])) if key in fields else ""
        for key in ("network", "property")
    )
    return Record(line, fields.get("tool") or default_tool, network, name, entry)


def _answer(word: str) -> tuple[str, str | None] | None:
    matches = (answer for words, answer in _ANSWERS.items() if re.fullmatch(words, word, re.I))
    return next(matches, None)


def _seconds(text: str) -> float | None:
    if text.lower() in ("", "-", "na", "n/a", "nan"):
        return None
    try:
        seconds = float(text.removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise ValueError(f"the time must be a number of seconds such as 1234.5, not {text!r}")
    return seconds


def _json_rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for line, content in enumerate(text.split("\n"), 1):
        if content.strip():
            try:
                row = json.loads(content)
                fields = {key: row[key] for key in ("network", "property", "verdict")}
                fields |= {"tool": row["method"], "reason": row["reason"], "lps": row["lps"]}
                fields["seconds"] = row["seconds"] and row["seconds"]["total"]
            except (ValueError, KeyError, TypeError, RecursionError):
                raise InputError.in_file(path, "not a line that --json prints", line) from None
            yield line, {key: "" if value is None else str(value) for key, value in fields.items()}


def _csv_rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for delimiter in ",;\t":
        rows = _filled_rows(text, delimiter, path)
        # A title has fewer cells than any header.
        first = next((row for row in rows if sum(map(bool, row[1])) >= 3), (1, []))
        if columns := _header(first[1]):
            break
        if columns := _layout(first[1]):
            rows = iter([first, *rows])
            break
    else:
        raise InputError.in_file(path, _EXPECTED)
    width = len(first[1])
    for line, cells in rows:
        if cells == first[1] and _header(cells):
            # Files that are joined end to end repeat their header.
            continue
        if len(cells) > width:
            raise InputError.in_file(
                path, f"{len(cells)} cells, but the first row has {width}", line
            )
        cells = cells + [""] * (width - len(cells))
        fields = {field: cells[column] for field, column in columns.items()}
        if delimiter == ";":
            fields["seconds"] = fields["seconds"].replace(",", ".")
        yield line, fields


def _filled_rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            # An apostrophe keeps a spreadsheet from taking a cell for a formula.
            cells = [re.sub(r"^'(?=[=+@-])", "", cell.strip()) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError.in_file(path, f"not CSV: {error}", reader.line_num) from None


def _header(cells: list[str]) -> dict[str, int]:
    """The column of each field, or nothing if this is no header."""
    headings = [_HEADING_SUFFIX.sub("", cell.lower()[:100], count=1) for cell in cells]
    columns = {
        field: headings.index(name)
        for field, names in _HEADINGS.items()
        for name in reversed(names)
        if name in headings
    }
    return columns if {"network", "verdict", "seconds"} <= columns.keys() else {}


def _layout(cells: list[str]) -> dict[str, int]:
    columns = _LAYOUTS.get(len(cells), {})
    return columns if columns and _answer(cells[columns["verdict"]]) else {}
