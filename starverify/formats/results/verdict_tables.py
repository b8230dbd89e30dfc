"""Tables of verdicts, ours or another tool's: a CSV file, or the lines that `--json` prints."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.csv_rows import filled_rows, headed_columns, without_comments
from starverify.formats.results.cells import ERROR
from starverify.formats.text import read_table_text

LARGEST_TABLE = 2**28
_MOST_TITLES = 100

# The headings that each field may have, the best first.
FILE_HEADINGS = {
    "network": ("network", "onnx", "net", "model", "id"),
    "property": ("property", "vnnlib", "prop", "spec", "specification", "query"),
}
_HEADINGS = FILE_HEADINGS | {
    "verdict": ("verdict", "answer", "result", "res", "status", "expected"),
    "expected": ("expected",),
    "seconds": ("seconds", "vt", "runtime", "time", "total"),
    "tool": ("verifier", "tool", "solver", "method"),
    "folder": ("benchmark",),
    "reason": ("reason",),
    "lps": ("lps",),
}

# Rows with no header, by their length. The longer two are those of VNN-COMP's results.
_LAYOUTS = {
    3: {"network": 0, "property": 1, "verdict": 2},
    4: {"network": 0, "property": 1, "verdict": 2, "seconds": 3},
    5: {"network": 1, "property": 2, "verdict": 3, "seconds": 4},
    6: {"network": 1, "property": 2, "verdict": 4, "seconds": 5},
}

_ANSWERS = {
    "safe|unsat|holds|verified": ("SAFE", None),
    "unsafe|sat|violated|falsified": ("UNSAFE", None),
    "unknown|unk": ("UNKNOWN", None),
    r"(\w+_)?timed?[ _-]?out": ("UNKNOWN", "timeout"),
    r"(\w+_)?error\w*|no_result_in_file": (ERROR, None),
}
# In a table of expected verdicts, these admit any.
ANY_ANSWER = "any|open"


def result_rows(
    path: Path, required: Collection[str], usage: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and fields. `usage` is the message for a file that lacks required ones."""
    text = read_table_text(path, LARGEST_TABLE)
    if text.lstrip().startswith("{"):
        return _json_rows(text, path)
    return _csv_rows(without_comments(text, path.parent), path, set(required), usage)


def parse_answer(word: str) -> tuple[str, str | None]:
    """SAFE, UNSAFE, UNKNOWN or ERROR, and the reason if the word gives one."""
    for words, answer in _ANSWERS.items():
        if re.fullmatch(words, word, re.I):
            return answer
    words = "SAFE, UNSAFE, UNKNOWN, unsat, sat, timeout or error"
    raise ValueError(f"{word[:100]!r} is no verdict; write {words}")


def _json_rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    import json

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


def _csv_rows(
    text: str, path: Path, required: set[str], usage: str
) -> Iterator[tuple[int, dict[str, str]]]:
    for delimiter in ",;\t":
        rows = filled_rows(text, path, delimiter)
        # A title has fewer cells than any header.
        first = next(
            (row for row in islice(rows, _MOST_TITLES) if sum(map(bool, row[1])) >= 3), (1, [])
        )
        if has_header := required <= (columns := headed_columns(first[1], _HEADINGS)).keys():
            break
        if required <= (columns := _layout(first[1])).keys():
            rows = iter([first, *rows])
            break
    else:
        raise InputError.in_file(path, usage)
    width = len(first[1])
    for line, cells in rows:
        if has_header and cells == first[1]:
            # Files that are joined end to end repeat their header.
            continue
        if len(cells) > width:
            raise InputError.in_file(
                path, f"{len(cells)} cells, but the first row has {width}", line
            )
        cells = cells + [""] * (width - len(cells))
        fields = {field: cells[column] for field, column in columns.items()}
        if delimiter == ";" and "seconds" in fields:
            fields["seconds"] = fields["seconds"].replace(",", ".")
        yield line, fields


def _layout(cells: list[str]) -> dict[str, int]:
    columns = _LAYOUTS.get(len(cells), {})
    word = cells[columns["verdict"]].partition("|")[0].strip() if columns else ""
    is_verdict = any(re.fullmatch(words, word, re.I) for words in (*_ANSWERS, ANY_ANSWER))
    return columns if is_verdict else {}
