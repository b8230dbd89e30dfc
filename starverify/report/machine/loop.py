"""The result of a closed loop as JSON, and its tube as CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from starverify import __version__
from starverify.errors import InputError
from starverify.formats.json_text import json_text
from starverify.formats.output_files import TUBE, replacing
from starverify.formats.results.cells import ERROR
from starverify.report.wording import seconds_record
from starverify.verification.loop.result import LoopResult, Tube


def loop_json(name: str, result: LoopResult) -> str:
    record = {
        "problem": name,
        "verdict": result.verdict,
        "reason": result.reason,
        "seconds": seconds_record(result.seconds),
        "counterexample": asdict(result.counterexample) if result.counterexample else None,
        "proved_until": result.proved_until,
        "settled": result.settled,
        "pieces": result.pieces,
        "arithmetic": result.arithmetic,
        "warnings": result.warnings,
        "version": __version__,
    }
    return json_text(record)


def loop_error_json(name: str, error: InputError) -> str:
    """It has every key too, so that a reader needs no special case."""
    unknown = ("seconds", "counterexample", "proved_until", "settled", "pieces", "arithmetic")
    record = {"problem": name, "verdict": ERROR, "reason": str(error), **dict.fromkeys(unknown)}
    return json_text(record | {"warnings": [], "version": __version__})


def save_tube(tube: Tube, names: Sequence[str], path: Path) -> None:
    """A row for each stretch of time, with the bounds on these quantities."""
    columns = {"time_from": tube.start, "time_to": tube.end}
    for name in names:
        k = tube.names.index(name)
        columns |= {f"{name}_low": tube.lower[:, k], f"{name}_high": tube.upper[:, k]}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [list(columns), *np.column_stack(list(columns.values())).tolist()]
    )
    with replacing(path, TUBE) as file:
        file.write(text.getvalue().encode())
