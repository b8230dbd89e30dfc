"""One JSON object a row, for programs."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from math import isfinite

from starverify.analysis.batch.provenance import InputFiles
from starverify.analysis.batch.tasks import Row
from starverify.errors import InputError
from starverify.formats.json_text import json_text
from starverify.formats.results.cells import ERROR
from starverify.report.wording import seconds_record
from starverify.verification.result import Rounding


def json_lines(rows: Iterable[Row], files: InputFiles | None = None) -> Iterator[str]:
    files = files or InputFiles()
    for row in rows:
        settings = {"options": asdict(row.task.options), "timeout": row.task.timeout}
        yield json_text(_record(row) | settings | asdict(files.provenance(row.task)))


def _record(row: Row) -> dict[str, object]:
    task, outcome = row.task, row.outcome
    names = {"network": task.network, "property": task.property, "method": task.method}
    if isinstance(outcome, InputError):
        # Every object has every key, so that a reader needs no special case.
        unmeasured = ("stars", "lps", "seconds", "counterexample", "settled", "bound")
        unproved = ("arithmetic", "only_in_run", "rounding", "failure", "proof")
        return {
            **names,
            "verdict": ERROR,
            "reason": str(outcome),
            **dict.fromkeys(unmeasured + unproved),
            "warnings": [],
        }
    return {
        **names,
        "verdict": outcome.verdict,
        "reason": outcome.reason,
        "stars": outcome.stars,
        "lps": outcome.lps,
        "seconds": seconds_record(outcome.seconds),
        "counterexample": asdict(outcome.counterexample) if outcome.counterexample else None,
        "failure": outcome.failure and asdict(outcome.failure),
        "settled": outcome.settled,
        "bound": outcome.bound,
        "arithmetic": outcome.arithmetic,
        "only_in_run": outcome.only_in_run,
        "rounding": outcome.rounding and _sizes(outcome.rounding),
        "proof": outcome.proof and asdict(outcome.proof),
        "warnings": outcome.warnings,
    }


def _sizes(rounding: Rounding) -> dict[str, float | None]:
    """JSON has no infinity."""
    return {name: size if isfinite(size) else None for name, size in asdict(rounding).items()}
