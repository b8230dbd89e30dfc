"""A batch's verdicts beside the expected ones."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from starverify.analysis.batch.tasks import Row
from starverify.errors import printable
from starverify.formats.results.expectations import Expectations, Names
from starverify.frozen import frozen
from starverify.report.wording import verdict_word
from starverify.verification.result import Result


class Kind(StrEnum):
    CHANGED = "CHANGED"
    UNLISTED = "UNLISTED"
    DROPPED = "DROPPED"


@frozen(eq=True)
class Mismatch:
    """A difference between a batch and its expected verdicts. A dropped instance has no `row`."""

    kind: Kind
    names: Names
    message: str
    row: Row | None = None

    @property
    def is_regression(self) -> bool:
        """A file that can no longer be read is bad input, and no verdict."""
        return self.row is None or isinstance(self.row.outcome, Result)


def find_mismatches(rows: Sequence[Row], expectations: Expectations) -> Iterator[Mismatch]:
    for row in rows:
        names, outcome = (row.task.network, row.task.property), row.outcome
        verdict, expected = verdict_word(outcome), expectations.listed.get(names)
        reason = f" ({outcome.reason})" if isinstance(outcome, Result) and outcome.reason else ""
        if expected is None:
            yield Mismatch(Kind.UNLISTED, names, f"no expected verdict, got {verdict}{reason}", row)
        elif not expected.admits(verdict):
            yield Mismatch(Kind.CHANGED, names, f"expected {expected}, got {verdict}{reason}", row)
    for names, expected in expectations.dropped.items():
        yield Mismatch(Kind.DROPPED, names, f"expected {expected}, but it is not in the list")


def mismatches_text(mismatches: Sequence[Mismatch], row_count: int) -> str:
    """A line for each, and then their counts."""
    lines = [f"{each.kind:<8} {'  '.join(each.names)}: {each.message}" for each in mismatches]
    changed, unlisted, dropped = (sum(each.kind is kind for each in mismatches) for kind in Kind)
    counts = [
        f"{row_count - changed - unlisted} as expected",
        f"{changed} changed",
        *[f"{unlisted} with no expected verdict"] * bool(unlisted),
        *[f"{dropped} dropped from the list"] * bool(dropped),
    ]
    return "\n".join([*map(printable, lines), f"Verdicts: {', '.join(counts)}"])
