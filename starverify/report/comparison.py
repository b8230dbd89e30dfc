"""Methods side by side on many networks, in the layout of the paper's Tables 1 and 2."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from starverify.analysis.batch import Row
from starverify.errors import InputError
from starverify.report.network_ids import network_ids
from starverify.report.wording import ERROR, seconds_text
from starverify.search.result import Method, Reason, Result, Verdict

Outcomes = Sequence[Result | InputError]


@dataclass(frozen=True)
class Comparison:
    """The cells of one property's table, ready for any output format.

    A line of `body` or `footer` is a label, then Res., VT and Imp. for each method.
    """

    title: str
    methods: Sequence[str]
    body: list[list[str]]
    footer: list[list[str]]


def comparisons(
    rows: Iterable[Row], networks: Sequence[str], methods: Sequence[Method]
) -> Iterator[Comparison]:
    """Yield each table once it is full. Rows come by property, then network, then method."""
    ids = network_ids(networks)
    remaining = iter(rows)
    while block := list(islice(remaining, len(networks) * len(methods))):
        columns = {
            method: [row.outcome for row in block if row.task.method is method]
            for method in methods
        }
        first = columns[methods[0]]
        body = [[name] for name in ids]
        footer = [["VT"], ["SAFE"], ["Imp."]]
        for column in columns.values():
            cells = [*map(_cells, column, first), *_footer_cells(column, first)]
            for line, more in zip(body + footer, cells, strict=True):
                line.extend(more)
        yield Comparison(block[0].task.property, methods, body, footer)


def _cells(outcome: Result | InputError, first: Result | InputError) -> list[str]:
    if isinstance(outcome, InputError):
        return [ERROR, "-", "-"]
    # An approximate method's usual reason would only widen the table.
    reason = "" if outcome.reason in (None, Reason.IMPRECISE) else f" ({outcome.reason})"
    time = seconds_text(outcome.seconds.total)
    return [f"{outcome.verdict}{reason}", time, _improvement([outcome], [first])]


def _footer_cells(column: Outcomes, first: Outcomes) -> list[list[str]]:
    results = [outcome for outcome in column if isinstance(outcome, Result)]
    seconds = sum(result.seconds.total for result in results)
    safe = sum(result.verdict is Verdict.SAFE for result in results)
    return [
        ["", seconds_text(seconds), ""],
        [f"{safe}/{len(column)}", "", ""],
        ["", "", _improvement(column, first)],
    ]


def _improvement(column: Outcomes, first: Outcomes) -> str:
    """The first method's time over this method's, on the networks where both have a time."""
    own_seconds = first_seconds = 0.0
    for own, other in zip(column, first, strict=True):
        if isinstance(own, Result) and isinstance(other, Result):
            own_seconds += own.seconds.total
            first_seconds += other.seconds.total
    if not own_seconds:
        return "-"
    ratio = first_seconds / own_seconds
    decimals = 2 if ratio < 1 else 1 if ratio < 100 else 0
    return f"{ratio:.{decimals}f}x"
