"""The result of a closed loop as plain text."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_FLOOR, Context
from itertools import groupby

from starverify.errors import printable
from starverify.report.wording import MOST_VALUES_SHOWN, seconds_text, share_text
from starverify.verification.loop.result import LoopResult, Trajectory
from starverify.verification.result import Reason, Verdict

_EXPLANATIONS = {
    Reason.TIMEOUT: "the time ran out",
    Reason.IMPRECISE: "even a single initial state could be neither proved nor refuted; widen a "
    "requirement, narrow the disturbances, or try --arithmetic real",
    Reason.ROUNDING: "a run of the controller may overflow; give --arithmetic real",
    Reason.MEMORY: "the memory ran out",
}


def loop_text(name: str, result: LoopResult) -> str:
    lines = [f"{result.verdict}  {name}", *(f"  {line}" for line in _details(result))]
    return "\n".join(map(printable, lines))


def reason_text(reason: Reason) -> str:
    return f"{reason}: {_EXPLANATIONS[reason]}"


def reason_lines(result: LoopResult) -> Iterator[str]:
    """Why the verdict is UNKNOWN, if it is."""
    if result.reason:
        yield reason_text(result.reason)
        until, share = f"{result.proved_until:.15g}", share_text(result.settled)
        yield f"proved before time {until} for the whole initial set, and fully for {share} of it"


def miss_text(time: float, requirement: str, excess: float) -> str:
    least = float(Context(prec=4, rounding=ROUND_FLOOR).create_decimal(excess))
    return f"at time {time}, {requirement} fails by at least {least:g}"


def spells_of(values: Sequence[float]) -> list[tuple[float, int]]:
    """A disturbance's values in turn, with the number of periods that each lasts."""
    return [(value, len(list(same))) for value, same in groupby(values)]


def _details(result: LoopResult) -> Iterator[str]:
    if result.verdict is Verdict.SAFE:
        yield f"proved up to time {result.proved_until:.15g}"
    yield from reason_lines(result)
    seconds = seconds_text(result.seconds.total)
    yield f"VT {seconds} s, pieces {result.pieces}, arithmetic {result.arithmetic}"
    if result.counterexample:
        yield from _trajectory(result.counterexample)


def _trajectory(run: Trajectory) -> Iterator[str]:
    yield "counterexample"
    yield f"  from {_values(run.initial, '')}"
    for name, values in run.disturbances.items():
        spells = [f"{value} for {periods}" for value, periods in spells_of(values)]
        more = ", ... (--json gives all)" * (len(spells) > MOST_VALUES_SHOWN)
        if spells:
            spells[0] += " of the periods"
            yield f"  with {name} = {', then '.join(spells[:MOST_VALUES_SHOWN])}{more}"
    yield f"  {miss_text(run.time, run.requirement, run.excess)}"
    yield f"  where {_values(run.state, '.6g')}"


def _values(state: Mapping[str, float], style: str) -> str:
    return ", ".join(f"{name} = {value:{style}}" for name, value in state.items())
