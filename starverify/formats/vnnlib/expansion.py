"""Expands a formula to disjunctive normal form, with input and output conditions kept apart."""

from collections.abc import Iterable
from itertools import chain, product
from typing import NamedTuple, TypeAlias

from starverify.formats.vnnlib.formulas import Bound, Choice, Formula
from starverify.formats.vnnlib.limits import (
    MAX_ALTERNATIVES,
    MAX_COMPARISONS,
    QueryError,
    Quota,
)
from starverify.graph.property import Constraint

# Constraints are referred to by index, since hashing their fractions is slow.
Conjunction: TypeAlias = tuple[int, ...]


class Branch(NamedTuple):
    """Bounds on inputs, relations between inputs, and alternatives of which one must hold."""

    bounds: list[Bound]
    relations: list[int]
    alternatives: list[Conjunction]


class Expansion:
    """A formula as `shared_bounds` and any one of `branches`, which index `constraints`."""

    def __init__(self, formula: Formula) -> None:
        self._numbers: dict[Constraint, int] = {}
        self._comparisons = Quota(
            MAX_COMPARISONS, "multiplied out, the property has more than {limit} comparisons"
        )
        self.shared_bounds = [part for part in formula if isinstance(part, Bound)]
        self.branches = self._conjoin([part for part in formula if not isinstance(part, Bound)])
        self.constraints = list(self._numbers)

    def _conjoin(self, formula: Formula) -> list[Branch]:
        bounds: list[Bound] = []
        relations: list[int] = []
        unsafe: list[int] = []
        choices: list[Choice] = []
        for part in formula:
            if isinstance(part, Bound):
                bounds.append(part)
            elif isinstance(part, Choice):
                choices.append(part)
            else:
                number = self._numbers.setdefault(part, len(self._numbers))
                (unsafe if part.outputs else relations).append(number)
        factors = [[Branch(bounds, relations, [tuple(unsafe)])]]
        if not choices:
            return factors[0]
        count = 1
        for choice in choices:
            factors.append(self._choose(choice))
            count = _checked_count(count * _count(factors[-1]), choice.line)
        self._comparisons.spend(_product_size(factors), choices[-1].line)
        return [_intersect(branches) for branches in product(*factors)]

    def _choose(self, choice: Choice) -> list[Branch]:
        branches: list[Branch] = []
        at_any_input: list[Conjunction] = []
        count = 0
        for option in choice.options:
            expanded = self._conjoin(option)
            count = _checked_count(count + _count(expanded), choice.line)
            for branch in expanded:
                if branch.bounds or branch.relations:
                    branches.append(branch)
                else:
                    at_any_input += branch.alternatives
        # False is a branch with no alternatives, so that the region around it is not lost.
        if at_any_input or not branches:
            branches.append(Branch([], [], at_any_input))
        return branches


def _intersect(branches: tuple[Branch, ...]) -> Branch:
    return Branch(
        [bound for branch in branches for bound in branch.bounds],
        [relation for branch in branches for relation in branch.relations],
        [
            tuple(chain.from_iterable(picked))
            for picked in product(*(branch.alternatives for branch in branches))
        ],
    )


def _count(branches: Iterable[Branch]) -> int:
    return sum(len(branch.alternatives) or 1 for branch in branches)


def _checked_count(count: int, line: int) -> int:
    if count > MAX_ALTERNATIVES:
        raise QueryError(
            f"multiplied out, the property has more than {MAX_ALTERNATIVES:,} alternatives", line
        )
    return count


def _product_size(factors: list[list[Branch]]) -> int:
    """How many comparisons the product of the factors holds, an empty part counting as one."""
    branches = alternatives = 1
    on_inputs = on_outputs = 0
    for factor in factors:
        inputs = sum(len(branch.bounds) + len(branch.relations) or 1 for branch in factor)
        outputs = sum(len(option) or 1 for branch in factor for option in branch.alternatives)
        on_inputs = on_inputs * len(factor) + inputs * branches
        on_outputs = on_outputs * _count(factor) + outputs * alternatives
        branches *= len(factor)
        alternatives *= _count(factor)
    return on_inputs + on_outputs
