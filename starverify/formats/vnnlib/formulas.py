"""Formulas without negation: conjunctions of comparisons and of choices between conjunctions."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import chain, repeat
from typing import NamedTuple, TypeAlias

from starverify.formats.vnnlib.declarations import Variable
from starverify.formats.vnnlib.numerals import within_limits
from starverify.formats.vnnlib.terms import Term, add, as_combination, negate
from starverify.frozen import frozen
from starverify.graph.property import Constraint


class Bound(NamedTuple):
    """A bound on one input."""

    position: int
    is_upper: bool
    value: Fraction
    strict: bool

    def implies(self, other: "Bound") -> bool:
        """Whether it is at least as tight as another on the same side of the same input."""
        if self.value == other.value:
            return self.strict or not other.strict
        return (self.value < other.value) == self.is_upper

    def contradicts(self, upper: "Bound") -> bool:
        """Whether this lower bound and an upper one leave no value between them."""
        # This is several times quicker than comparing the fractions.
        (a, b), (c, d) = self.value.as_integer_ratio(), upper.value.as_integer_ratio()
        excess = a * d - c * b
        return excess > 0 or (excess == 0 and (self.strict or upper.strict))


@frozen
class Alternative:
    """An operand of a disjunction that the user wrote, and what messages call it."""

    name: str


class Choice(NamedTuple):
    """A disjunction. With no options it is false.

    `alternatives` has the one that each option comes from. That is None for the cases of `abs`,
    `ite` and the like, which may well be empty.
    """

    options: list["Formula"]
    alternatives: list[Alternative | None]
    line: int


Comparison: TypeAlias = Bound | Constraint
# A conjunction. With no parts it is true.
Formula: TypeAlias = list[Comparison | Choice]
# Gives a formula or, when it is passed True, that formula's negation.
Condition: TypeAlias = Callable[[bool], Formula]


def truth(value: bool, line: int) -> Formula:
    return [] if value else [Choice([], [], line)]


def all_of(formulas: Iterable[Formula]) -> Formula:
    return list(chain.from_iterable(formulas))


def any_of(
    formulas: Iterable[Formula], line: int, written: Iterable[Alternative | None] = ()
) -> Formula:
    """The disjunction. `written` has the alternative that each formula states, if any."""
    options: list[Formula] = []
    alternatives: list[Alternative | None] = []
    for formula, alternative in zip(formulas, chain(written, repeat(None)), strict=False):
        if len(formula) == 1 and isinstance(formula[0], Choice):
            options += formula[0].options
            alternatives += [inner or alternative for inner in formula[0].alternatives]
        else:
            options.append(formula)
            alternatives.append(alternative)
    if not all(options):
        return truth(True, line)
    return options[0] if len(options) == 1 else [Choice(options, alternatives, line)]


def choose(test: Condition, then: Formula, otherwise: Formula, line: int) -> Formula:
    holds, fails = test(False), test(True)
    if not (holds and fails):
        return otherwise if holds else then
    return any_of([holds + then, fails + otherwise], line)


def at_most(left: Term, right: Term, strict: bool, line: int) -> Formula:
    """`left <= right`, or `<` if strict."""
    if isinstance(left, Variable):
        if not left.is_output and isinstance(right, Fraction):
            return [Bound(left.position, True, right, strict)]
    elif isinstance(right, Variable) and not right.is_output and isinstance(left, Fraction):
        return [Bound(right.position, False, left, strict)]

    difference = as_combination(add([left, negate(right)], line))
    bound = -difference.get(None, Fraction(0))
    terms = sorted((key, factor) for key, factor in difference.items() if key is not None)
    inputs = tuple((key.position, factor) for key, factor in terms if not key.is_output)
    outputs = tuple((key.position, factor) for key, factor in terms if key.is_output)
    if outputs or len(inputs) > 1:
        return [Constraint(inputs, outputs, bound, strict)]
    if inputs:
        [(position, factor)] = inputs
        return [Bound(position, factor > 0, within_limits(bound / factor, line), strict)]
    return truth(bound > 0 if strict else bound >= 0, line)
