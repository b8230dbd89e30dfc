"""Results of other runs and other tools, to compare times with."""

import math
from collections.abc import Mapping
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.results.cells import ERROR
from starverify.formats.results.verdict_tables import parse_answer, result_rows
from starverify.frozen import frozen

_USAGE = "expected a header with network, property, verdict and seconds, or rows of just those four"


@frozen(eq=True)
class Entry:
    """One answer to one instance. `verdict` is SAFE, UNSAFE, UNKNOWN or ERROR."""

    verdict: str
    reason: str | None = None
    seconds: float | None = None
    stars: int | None = None
    lps: int | None = None
    arithmetic: str | None = None


@frozen(eq=True)
class Record:
    """The names are the file's own. `property` is empty if the file has no such column."""

    line: int
    tool: str
    network: str
    property: str
    entry: Entry


def read_baseline(path: Path) -> list[Record]:
    """A row that names no tool takes the file's name for it."""
    records = []
    for line, fields in result_rows(path, ("network", "verdict", "seconds"), _USAGE):
        try:
            records.append(_record(line, fields, path.stem))
        except ValueError as error:
            raise InputError.in_file(path, str(error), line) from None
    if not records:
        raise InputError.in_file(path, "no results")
    return records


def _record(line: int, fields: Mapping[str, str], default_tool: str) -> Record:
    verdict, reason = parse_answer(fields["verdict"])
    if not fields["network"] or fields.get("property") == "":
        raise ValueError("the name of the network or of the property is missing")
    lps = fields.get("lps", "").removesuffix(".0")
    entry = Entry(
        verdict,
        reason or fields.get("reason") or None,
        None if verdict == ERROR else _seconds(fields["seconds"]),
        lps=int(lps) if lps.isdecimal() else None,
    )
    network, name = (
        "/".join(filter(None, [fields.get("folder"), fields[key]])) if key in fields else ""
        for key in ("network", "property")
    )
    return Record(line, fields.get("tool") or default_tool, network, name, entry)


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
