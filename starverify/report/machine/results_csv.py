"""The CSV file of `batch --output`, with one line for each result. docs/regression.md defines it.

Later versions must still read what this one writes. Columns may be added before the last.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from math import isfinite
from pathlib import Path
from typing import TypeAlias

from starverify.analysis.batch.provenance import Provenance
from starverify.analysis.batch.tasks import Row, Task
from starverify.errors import InputError
from starverify.formats.csv_rows import csv_line, filled_rows
from starverify.formats.files import read_bytes
from starverify.formats.results.verdict_tables import LARGEST_TABLE
from starverify.formats.text import decode_text
from starverify.options import Method
from starverify.report.wording import ERROR, verdict_word
from starverify.verification.result import Counterexample, Reason, Result, Seconds, Verdict

# The cells of one row, by their headings.
Record: TypeAlias = Mapping[str, object]

_FORMAT = "1"
_COLUMNS = (
    *("network", "property", "verdict", "reason", "seconds", "check_seconds", "stars", "lps"),
    *("settled", "warnings", "input", "output", "method", "options", "timeout"),
    *("network_sha256", "property_sha256", "version", "format"),
)
HEADER = f"{csv_line(_COLUMNS)}\n".encode()


@dataclass(frozen=True)
class StoredResult:
    network: str
    property: str
    options: str
    timeout: float | None
    provenance: Provenance
    result: Result


def options_text(task: Task) -> str:
    switches = asdict(task.options).items()
    return " ".join(f"{name}={json.dumps(value)}" for name, value in switches)


def record_of(row: Row, provenance: Provenance) -> Record:
    task, outcome = row.task, row.outcome
    record = {
        "network": task.network,
        "property": task.property,
        "verdict": verdict_word(outcome),
        "method": task.method,
        "options": options_text(task),
        "timeout": task.timeout,
        **asdict(provenance),
        "format": _FORMAT,
    }
    if isinstance(outcome, InputError):
        return record | {"reason": " ".join(str(outcome).split())}
    witness = asdict(outcome.counterexample) if outcome.counterexample else {}
    return record | {
        "reason": outcome.reason,
        "seconds": f"{outcome.seconds.total:.6f}",
        "check_seconds": f"{outcome.seconds.check:.6f}",
        "stars": outcome.stars,
        "lps": outcome.lps,
        "settled": outcome.settled,
        "warnings": json.dumps(outcome.warnings) if outcome.warnings else None,
        **{side: json.dumps(values) for side, values in witness.items()},
    }


def encode(records: Iterable[Record]) -> bytes:
    lines = (f"{csv_line(map(record.get, _COLUMNS))}\n" for record in records)
    return "".join(lines).encode(errors="backslashreplace")


def read_results(path: Path) -> list[tuple[Record, StoredResult]]:
    """The rows that hold a result. A last line that a kill has cut short is left out."""
    content = read_bytes(path, LARGEST_TABLE)
    whole_lines = content[: max(map(content.rfind, (b"\n", b"\r"))) + 1] or content
    rows = filled_rows(decode_text(whole_lines, path), path)
    _, headings = next(rows, (1, list(_COLUMNS)))
    if "format" not in headings or "version" not in headings:
        message = "cannot be resumed: it must start with the header of --output, with commas"
        raise InputError.in_file(path, message)
    results: list[tuple[Record, StoredResult]] = []
    for line, cells in rows:
        record = dict(zip(headings, cells, strict=False))
        if record.get("format", _FORMAT) != _FORMAT and len(cells) == len(headings):
            message = f"the format is {record['format']}, and this version reads only {_FORMAT}"
            raise InputError.in_file(path, message, line)
        try:
            if len(cells) != len(headings):
                raise ValueError(f"{len(cells)} cells for {len(headings)} columns")
            if record["verdict"] != ERROR:
                results.append((record, _stored(record)))
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            message = f"not a row as --output writes it ({error}); remove it to resume"
            raise InputError.in_file(path, message, line) from None
    return results


def _stored(record: Mapping[str, str]) -> StoredResult:
    verdict = Verdict(record["verdict"])
    total, check = float(record["seconds"]), float(record["check_seconds"])
    if not isfinite(total + check):
        raise ValueError(f"the time is {total}")
    sides = (tuple(map(float, json.loads(record[side]))) for side in ("input", "output"))
    if verdict is not Verdict.UNSAFE and record["input"]:
        raise ValueError(f"{verdict} with a counterexample")
    result = Result(
        Method(record["method"]),
        verdict,
        Reason(record["reason"]) if record["reason"] or verdict is Verdict.UNKNOWN else None,
        int(record["stars"]),
        int(record["lps"]),
        Seconds(total - check, check),
        float(record["settled"]),
        Counterexample(*sides) if verdict is Verdict.UNSAFE else None,
        tuple(map(str, json.loads(record["warnings"] or "[]"))),
    )
    provenance = Provenance(
        record["version"], record["network_sha256"] or None, record["property_sha256"] or None
    )
    timeout = float(record["timeout"]) if record["timeout"] else None
    return StoredResult(
        record["network"], record["property"], record["options"], timeout, provenance, result
    )
