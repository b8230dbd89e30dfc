"""A batch's verdicts beside the expected ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from starverify.analysis.batch.tasks import Row
from starverify.errors import printable
from starverify.formats.results.expectations import Expectation, Names
from starverify.report.wording import verdict_word
from starverify.verification.result import Result

Expectations: TypeAlias = Mapping[Names, Expectation]


@dataclass(frozen=True)
class Check:
    """`expectation` is None if the file has no row for the instance."""

    row: Row
    expectation: Expectation | None

    @property
    def has_changed(self) -> bool:
        return bool(
            self.expectation and not self.expectation.admits(verdict_word(self.row.outcome))
        )

    @property
    def is_contradicted(self) -> bool:
        """A file that can no longer be read is bad input, and no verdict."""
        return self.has_changed and isinstance(self.row.outcome, Result)

    @property
    def change(self) -> str:
        outcome = self.row.outcome
        reason = f" ({outcome.reason})" if isinstance(outcome, Result) and outcome.reason else ""
        return f"expected {self.expectation}, got {verdict_word(outcome)}{reason}"


def checks_of(rows: Sequence[Row], expectations: Expectations) -> list[Check]:
    return [Check(row, expectations.get((row.task.network, row.task.property))) for row in rows]


def changes_text(checks: Sequence[Check]) -> str:
    """A line for each verdict that has changed or was not checked, and then their counts."""
    changed = [f"CHANGED  {_names(each)}: {each.change}" for each in checks if each.has_changed]
    unlisted = [f"UNLISTED {_names(each)}" for each in checks if not each.expectation]
    counts = [
        f"{len(checks) - len(changed) - len(unlisted)} as expected",
        f"{len(changed)} changed",
        *[f"{len(unlisted)} with no expected verdict"] * bool(unlisted),
    ]
    return "\n".join([*unlisted, *changed, f"Verdicts: {', '.join(counts)}"])


def _names(check: Check) -> str:
    return printable(f"{check.row.task.network}  {check.row.task.property}")
