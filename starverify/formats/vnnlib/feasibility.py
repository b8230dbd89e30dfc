"""Decides in exact arithmetic whether linear comparisons can hold together.

This is the general simplex method of Dutertre and de Moura, "A Fast Linear-Arithmetic Solver for
DPLL(T)". Each constraint gets a slack variable with an upper bound, and a strict bound is moved
inward by an infinitesimal. If there is no solution, one row of the tableau names the conflict.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from starverify.formats.vnnlib.formulas import Bound, Comparison
from starverify.formats.vnnlib.limits import Quota
from starverify.graph.property import Constraint

# An input's bound on one side, from its position and whether the upper one is meant.
BoundLookup: TypeAlias = Callable[[int, bool], Bound | None]
# A kind and an index. Bland's rule needs an order on the variables, and any order will do.
_Variable: TypeAlias = tuple[int, int]
_Row: TypeAlias = dict[_Variable, Fraction]
_OUTPUT, _INPUT, _SLACK = range(3)
_BITS_IN_A_STEP = 256


class _Value(NamedTuple):
    """`real + infinitesimal * epsilon`, for any small enough epsilon. Tuples compare rightly."""

    real: Fraction = Fraction(0)
    infinitesimal: Fraction = Fraction(0)

    def plus(self, factor: Fraction, other: "_Value") -> "_Value":
        return _Value(
            self.real + factor * other.real, self.infinitesimal + factor * other.infinitesimal
        )


def find_conflict(
    constraints: Sequence[Constraint], bound_at: BoundLookup, steps: Quota
) -> list[Comparison]:
    """Comparisons that cannot hold together, or none. No two bounds may contradict each other."""
    steps.spend(len(constraints))
    # Outputs have no bounds, so those that are only ever pushed one way can meet their constraints.
    signs = {(index, factor > 0) for each in constraints for index, factor in each.outputs}
    binding = [
        each
        for each in constraints
        if all((index, factor < 0) in signs for index, factor in each.outputs)
    ]
    return _Tableau(binding, bound_at, steps).solve() if binding else []


class _Tableau:
    """Each basic variable is a row: a sum of non-basic variables, which keep to their bounds."""

    def __init__(
        self, constraints: Sequence[Constraint], bound_at: BoundLookup, steps: Quota
    ) -> None:
        self._constraints, self._bound_at, self._steps = constraints, bound_at, steps
        self._rows: dict[_Variable, _Row] = {}
        self._rows_with: dict[_Variable, set[_Variable]] = defaultdict(set)
        self._values: dict[_Variable, _Value] = {}
        for number, constraint in enumerate(constraints):
            row = {(_INPUT, index): factor for index, factor in constraint.inputs}
            row |= {(_OUTPUT, index): factor for index, factor in constraint.outputs}
            steps.spend(len(row))
            slack, total = (_SLACK, number), _Value()
            for variable, factor in row.items():
                if variable not in self._values:
                    start = self._limit(variable, False) or self._limit(variable, True)
                    self._values[variable] = start or _Value()
                total = total.plus(factor, self._values[variable])
                self._rows_with[variable].add(slack)
            self._rows[slack], self._values[slack] = row, total
        # The basic variables that are out of bounds, and whether it is the upper bound.
        self._violated = dict(side for slack in self._rows for side in self._violations(slack))

    def solve(self) -> list[Comparison]:
        while self._violated:
            basic = min(self._violated)
            is_above = self._violated.pop(basic)
            # The side toward which each variable would have to move.
            sides = [(each, (factor > 0) != is_above) for each, factor in self._rows[basic].items()]
            movable = [
                each for each, side in sides if self._values[each] != self._limit(each, side)
            ]
            if not movable:
                causes = (self._comparison(*side) for side in [(basic, is_above), *sides])
                return [cause for cause in causes if cause]
            self._pivot(basic, min(movable), self._limit(basic, is_above) or _Value())
        return []

    def _pivot(self, leaving: _Variable, entering: _Variable, target: _Value) -> None:
        """Move `entering` until `leaving` has the target value, and exchange their roles."""
        old = self._rows.pop(leaving)
        for variable in old:
            self._rows_with[variable].discard(leaving)
        inverse = 1 / old.pop(entering)
        solved = {variable: -factor * inverse for variable, factor in old.items()}
        solved[leaving] = inverse
        change = _Value().plus(inverse, target).plus(-inverse, self._values[leaving])
        self._values[leaving] = target
        self._rows[entering] = {entering: Fraction(1)}
        cost = len(solved) * (1 + inverse.denominator.bit_length() // _BITS_IN_A_STEP)
        for basic in {entering, *self._rows_with.pop(entering)}:
            self._steps.spend(cost)
            row = self._rows[basic]
            weight = row.pop(entering)
            for variable, factor in solved.items():
                row[variable] = row.get(variable, 0) + weight * factor
                self._rows_with[variable].add(basic)
                if not row[variable]:
                    del row[variable]
                    self._rows_with[variable].discard(basic)
            self._values[basic] = self._values[basic].plus(weight, change)
            self._violated.pop(basic, None)
            self._violated.update(self._violations(basic))

    def _violations(self, variable: _Variable) -> Iterator[tuple[_Variable, bool]]:
        value = self._values[variable]
        for is_upper in (False, True):
            if (limit := self._limit(variable, is_upper)) and (
                value > limit if is_upper else value < limit
            ):
                yield variable, is_upper

    def _comparison(self, variable: _Variable, is_upper: bool) -> Comparison | None:
        kind, index = variable
        if kind == _INPUT:
            return self._bound_at(index, is_upper)
        return self._constraints[index] if kind == _SLACK and is_upper else None

    def _limit(self, variable: _Variable, is_upper: bool) -> _Value | None:
        if (comparison := self._comparison(variable, is_upper)) is None:
            return None
        value = comparison.value if isinstance(comparison, Bound) else comparison.bound
        return _Value(value, Fraction(comparison.strict * (-1 if is_upper else 1)))
