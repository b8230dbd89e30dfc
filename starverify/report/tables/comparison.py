"""Methods side by side on many networks, in the layout of the paper's Tables 1 and 2."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

from starverify.analysis.batch.tasks import Row
from starverify.errors import InputError
from starverify.formats.results.baselines import Entry
from starverify.formats.results.cells import ERROR
from starverify.frozen import frozen
from starverify.options import Method
from starverify.report.tables.baseline import Baseline
from starverify.report.tables.network_ids import network_ids
from starverify.report.wording import seconds_text
from starverify.verification.result import Reason, Result, Verdict

# An entry for each network. A baseline may lack some.
Column: TypeAlias = Sequence[Entry | None]

_NOTHING = "-"


@frozen(eq=True)
class Comparison:
    """One property's table. The first column is the base of Imp.

    A line of `body` or `footer` is a label, then Res., VT and Imp. for each column.
    """

    title: str
    networks: Sequence[str]
    columns: dict[str, Column]

    @property
    def caption(self) -> str:
        """The title, and the arithmetic of our own verdicts. A baseline states none."""
        entries = (entry for column in self.columns.values() for entry in column)
        kinds = sorted({entry.arithmetic for entry in entries if entry and entry.arithmetic})
        return self.title + f" (arithmetic {' and '.join(kinds)})" * bool(kinds)

    @property
    def base(self) -> Column:
        return next(iter(self.columns.values()))

    @property
    def body(self) -> list[list[str]]:
        cells = [map(_cells, column, self.base) for column in self.columns.values()]
        return _lines(network_ids(self.networks), cells)

    @property
    def footer(self) -> list[list[str]]:
        cells = [_footer_cells(column, self.base) for column in self.columns.values()]
        return _lines(["VT", "LPs", "SAFE", "Imp."], cells)

    def contradictions(self) -> Iterator[str]:
        """A sentence for each network that one column calls SAFE and another UNSAFE."""
        for network, *entries in zip(self.networks, *self.columns.values(), strict=True):
            named = zip(self.columns, entries, strict=True)
            says = {entry.verdict: name for name, entry in named if entry}
            if Verdict.SAFE in says and Verdict.UNSAFE in says:
                safe, unsafe = says[Verdict.SAFE], says[Verdict.UNSAFE]
                yield f"{network} with {self.title}: {safe} says SAFE, but {unsafe} says UNSAFE"


def comparisons(
    rows: Iterable[Row],
    networks: Sequence[str],
    methods: Sequence[Method],
    baseline: Baseline | None = None,
) -> Iterator[Comparison]:
    """Yield each table once it is full. Rows come by property, then network, then method."""
    remaining = iter(rows)
    while block := list(islice(remaining, len(networks) * len(methods))):
        title = block[0].task.property
        columns: dict[str, Column] = {}
        for tool, entries in (baseline or {}).items():
            name = tool
            while name in methods or name in columns:
                name += " (baseline)"
            columns[name] = [entries.get((network, title)) for network in networks]
        for method in methods:
            columns[method] = [_entry(row.outcome) for row in block if row.task.method is method]
        yield Comparison(title, networks, columns)


def improvement(column: Column, base: Column) -> float | None:
    """The base's time over this column's, on the networks where both have a time."""
    own_seconds = base_seconds = 0.0
    for own, other in zip(column, base, strict=True):
        if own and other and own.seconds is not None and other.seconds is not None:
            own_seconds += own.seconds
            base_seconds += other.seconds
    return base_seconds / own_seconds if own_seconds else None


def _entry(outcome: Result | InputError) -> Entry:
    if isinstance(outcome, InputError):
        return Entry(ERROR, str(outcome))
    seconds = outcome.seconds.total
    return Entry(
        outcome.verdict, outcome.reason, seconds, outcome.stars, outcome.lps, outcome.arithmetic
    )


def _lines(labels: Sequence[str], columns: Sequence[Iterable[list[str]]]) -> list[list[str]]:
    return [
        [label, *(cell for group in groups for cell in group)]
        for label, *groups in zip(labels, *columns, strict=True)
    ]


def _cells(entry: Entry | None, base: Entry | None) -> list[str]:
    if entry is None:
        return [_NOTHING] * 3
    # An approximate method's usual reason would only widen the table.
    has_reason = entry.verdict == Verdict.UNKNOWN and entry.reason not in (None, Reason.IMPRECISE)
    return [
        f"{entry.verdict} ({entry.reason})" if has_reason else entry.verdict,
        _NOTHING if entry.seconds is None else seconds_text(entry.seconds),
        _improvement_text([entry], [base]),
    ]


def _footer_cells(column: Column, base: Column) -> list[list[str]]:
    entries = [entry for entry in column if entry]
    times = [entry.seconds for entry in entries if entry.seconds is not None]
    lps = [entry.lps for entry in entries if entry.lps is not None]
    safe = sum(entry.verdict == Verdict.SAFE for entry in entries)
    return [
        ["", seconds_text(sum(times)) if times else _NOTHING, ""],
        ["", str(sum(lps)) if lps else _NOTHING, ""],
        [f"{safe}/{len(entries)}", "", ""],
        ["", "", _improvement_text(column, base)],
    ]


def _improvement_text(column: Column, base: Column) -> str:
    ratio = improvement(column, base)
    if ratio is None:
        return _NOTHING
    decimals = 2 if ratio < 1 else 1 if ratio < 100 else 0
    return f"{ratio:.{decimals}f}x"
