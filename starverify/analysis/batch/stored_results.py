"""A result as a row of `batch --output`, and back."""

import json
from collections.abc import Mapping
from dataclasses import asdict, astuple
from math import isfinite
from pathlib import Path

from starverify.analysis.batch.provenance import Provenance
from starverify.analysis.batch.tasks import Row, Task
from starverify.decimals import parse_decimal
from starverify.errors import InputError
from starverify.formats.json_text import json_text
from starverify.formats.results.cells import ERROR
from starverify.formats.results.results_csv import Record, damaged_row, read_records
from starverify.frozen import frozen
from starverify.options import Method
from starverify.verification.result import (
    Counterexample,
    Failure,
    Miss,
    Reason,
    Result,
    Rounding,
    Seconds,
    Value,
    Verdict,
)


@frozen(eq=True)
class StoredResult:
    """`options` has only those that existed when the row was written."""

    record: Record
    network: str
    property: str
    options: dict[str, object]
    timeout: float | None
    max_memory: int | None
    provenance: Provenance
    result: Result


def options_text(task: Task) -> str:
    switches = asdict(task.options).items()
    texts = ((name, json.dumps(value, separators=(",", ":"))) for name, value in switches)
    # A space separates two options, so that in a tensor's name is escaped.
    return " ".join(name + "=" + text.replace(" ", r"\u0020") for name, text in texts)


def record_of(row: Row, provenance: Provenance, max_memory: int | None = None) -> Record:
    task, outcome = row.task, row.outcome
    record = {
        "network": task.network,
        "property": task.property,
        "verdict": ERROR if isinstance(outcome, InputError) else outcome.verdict,
        "method": task.method,
        "options": options_text(task),
        "timeout": task.timeout,
        **asdict(provenance),
        "max_memory": max_memory,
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
        "arithmetic": outcome.arithmetic,
        "only_in_run": "true" if outcome.only_in_run else None,
        "rounding": json.dumps(astuple(outcome.rounding)) if outcome.rounding else None,
        "failure": json.dumps(astuple(outcome.failure)) if outcome.failure else None,
        "warnings": json.dumps(outcome.warnings) if outcome.warnings else None,
        **{side: json_text(values) for side, values in witness.items()},
    }


def read_results(path: Path) -> list[StoredResult]:
    """The rows that hold a result, and not an error."""
    results = []
    for line, record in read_records(path):
        try:
            if record["verdict"] != ERROR:
                results.append(_stored(record))
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise damaged_row(path, line, error) from None
    return results


def _numbers(text: str) -> tuple[float, ...]:
    values = json.loads(text, parse_float=parse_decimal, parse_int=parse_decimal)
    return tuple(each if isinstance(each, float) else float(each) for each in values)


def _failure(text: str) -> Failure:
    misses, values, label, became = json.loads(text)
    if label is not None and not misses:
        raise ValueError("a label with no condition")
    return Failure(
        tuple(Miss(str(condition), float(by)) for condition, by in misses),
        tuple(Value(str(variable), str(name), float(value)) for variable, name, value in values),
        *(None if index is None else int(index) for index in (label, became)),
    )


def _stored(record: Mapping[str, str]) -> StoredResult:
    verdict = Verdict(record["verdict"])
    total, check = float(record["seconds"]), float(record["check_seconds"])
    if not isfinite(total + check):
        raise ValueError(f"the time is {total}")
    sides = (_numbers(record[side]) for side in ("input", "output"))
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
        arithmetic="float" if record.get("arithmetic") == "float" else "real",
        only_in_run=bool(record.get("only_in_run")),
        rounding=Rounding(*_numbers(sizes)) if (sizes := record.get("rounding")) else None,
        failure=_failure(text) if (text := record.get("failure")) else None,
    )
    provenance = Provenance(
        record["version"], record["network_sha256"] or None, record["property_sha256"] or None
    )
    options = (pair.split("=", 1) for pair in record["options"].split())
    return StoredResult(
        record,
        record["network"],
        record["property"],
        {name: json.loads(value) for name, value in options},
        float(record["timeout"]) if record["timeout"] else None,
        int(record["max_memory"]) if record.get("max_memory") else None,
        provenance,
        result,
    )
