"""A counterexample, and why it is one, in words."""

from collections.abc import Iterator, Sequence

from starverify.errors import printable
from starverify.report.wording import MOST_VALUES_SHOWN
from starverify.verification.result import Counterexample, Failure, Miss


def failure_lines(failure: Failure) -> Iterator[str]:
    if change := change_text(failure):
        yield change
    misses = [printable(miss_text(each)) for each in failure.conditions]
    if len(misses) > 1:
        yield "one of these must hold:"
        misses = [f"  {miss}" for miss in misses]
    yield from misses[:MOST_VALUES_SHOWN]
    if len(misses) > MOST_VALUES_SHOWN:
        yield f"  ... --json gives all {len(misses)}"


def miss_text(miss: Miss) -> str:
    return f"{miss.condition} fails by {miss.by:.6g}"


def change_text(failure: Failure) -> str | None:
    """For a classifier: "7 became 3"."""
    if failure.label is None:
        return None
    names = {each.variable: each.name for each in failure.values if each.name != each.variable}
    before, after = (names.get(f"Y_{index}", index) for index in (failure.label, failure.became))
    return f"{before} {'became' if failure.conditions[0].by else 'is tied with'} {after}"


def counterexample_lines(found: Counterexample, failure: Failure | None) -> Iterator[str]:
    yield "counterexample"
    yield from _assignments("X", found.input, failure)
    yield from _assignments("Y", found.output, failure)


def shown_positions(letter: str, size: int, failure: Failure | None) -> list[int]:
    """The first few, and any that have a name or are in a condition that fails."""
    known = {each.variable for each in failure.values} if failure else set()
    return [i for i in range(size) if i < MOST_VALUES_SHOWN or f"{letter}_{i}" in known]


def _assignments(letter: str, values: Sequence[float], failure: Failure | None) -> Iterator[str]:
    known = {each.variable: each for each in failure.values} if failure else {}
    shown = shown_positions(letter, len(values), failure)
    for index in shown:
        variable, note = f"{letter}_{index}", ""
        if (each := known.get(variable)) and each.value != values[index]:
            note = f"  ({each.name} = {each.value:.9g})"
        elif each and each.name != variable:
            note = f"  ({each.name})"
        yield f"  {variable} = {values[index]}{note}"
    if len(shown) < len(values):
        yield f"  ... --json and --result-file give all {len(values)} values of {letter}"
