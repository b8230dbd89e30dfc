"""Finds a property, or an alternative of one, that no input and output can meet.

Such a property holds for every network, which nearly always means a typing mistake. The outputs
count as free variables, so the answer does not depend on any network.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import NamedTuple

from starverify.formats.vnnlib.bounds import Bounds
from starverify.formats.vnnlib.feasibility import find_conflict
from starverify.formats.vnnlib.formulas import Alternative, Bound, Choice, Comparison, Formula
from starverify.formats.vnnlib.limits import MAX_VACUITY_STEPS, QueryError, Quota
from starverify.formats.vnnlib.writer import VariableName, comparison_text
from starverify.graph.property import Constraint

_MOST_SHOWN = 6
_LONGEST_SHOWN = 80


class Vacuity(NamedTuple):
    """`alternative` is None if the whole formula cannot be met.

    `conflict` is what fails in one of the combinations. A `Choice` in it is a constant false.
    """

    alternative: Alternative | None
    conflict: Sequence[Comparison | Choice]


class _Combination(NamedTuple):
    """What a conjunction comes to, once an option is taken from each of its choices."""

    parts: tuple[Comparison | Choice, ...]
    alternatives: tuple[Alternative, ...]


def find_vacuity(formula: Formula) -> Vacuity | None:
    """None also if the answer takes too many steps. `build_cases` must have accepted the formula.

    An alternative is vacuous only if every combination with the other choices is.
    """
    choices: Formula = [part for part in formula if isinstance(part, Choice)]
    steps = Quota(MAX_VACUITY_STEPS, "too many steps")
    shared = _SharedComparisons(formula, steps)
    conflicts: dict[Alternative | None, Sequence[Comparison | Choice]] = {}
    met: set[Alternative | None] = set()
    try:
        if conflict := shared.own_conflict():
            return Vacuity(None, conflict)
        for parts, alternatives in _combinations(choices, steps):
            # Skip a combination that could show nothing new.
            if None in met and met.issuperset(alternatives):
                continue
            if found := shared.conflict_with(parts):
                for alternative in (None, *alternatives):
                    conflicts.setdefault(alternative, found)
            else:
                met.update((None, *alternatives))
    except QueryError:
        return None
    return next((Vacuity(*item) for item in conflicts.items() if item[0] not in met), None)


def explain(
    vacuity: Vacuity, formula: Formula, places: Sequence[str], name_of: VariableName
) -> str:
    """The message for the user. `places` says where each part of the formula was written."""
    place_of = {
        id(inner): place
        for part, place in zip(formula, places, strict=True)
        for inner in _nested(part)
    }
    order = {key: number for number, key in enumerate(place_of)}
    shown = []
    # A long conflict is mostly the box's bounds, which are the least informative part.
    chosen = sorted(vacuity.conflict, key=lambda part: isinstance(part, Bound))[:_MOST_SHOWN]
    for part in sorted(chosen, key=lambda part: order[id(part)]):
        text = "a false condition" if isinstance(part, Choice) else comparison_text(part, name_of)
        shown.append(
            f"{text[:_LONGEST_SHOWN]}{'...' * (len(text) > _LONGEST_SHOWN)} {place_of[id(part)]}"
        )
    if (rest := len(vacuity.conflict) - len(shown)) > 0:
        shown.append(f"{rest:,} more")
    cause = (
        f"{shown[0]} conflicts with {' and '.join(shown[1:])}"
        if shown[1:]
        else f"there is {shown[0]}"
    )
    if vacuity.alternative:
        effect = f"{vacuity.alternative.name} can never be met, whatever the network"
    else:
        effect = "any network would be safe"
    return f"{effect}: {cause}; if that is intended, give --allow-vacuous"


class _SharedComparisons:
    """The comparisons outside all choices, which belong to every combination."""

    def __init__(self, formula: Formula, steps: Quota) -> None:
        self._bounds = Bounds(part for part in formula if isinstance(part, Bound))
        constraints = [part for part in formula if isinstance(part, Constraint)]
        self._on_inputs = [each for each in constraints if not each.outputs]
        self._on_outputs = [each for each in constraints if each.outputs]
        self._steps = steps

    def own_conflict(self) -> Sequence[Comparison]:
        return self._conflict(self._bounds, self._on_inputs + self._on_outputs)

    def conflict_with(self, parts: Sequence[Comparison | Choice]) -> Sequence[Comparison | Choice]:
        """Call it only if they have no conflict of their own."""
        if falsehoods := [part for part in parts if isinstance(part, Choice)]:
            return falsehoods[:1]
        bounds = Bounds(
            part for part in parts if isinstance(part, Bound) and not self._bounds.implies(part)
        )
        constraints = self._on_outputs + [part for part in parts if isinstance(part, Constraint)]
        if any(bounds) or any(constraint.inputs for constraint in constraints):
            constraints += self._on_inputs
        return self._conflict(bounds, constraints)

    def _conflict(self, tighter: Bounds, constraints: list[Constraint]) -> Sequence[Comparison]:
        def bound_at(position: int, is_upper: bool) -> Bound | None:
            return tighter.at(position, is_upper) or self._bounds.at(position, is_upper)

        for position in tighter.lower.keys() | tighter.upper.keys():
            lower, upper = bound_at(position, False), bound_at(position, True)
            if lower and upper and lower.contradicts(upper):
                return [lower, upper]
        return find_conflict(constraints, bound_at, self._steps)


def _combinations(formula: Formula, steps: Quota) -> Iterator[_Combination]:
    choices = [part for part in formula if isinstance(part, Choice) and part.options]
    plain = tuple(part for part in formula if not (isinstance(part, Choice) and part.options))
    for taken in product(*(_options(choice, steps) for choice in choices)):
        steps.spend(1)
        yield _Combination(
            tuple(chain(plain, *(each.parts for each in taken))),
            tuple(chain(*(each.alternatives for each in taken))),
        )


def _options(choice: Choice, steps: Quota) -> Iterator[_Combination]:
    for option, alternative in zip(choice.options, choice.alternatives, strict=True):
        for parts, inner in _combinations(option, steps):
            yield _Combination(parts, (alternative, *inner) if alternative else inner)


def _nested(part: Comparison | Choice) -> Iterator[Comparison | Choice]:
    yield part
    if isinstance(part, Choice):
        for inner in chain(*part.options):
            yield from _nested(inner)
