"""One instance as the page shows it."""

from enum import StrEnum
from typing import NamedTuple

from starverify.analysis.evidence.record import Entry, Statement
from starverify.analysis.evidence.statements import LoopStatement
from starverify.errors import InputError
from starverify.formats.results.cells import ERROR
from starverify.report.text import loop, verdicts
from starverify.report.text.failures import change_text, miss_text, shown_positions
from starverify.verification.loop.result import LoopResult, Trajectory
from starverify.verification.result import Result

UNFINISHED = "UNFINISHED"
# All of a larger counterexample would make the page slow to open.
_MOST_VALUES = 10_000


class ProofStatus(StrEnum):
    CHECKED = "checked"
    REJECTED = "rejected"
    UNCHECKED = "not checked"
    MISSING = "missing"
    NONE = "none"


class ValueRow(NamedTuple):
    """If `is_scaled`, the value `in_units` of the user differs from the network's."""

    variable: str
    value: str
    name: str = ""
    in_units: str = ""
    is_scaled: bool = False


class Finding:
    """`result` is None after an `error`, and for an instance that did not end."""

    def __init__(self, number: int, entry: Entry, statement: Statement) -> None:
        self.number, self.entry, self._statement = number, entry, statement
        outcome = entry.outcome
        self.error = outcome if isinstance(outcome, InputError) else None
        self.result = None if isinstance(outcome, InputError) else outcome
        self.verdict = self.result.verdict if self.result else ERROR if self.error else UNFINISHED
        self.changed = [each.path for each in entry.files if each.has_changed]

    @property
    def has_details(self) -> bool:
        """Whether there is more to say than a row of the table holds."""
        result = self.result
        is_open = result and (result.reason or result.counterexample or result.warnings)
        return bool(is_open or self.error or self.changed)

    @property
    def reasons(self) -> list[str]:
        """Why it is UNKNOWN."""
        if isinstance(self.result, LoopResult):
            return list(loop.reason_lines(self.result))
        if self.result and self.result.reason and self.entry.is_loop:
            return [loop.reason_text(self.result.reason)]
        return list(verdicts.reason_lines(self.result)) if self.result else []

    @property
    def run(self) -> Trajectory | None:
        return self.result.counterexample if isinstance(self.result, LoopResult) else None

    @property
    def misses(self) -> list[str]:
        """One of these conditions had to hold."""
        if self.run:
            return [loop.miss_text(self.run.time, self.run.requirement, self.run.excess)]
        if not (isinstance(self.result, Result) and self.result.failure):
            return []
        conditions, found = self.result.failure.conditions, self.result.counterexample
        if self.entry.is_loop and found:
            return [loop.miss_text(found.output[0], e.condition, e.by) for e in conditions]
        return list(map(miss_text, conditions))

    @property
    def change(self) -> str | None:
        failure = self.result.failure if isinstance(self.result, Result) else None
        return change_text(failure) if failure else None

    @property
    def initial_state(self) -> dict[str, float]:
        """That of a closed loop's counterexample."""
        if self.run:
            return self.run.initial
        assert isinstance(self.result, Result)
        assert self.result.counterexample
        values = self.result.counterexample.input
        states = self._statement.states if isinstance(self._statement, LoopStatement) else []
        if len(states) != len(values):
            states = [f"state {number}" for number in range(1, len(values) + 1)]
        return dict(zip(states, values, strict=True))

    @property
    def spells(self) -> dict[str, list[tuple[float, int]]]:
        disturbances = self.run.disturbances if self.run else {}
        return {name: loop.spells_of(values) for name, values in disturbances.items()}

    @property
    def values(self) -> list[ValueRow]:
        """The counterexample's first few, and any that have a name or are in `misses`."""
        failure = self.result.failure if isinstance(self.result, Result) else None
        known = {each.variable: each for each in failure.values} if failure else {}
        rows = []
        for letter, values in self.vectors.items():
            for index in shown_positions(letter, len(values), failure):
                row = ValueRow(f"{letter}_{index}", str(values[index]))
                if (each := known.get(row.variable)) and each.name != each.variable:
                    is_scaled = each.value != values[index]
                    row = row._replace(
                        name=each.name, in_units=f"{each.value:.9g}", is_scaled=is_scaled
                    )
                rows.append(row)
        return rows

    @property
    def vectors(self) -> dict[str, tuple[float, ...]]:
        found = self.result.counterexample if isinstance(self.result, Result) else None
        return {"X": found.input, "Y": found.output} if found else {}

    @property
    def size(self) -> int:
        return sum(map(len, self.vectors.values()))

    @property
    def is_listed_whole(self) -> bool:
        return self.size <= _MOST_VALUES

    @property
    def proof_status(self) -> ProofStatus:
        if proof := self.entry.proof:
            unaccepted = ProofStatus.REJECTED if proof.objection else ProofStatus.UNCHECKED
            return ProofStatus.CHECKED if proof.acceptance else unaccepted
        is_missing = isinstance(self.result, Result) and self.result.proof
        return ProofStatus.MISSING if is_missing else ProofStatus.NONE

    @property
    def check_command(self) -> list[str]:
        """It succeeds only if the proof shows this verdict in this arithmetic."""
        assert self.entry.proof
        assert self.result
        files = self.entry.proof.files
        paths = map(str, (files.network, files.property, files.proof))
        claim = "--expect", self.verdict.lower(), "--arithmetic", self.result.arithmetic
        names = (f"./{path}" if path.startswith("-") else path for path in paths)
        return ["starverify", "check", *names, *claim]
