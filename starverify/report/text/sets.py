"""The results of `reach` and `counterset`, as plain text and as JSON."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from math import isfinite

from starverify.analysis.batch.tasks import Task
from starverify.analysis.reach.counter_inputs import CounterInputs
from starverify.analysis.reach.ranges import Reach
from starverify.analysis.reach.reach_analysis import UnfinishedError
from starverify.analysis.reach.volumes import Share
from starverify.formats.json_text import json_text
from starverify.report.wording import (
    MOST_VALUES_SHOWN,
    seconds_record,
    seconds_text,
    share_text,
)
from starverify.verification.result import Reason, Statistics

_DIGITS = 9
_DOWN, _UP = Context(_DIGITS, ROUND_FLOOR), Context(_DIGITS, ROUND_CEILING)

_EXPLANATIONS = {
    Reason.TIMEOUT: "the time ran out with {settled} of the set built",
    Reason.NUMERICAL: "the numbers are too large for their rounding to be bounded",
    Reason.ROUNDING: "a run of the file may overflow; --arithmetic real leaves the runs out",
    Reason.MEMORY: "the memory ran out",
}

# Why refined bounds, which hold all the same, are further apart than was asked.
SHORTFALLS = {
    Reason.TIMEOUT: "the time ran out before the bounds were close enough",
    Reason.MEMORY: "the memory ran out before the bounds were close enough",
    Reason.INTERRUPTED: "the bounds are those that had been proved",
    Reason.ROUNDING: "the rest of the gap is within what rounding may change",
    Reason.NUMERICAL: "some value may be undefined, or is too large to bound",
}


def reach_text(task: Task, outcome: Reach | UnfinishedError) -> str:
    lines = _range_lines(outcome) if isinstance(outcome, Reach) else ()
    return _paragraph(task, outcome, lines)


def counter_inputs_text(task: Task, outcome: CounterInputs | UnfinishedError) -> str:
    lines = _counter_lines(outcome) if isinstance(outcome, CounterInputs) else ()
    return _paragraph(task, outcome, lines)


def reach_json(task: Task, outcome: Reach | UnfinishedError) -> str:
    own: dict[str, object] = dict.fromkeys(
        ["lower", "upper", "lower_inputs", "upper_inputs", "lower_attained", "upper_attained"]
    )
    if isinstance(outcome, Reach):
        if outcome.ranges:
            own["lower"] = list(map(finite, outcome.ranges.lower.tolist()))
            own["upper"] = list(map(finite, outcome.ranges.upper.tolist()))
        if outcome.attained is not None:
            own["lower_attained"], own["upper_attained"] = outcome.attained.tolist()
        if outcome.lowest_at is not None and outcome.highest_at is not None:
            own["lower_inputs"] = outcome.lowest_at.tolist()
            own["upper_inputs"] = outcome.highest_at.tolist()
    return _json(task, outcome, own)


def counter_inputs_json(task: Task, outcome: CounterInputs | UnfinishedError) -> str:
    keys = "unsafe_stars", "polytopes", "volume_fraction", "volume_error", "samples"
    own: dict[str, object] = dict.fromkeys(keys)
    if isinstance(outcome, CounterInputs):
        own |= {"unsafe_stars": outcome.unsafe_stars, "polytopes": outcome.polytopes}
        own["samples"] = list(map(asdict, outcome.samples))
        if outcome.share:
            own |= {"volume_fraction": outcome.share.fraction, "volume_error": outcome.share.error}
    return _json(task, outcome, own)


def interval_text(lower: float, upper: float) -> str:
    """Rounded outward."""
    return f"[{_DOWN.create_decimal(lower):g}, {_UP.create_decimal(upper):g}]"


def finite(number: float) -> float | None:
    """JSON has no infinity."""
    return number if isfinite(number) else None


def volume_text(share: Share) -> str:
    percent = f"{100 * share.fraction:.4g}%"
    if percent == "100%" and share.fraction < 1 - 1e-8:
        percent = f"{100 * share.fraction:.8g}%"
    return f"{percent} +- {100 * share.error:.2g}%" if share.points else percent


def _json(
    task: Task, outcome: Reach | CounterInputs | UnfinishedError, own: dict[str, object]
) -> str:
    effort = outcome.effort
    return json_text(
        {
            "network": task.network,
            "property": task.property,
            "method": task.method,
            "reason": None if isinstance(outcome, CounterInputs) else outcome.reason,
            "arithmetic": None if isinstance(outcome, UnfinishedError) else outcome.arithmetic,
            "stars": effort.stars,
            **own,
            "lps": effort.lps,
            "seconds": seconds_record(effort.seconds),
            "settled": effort.settled,
            "warnings": () if isinstance(outcome, UnfinishedError) else outcome.warnings,
        }
    )


def _paragraph(
    task: Task, outcome: Reach | CounterInputs | UnfinishedError, lines: Iterable[str]
) -> str:
    if isinstance(outcome, UnfinishedError):
        explanation = _EXPLANATIONS[outcome.reason]
        lines = [
            f"{outcome.reason}: {explanation.format(settled=share_text(outcome.effort.settled))}"
        ]
    covered = "" if isinstance(outcome, UnfinishedError) else f", arithmetic {outcome.arithmetic}"
    return "\n  ".join([_heading(task, outcome.effort) + covered, *lines])


def _heading(task: Task, effort: Statistics) -> str:
    seconds = seconds_text(effort.seconds.total)
    return f"method {task.method}, stars {effort.stars}, LPs {effort.lps}, {seconds} s"


def _range_lines(reach: Reach) -> Iterator[str]:
    if not reach.ranges:
        yield "no output is reachable"
        return
    for index, (lower, upper) in enumerate(
        zip(reach.ranges.lower, reach.ranges.upper, strict=True)
    ):
        yield f"Y_{index} in {interval_text(lower, upper)}"
        if reach.attained is not None:
            low, high = reach.attained[:, index].tolist()
            yield f"  attains {_UP.create_decimal(low):g} and {_DOWN.create_decimal(high):g}"
        if reach.lowest_at is not None and reach.highest_at is not None:
            yield f"  lowest at  X = {vector_text(reach.lowest_at[index].tolist())}"
            yield f"  highest at X = {vector_text(reach.highest_at[index].tolist())}"
    if reach.reason:
        yield f"{reach.reason}: {SHORTFALLS[reach.reason]}"


def _counter_lines(found: CounterInputs) -> Iterator[str]:
    yield f"unsafe stars {found.unsafe_stars}, polytopes {found.polytopes}"
    if not found.polytopes:
        yield "no input of the region is unsafe"
    elif not found.share:
        yield "the region is too thin for a share of its volume to be measured"
    else:
        points = found.share.points
        how = f"95% confidence, from {points} random inputs" if points else "exact"
        yield f"unsafe share of the region: {volume_text(found.share)} ({how})"
    for number, sample in enumerate(found.samples, start=1):
        yield f"sample {number}"
        yield f"  X = {vector_text(sample.input)}"
        yield f"  Y = {vector_text(sample.output)}"


def vector_text(values: Sequence[float]) -> str:
    shown = list(map(str, values[:MOST_VALUES_SHOWN]))
    if len(values) > MOST_VALUES_SHOWN:
        shown.append(f"... --json gives all {len(values)}")
    return f"({', '.join(shown)})"
