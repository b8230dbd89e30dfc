"""Results as plain text. A line that gives a verdict starts with it, so that grep finds it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import inf

from starverify.analysis.batch.tasks import Row, Task
from starverify.errors import printable
from starverify.formats.results.cells import ERROR, is_loop
from starverify.report.wording import outcome_line, seconds_text, share_text, verdict_word
from starverify.verification.result import Reason, Result, Rounding, Verdict

_EXPLANATIONS = {
    Reason.TIMEOUT: "the time ran out with {settled} of the search settled",
    Reason.IMPRECISE: "the over-approximation meets the unsafe set; -m auto can decide",
    Reason.NUMERICAL: "the margin is within rounding error, or no counterexample replays",
    Reason.ROUNDING: "the property holds over the real numbers, but {rounding}",
    Reason.MEMORY: "the memory ran out",
    Reason.INTERRUPTED: "the search was interrupted",
}


def instance_name(task: Task) -> str:
    return printable(task.network if is_loop(task.network) else f"{task.network}  {task.property}")


def detailed_results(rows: Iterable[Row]) -> Iterator[str]:
    """Yield a paragraph for each row that could be read."""
    for row in rows:
        if isinstance(row.outcome, Result):
            details = (f"  {line}" for line in _details(row.outcome))
            yield "\n".join([f"{row.outcome.verdict}  {instance_name(row.task)}", *details])


def lines_and_summary(rows: Iterable[Row]) -> Iterator[str]:
    """Yield a line for each row as it comes, and then the count of each verdict."""
    counts: Counter[str] = Counter()
    seconds, arithmetics = 0.0, set()
    for row in rows:
        counts[verdict_word(row.outcome)] += 1
        if isinstance(row.outcome, Result):
            seconds += row.outcome.seconds.total
            arithmetics.add(row.outcome.arithmetic)
        yield outcome_line(row.outcome, instance_name(row.task))
    tally = ", ".join(f"{counts[word]} {word}" for word in (*Verdict, ERROR))
    covered = f"; arithmetic {' and '.join(sorted(arithmetics))}" * bool(arithmetics)
    yield f"\nTotal {counts.total()}: {tally}; VT {seconds_text(seconds)} s{covered}"


def reason_lines(result: Result) -> Iterator[str]:
    """Why the verdict is UNKNOWN, if it is."""
    if result.reason:
        facts = {"settled": share_text(result.settled), "rounding": _rounding_text(result.rounding)}
        yield f"{result.reason}: {_EXPLANATIONS[result.reason].format(**facts)}"
    if (sizes := result.rounding) and sizes.error < inf:
        yield f"closest input: margin {sizes.margin:.3g}, rounding of a run {sizes.error:.3g}"
    if result.bound is not None:
        yield f"best bound: the margin is at least {result.bound:.4g}, and a proof needs above 0"


def _details(result: Result) -> Iterator[str]:
    yield from reason_lines(result)
    seconds = result.seconds
    times = {"RT": seconds.reach, "ST": seconds.check, "VT": seconds.total}
    yield ", ".join(f"{name} {seconds_text(time)} s" for name, time in times.items())
    effort = f"stars {result.stars}, LPs {result.lps}"
    yield f"method {result.method}, {effort}, arithmetic {result.arithmetic}"
    if (proof := result.proof) and proof.file:
        yield f"proof {printable(proof.file)}, in {seconds_text(proof.seconds)} s more"
    if result.only_in_run:
        yield "only the run fails: over the real numbers, the property holds at this input"
    if result.counterexample:
        from starverify.report.text.failures import counterexample_lines, failure_lines

        yield from failure_lines(result.failure) if result.failure else ()
        yield from counterexample_lines(result.counterexample, result.failure)


def _rounding_text(rounding: Rounding | None) -> str:
    if rounding and rounding.error == inf:
        return "a run may overflow; narrow the region, or give --arithmetic real"
    return "by less than a run may round; move its threshold, or give --arithmetic real"
