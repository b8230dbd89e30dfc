"""The results of `compare`, `monotonic` and `probability`, as plain text and as JSON."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from starverify.formats.json_text import json_text
from starverify.report.text.sets import SHORTFALLS, finite, interval_text, vector_text
from starverify.report.wording import seconds_record, seconds_text
from starverify.verification.result import Result

if TYPE_CHECKING:
    from starverify.analysis.refining.comparison import Comparison
    from starverify.analysis.refining.likelihood import Probability


def comparison_report(found: "Comparison", names: Mapping[str, object], as_json: bool) -> str:
    if as_json:
        return _json(found, {**names, "input": found.input, "output": found.output})
    lines = [f"largest difference in {interval_text(found.lower, found.upper)}"]
    if found.input is not None:
        lines.append(f"  the lower end is in Y_{found.output}, at X = {vector_text(found.input)}")
    return "\n".join(_lines(found, lines))


def probability_report(found: "Probability", names: Mapping[str, object], as_json: bool) -> str:
    if as_json:
        return _json(found, names)
    line = f"probability of an unsafe input in {interval_text(found.lower, found.upper)}"
    return "\n".join(_lines(found, [line]))


def pair_report(result: Result, names: Mapping[str, object], as_json: bool) -> str:
    """A verdict on two runs, whose counterexample holds one after the other."""
    inputs = outputs = None
    if found := result.counterexample:
        inputs, outputs = (
            [each[: len(each) // 2], each[len(each) // 2 :]] for each in (found.input, found.output)
        )
    if as_json:
        keys = "verdict", "reason", "arithmetic", "only_in_run", "settled", "warnings"
        own = {"inputs": inputs, "outputs": outputs, "seconds": seconds_record(result.seconds)}
        return json_text({**names, **{key: getattr(result, key) for key in keys}, **own})
    note = f" ({result.reason})" if result.reason else " (only the run fails)" * result.only_in_run
    lines = [f"{result.verdict}{note}"]
    for run, point, output in zip(("first", "second"), inputs or (), outputs or (), strict=False):
        lines += [f"  {run:<6} X = {vector_text(point)}", f"         Y = {vector_text(output)}"]
    seconds = seconds_text(result.seconds.total)
    return "\n".join([*lines, f"  {seconds} s, arithmetic {result.arithmetic}"])


def _lines(found: "Comparison | Probability", own: list[str]) -> Iterator[str]:
    if found.verdict:
        yield found.verdict
    yield from own
    if found.reason:
        yield f"  {found.reason}: {SHORTFALLS[found.reason]}"
    seconds = seconds_text(found.effort.seconds.total)
    yield f"  boxes {found.effort.stars}, {seconds} s, arithmetic {found.arithmetic}"


def _json(found: "Comparison | Probability", own: Mapping[str, object]) -> str:
    return json_text(
        {
            **own,
            "lower": found.lower,
            "upper": finite(found.upper),
            "verdict": found.verdict,
            "reason": found.reason,
            "arithmetic": found.arithmetic,
            "boxes": found.effort.stars,
            "seconds": seconds_record(found.effort.seconds),
            "warnings": found.warnings,
        }
    )
