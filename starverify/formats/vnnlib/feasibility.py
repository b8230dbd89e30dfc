"""Decides in exact arithmetic whether linear comparisons can hold together.

This is the general simplex method of Dutertre and de Moura, "A Fast Linear-Arithmetic Solver for
DPLL(T)". Each constraint gets a slack variable with an upper bound, and a strict bound is moved
inward by an infinitesimal. If there is no solution, one row of the tableau names the conflict.

Exact pivots are slow on dense systems. For those HiGHS proposes a starting point and
multipliers for the constraints, and the exact method then checks the proposal.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import inf
from typing import NamedTuple, TypeAlias

from starverify.formats.vnnlib.bounds import BoundLookup, range_of
from starverify.formats.vnnlib.float_program import FloatProgram
from starverify.formats.vnnlib.formulas import Bound, Comparison
from starverify.formats.vnnlib.limits import Quota
from starverify.graph.property import Constraint, collected

# A kind and an index. Bland's rule needs an order on the variables, and any order will do.
_Variable: TypeAlias = tuple[int, int]
_Row: TypeAlias = dict[_Variable, Fraction]
_OUTPUT, _INPUT, _SLACK = range(3)
_BITS_IN_A_STEP = 64
# About as long as it takes to import the solver.
_STEPS_BEFORE_SOLVER = 20_000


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
    if not binding:
        return []
    conflict = _Tableau(binding, bound_at, steps, {}).solve(_STEPS_BEFORE_SOLVER)
    if conflict is not None:
        return conflict
    start, multipliers = _propose(binding, bound_at)
    suspects = list(multipliers)
    # By Farkas' lemma, a weighted sum of the constraints conflicts with the bounds alone.
    if suspects and (conflict := _Tableau([_sum(multipliers)], bound_at, steps, {}).solve()):
        return [*suspects, *(each for each in conflict if isinstance(each, Bound))]
    return (
        _Tableau(suspects, bound_at, steps, start).solve()
        or _Tableau(binding, bound_at, steps, start).solve()
        or []
    )


def _sum(multipliers: Mapping[Constraint, Fraction]) -> Constraint:
    """What follows from the constraints with these positive multipliers."""
    pairs = multipliers.items()
    return Constraint(
        collected((i, weight * factor) for each, weight in pairs for i, factor in each.inputs),
        collected((i, weight * factor) for each, weight in pairs for i, factor in each.outputs),
        sum((weight * each.bound for each, weight in pairs), Fraction(0)),
        any(each.strict for each in multipliers),
    )


def _row(constraint: Constraint) -> _Row:
    row = {(_INPUT, index): factor for index, factor in constraint.inputs}
    return row | {(_OUTPUT, index): factor for index, factor in constraint.outputs}


def _propose(
    constraints: Sequence[Constraint], bound_at: BoundLookup
) -> tuple[dict[_Variable, float], dict[Constraint, Fraction]]:
    """The point with the largest least slack, and if that is not positive, the dual multipliers."""
    rows, least_slack = list(map(_row, constraints)), (_SLACK, -1)
    ranges = {
        (kind, index): range_of(index, bound_at) if kind == _INPUT else [None, None]
        for kind, index in sorted(set().union(*rows))
    }
    lifted = (row | {least_slack: max(map(abs, row.values()))} for row in rows)
    program = FloatProgram(
        [(row, each.bound) for row, each in zip(lifted, constraints, strict=True)],
        ranges | {least_slack: [None, Fraction(1)]},
    )
    if not program.optimise(least_slack, upward=True):
        return {}, {}
    point = program.point()
    multipliers = {} if point[least_slack] > 0 else program.multipliers()
    return point, {constraints[row]: weight for row, weight in multipliers.items()}


class _Tableau:
    """Each basic variable is a row: a sum of non-basic variables, which keep to their bounds."""

    def __init__(
        self,
        constraints: Sequence[Constraint],
        bound_at: BoundLookup,
        steps: Quota,
        start: Mapping[_Variable, float],
    ) -> None:
        self._constraints, self._bound_at, self._steps = constraints, bound_at, steps
        self._rows: dict[_Variable, _Row] = {}
        self._rows_with: dict[_Variable, set[_Variable]] = defaultdict(set)
        self._values: dict[_Variable, _Value] = {}
        for number, constraint in enumerate(constraints):
            row = _row(constraint)
            steps.spend(len(row))
            slack, total = (_SLACK, number), _Value()
            for variable, factor in row.items():
                if variable not in self._values:
                    value = _Value(Fraction(start.get(variable, 0)))
                    value = max(value, self._limit(variable, False) or value)
                    self._values[variable] = min(value, self._limit(variable, True) or value)
                total = total.plus(factor, self._values[variable])
                self._rows_with[variable].add(slack)
            self._rows[slack], self._values[slack] = row, total
        # The basic variables that are out of bounds, and whether it is the upper bound.
        self._violated = dict(side for slack in self._rows for side in self._violations(slack))

    def solve(self, most_steps: float = inf) -> list[Comparison] | None:
        """The conflict, which is empty if there is a solution, or None after `most_steps`."""
        while self._violated:
            if most_steps < 0:
                return None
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
            most_steps -= self._pivot(basic, min(movable), self._limit(basic, is_above) or _Value())
        return []

    def _pivot(self, leaving: _Variable, entering: _Variable, target: _Value) -> int:
        """Move `entering` until `leaving` reaches the target, and swap them. Returns the steps."""
        old = self._rows.pop(leaving)
        for variable in old:
            self._rows_with[variable].discard(leaving)
        inverse = 1 / old.pop(entering)
        solved = {variable: -factor * inverse for variable, factor in old.items()}
        solved[leaving] = inverse
        change = _Value().plus(inverse, target).plus(-inverse, self._values[leaving])
        self._values[leaving] = target
        self._rows[entering] = {entering: Fraction(1)}
        changed = {entering, *self._rows_with.pop(entering)}
        cost = (
            len(changed) * len(solved) * (1 + inverse.denominator.bit_length() // _BITS_IN_A_STEP)
        )
        self._steps.spend(cost)
        for basic in changed:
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
        return cost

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
