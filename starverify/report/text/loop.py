"""The result of a closed loop as plain text."""

from collections.abc import Iterator, Mapping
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


def _details(result: LoopResult) -> Iterator[str]:
    until = f"{result.proved_until:.15g}"
    if result.verdict is Verdict.SAFE:
        yield f"proved up to time {until}"
    if result.reason:
        yield f"{result.reason}: {_EXPLANATIONS[result.reason]}"
        share = share_text(result.settled)
        yield f"proved before time {until} for the whole initial set, and fully for {share} of it"
    seconds = seconds_text(result.seconds.total)
    yield f"VT {seconds} s, pieces {result.pieces}, arithmetic {result.arithmetic}"
    if result.counterexample:
        yield from _trajectory(result.counterexample)


def _trajectory(run: Trajectory) -> Iterator[str]:
    excess = float(Context(prec=4, rounding=ROUND_FLOOR).create_decimal(run.excess))
    yield "counterexample"
    yield f"  from {_values(run.initial, '')}"
    for name, values in run.disturbances.items():
        spells = [f"{value} for {len(list(same))}" for value, same in groupby(values)]
        more = ", ... (--json gives all)" * (len(spells) > MOST_VALUES_SHOWN)
        if spells:
            spells[0] += " of the periods"
            yield f"  with {name} = {', then '.join(spells[:MOST_VALUES_SHOWN])}{more}"
    yield f"  at time {run.time}, {run.requirement} fails by at least {excess:g}"
    yield f"  where {_values(run.state, '.6g')}"


def _values(state: Mapping[str, float], style: str) -> str:
    return ", ".join(f"{name} = {value:{style}}" for name, value in state.items())
