"""Terms with `abs`, `min`, `max` or `ite` in them, as trees whose leaves are linear terms.

A maximum is at most c if all its options are. So `(<= (abs t) c)` stays a conjunction, and a box
that is written with `abs` has no alternatives to multiply out.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import TypeAlias

from starverify.formats.vnnlib import formulas, terms
from starverify.formats.vnnlib.formulas import Condition, Formula, all_of, any_of, choose
from starverify.formats.vnnlib.limits import QueryError, Quota
from starverify.formats.vnnlib.numerals import within_limits
from starverify.formats.vnnlib.terms import Term
from starverify.frozen import frozen


@frozen(eq=True)
class Extremum:
    is_greatest: bool
    options: Sequence["Value"]


@frozen(eq=True)
class Conditional:
    test: Condition
    then: "Value"
    otherwise: "Value"


Value: TypeAlias = Term | Extremum | Conditional
_TREES = (Extremum, Conditional)


class Arithmetic:
    """Exact operations on values. Sums multiply the number of leaves, so work is limited."""

    def __init__(self, steps: Quota) -> None:
        self._steps = steps

    def add(self, values: Sequence[Value], line: int) -> Value:
        total: Value = terms.add([each for each in values if not isinstance(each, _TREES)], line)
        for tree in values:
            if isinstance(tree, _TREES):
                total = self._map(partial(self._shift, tree, line), total, line)
        return total

    def subtract(self, values: Sequence[Value], line: int) -> Value:
        first, *rest = values
        if not rest:
            return self._negate(first, line)
        return self.add([first, *(self._negate(value, line) for value in rest)], line)

    def multiply(self, values: Sequence[Value], line: int) -> Value:
        factor, varying = Fraction(1), []
        for value in values:
            if isinstance(value, Fraction):
                factor = within_limits(factor * value, line)
            else:
                varying.append(value)
        if len(varying) > 1:
            raise QueryError("a product of variables is not linear", line)
        if not (varying and factor):
            return factor
        scale = partial(terms.scale, factor=factor, line=line)
        return self._map(scale, varying[0], line, decreasing=factor < 0)

    def divide(self, values: Sequence[Value], line: int) -> Value:
        factors = [values[0]]
        for divisor in values[1:]:
            if not isinstance(divisor, Fraction):
                raise QueryError("division by a variable is not linear", line)
            if not divisor:
                raise QueryError("division by zero", line)
            factors.append(1 / divisor)
        return self.multiply(factors, line)

    def absolute(self, values: Sequence[Value], line: int) -> Value:
        [value] = values
        return self.greatest([value, self._negate(value, line)], line)

    def greatest(self, values: Sequence[Value], line: int) -> Value:
        numbers = [value for value in values if isinstance(value, Fraction)]
        return max(numbers) if len(numbers) == len(values) else Extremum(True, values)

    def least(self, values: Sequence[Value], line: int) -> Value:
        numbers = [value for value in values if isinstance(value, Fraction)]
        return min(numbers) if len(numbers) == len(values) else Extremum(False, values)

    def at_most(self, left: Value, right: Value, strict: bool, line: int) -> Formula:
        """`left <= right`, or `<` if strict."""
        self._steps.spend(1, line)
        # The conjunctions go outermost, which leaves the fewest alternatives.
        if isinstance(left, Extremum) and left.is_greatest:
            return all_of([self.at_most(option, right, strict, line) for option in left.options])
        if isinstance(right, Extremum):
            parts = [self.at_most(left, option, strict, line) for option in right.options]
            return any_of(parts, line) if right.is_greatest else all_of(parts)
        if isinstance(left, Extremum):
            return any_of([self.at_most(each, right, strict, line) for each in left.options], line)
        if isinstance(left, Conditional):
            parts = [self.at_most(arm, right, strict, line) for arm in (left.then, left.otherwise)]
            return choose(left.test, parts[0], parts[1], line)
        if isinstance(right, Conditional):
            parts = [self.at_most(left, arm, strict, line) for arm in (right.then, right.otherwise)]
            return choose(right.test, parts[0], parts[1], line)
        self._steps.spend(_size(left) + _size(right), line)
        return formulas.at_most(left, right, strict, line)

    def _negate(self, value: Value, line: int) -> Value:
        return self._map(terms.negate, value, line, decreasing=True)

    def _shift(self, tree: Value, line: int, offset: Term) -> Value:
        def shifted(leaf: Term) -> Term:
            self._steps.spend(_size(offset), line)
            return terms.add([leaf, offset], line)

        return self._map(shifted, tree, line)

    def _map(
        self, function: Callable[[Term], Value], value: Value, line: int, decreasing: bool = False
    ) -> Value:
        """Apply a monotone function to the leaves."""
        self._steps.spend(1 + _size(value), line)
        if isinstance(value, Extremum):
            options = [self._map(function, option, line, decreasing) for option in value.options]
            return Extremum(value.is_greatest != decreasing, options)
        if isinstance(value, Conditional):
            then = self._map(function, value.then, line, decreasing)
            otherwise = self._map(function, value.otherwise, line, decreasing)
            return Conditional(value.test, then, otherwise)
        return function(value)


def _size(value: Value) -> int:
    return len(value) if isinstance(value, dict) else 0
