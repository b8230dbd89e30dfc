"""Results as plain text. A line that gives a verdict starts with it, so that grep finds it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from starverify.analysis.batch.tasks import Row, Task
from starverify.errors import printable
from starverify.formats.results.verdict_tables import ERROR
from starverify.report.wording import (
    MOST_VALUES_SHOWN,
    outcome_line,
    seconds_text,
    share_text,
    verdict_word,
)
from starverify.verification.result import Reason, Result, Verdict

_EXPLANATIONS = {
    Reason.TIMEOUT: "the time ran out with {settled} of the search settled",
    Reason.IMPRECISE: "the over-approximation meets the unsafe set; -m auto can decide",
    Reason.NUMERICAL: "the margin is within rounding error, or no counterexample replays",
    Reason.MEMORY: "the memory ran out",
}


def instance_name(task: Task) -> str:
    return printable(f"{task.network}  {task.property}")


def detailed_results(rows: Iterable[Row]) -> Iterator[str]:
    """Yield a paragraph for each row that could be read."""
    for row in rows:
        if isinstance(row.outcome, Result):
            details = (f"  {line}" for line in _details(row.outcome))
            yield "\n".join([f"{row.outcome.verdict}  {instance_name(row.task)}", *details])


def lines_and_summary(rows: Iterable[Row]) -> Iterator[str]:
    """Yield a line for each row as it comes, and then the count of each verdict."""
    counts: Counter[str] = Counter()
    seconds = 0.0
    for row in rows:
        counts[verdict_word(row.outcome)] += 1
        if isinstance(row.outcome, Result):
            seconds += row.outcome.seconds.total
        yield outcome_line(row.outcome, instance_name(row.task))
    tally = ", ".join(f"{counts[word]} {word}" for word in (*Verdict, ERROR))
    yield f"\nTotal {counts.total()}: {tally}; VT {seconds_text(seconds)} s"


def _details(result: Result) -> Iterator[str]:
    if result.reason:
        explanation = _EXPLANATIONS[result.reason].format(settled=share_text(result.settled))
        yield f"{result.reason}: {explanation}"
    if result.bound is not None:
        yield f"best bound: the margin is at least {result.bound:.4g}, and a proof needs above 0"
    seconds = result.seconds
    times = {"RT": seconds.reach, "ST": seconds.check, "VT": seconds.total}
    yield ", ".join(f"{name} {seconds_text(time)} s" for name, time in times.items())
    yield f"method {result.method}, stars {result.stars}, LPs {result.lps}"
    if result.counterexample:
        yield "counterexample"
        yield from _assignments("X", result.counterexample.input)
        yield from _assignments("Y", result.counterexample.output)


def _assignments(name: str, values: Sequence[float]) -> Iterator[str]:
    for index, value in enumerate(values[:MOST_VALUES_SHOWN]):
        yield f"  {name}_{index} = {value}"
    if len(values) > MOST_VALUES_SHOWN:
        yield f"  ... --json and --result-file give all {len(values)} values of {name}"
