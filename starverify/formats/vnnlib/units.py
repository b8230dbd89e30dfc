"""From a formula in the user's units, with pi in it, to one in the network's own variables.

While a condition is read, pi is one more input, so the formula is linear in it and exact. Each
comparison is then weakened just enough to hold for every value between two bounds on pi. A formula
has no negation, so that can only enlarge the unsafe set.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from starverify.formats.vnnlib.declarations import Variable
from starverify.formats.vnnlib.formulas import (
    Bound,
    Choice,
    Comparison,
    Formula,
    all_of,
    any_of,
    at_most,
)
from starverify.formats.vnnlib.phrasing import terms_of
from starverify.formats.vnnlib.terms import Combination

_PI_BELOW = Fraction("3.141592653589793238462643383279")
_PI_ABOVE = _PI_BELOW + Fraction(1, 10**30)


class Constant(NamedTuple):
    """`rational + times_pi * pi`."""

    rational: Fraction
    times_pi: Fraction = Fraction(0)

    def at(self, pi: Fraction = _PI_BELOW) -> Fraction:
        return self.rational + self.times_pi * pi

    @property
    def is_positive(self) -> bool:
        return min(self.at(_PI_BELOW), self.at(_PI_ABOVE)) > 0


# A variable's mean and scale: the user's value is `mean + scale * variable`. The scale is positive,
# and that of an output is rational.
Units: TypeAlias = Mapping[Variable, tuple[Constant, Constant]]

_SAME = Constant(Fraction(0)), Constant(Fraction(1))


def in_network_units(
    formula: Formula, units: Units, pi: Variable, sizes: Sequence[Fraction] = ()
) -> Formula:
    """`sizes` bounds the absolute value of each of the network's inputs."""

    def converted(part: Comparison | Choice) -> Formula:
        if isinstance(part, Choice):
            options = [all_of(map(converted, option)) for option in part.options]
            return (
                any_of(options, part.line, part.alternatives) if options != part.options else [part]
            )
        if isinstance(part, Bound):
            sign = Fraction(1 if part.is_upper else -1)
            terms, bound = {Variable(False, part.position): sign}, sign * part.value
        else:
            terms, bound = dict(terms_of(part)), part.bound
        if pi not in terms and units.keys().isdisjoint(terms):
            return [part]
        times_pi = terms.pop(pi, Fraction(0))
        (factors, first), (others, second) = (
            _substituted(terms, bound - times_pi * value, units, value)
            for value in (_PI_BELOW, _PI_ABOVE)
        )
        # Each number is a ratio of two linear functions of pi, so it lies between its two values.
        slack = sum(
            abs(factor - others[variable]) * sizes[variable.position]
            for variable, factor in factors.items()
            if variable and factor != others[variable]
        )
        return at_most(factors or Fraction(0), max(first, second) + slack, part.strict, 1)

    return all_of(map(converted, formula))


def _substituted(
    terms: Mapping[Variable, Fraction], bound: Fraction, units: Units, pi: Fraction
) -> tuple[Combination, Fraction]:
    """Divided by one coefficient: an output's if there is one, since outputs have no known size."""
    factors = {}
    for variable, factor in terms.items():
        mean, scale = units.get(variable, _SAME)
        factors[variable], bound = factor * scale.at(pi), bound - factor * mean.at(pi)
    pivot = abs(factors[max(factors)]) if factors else 1
    return {variable: factor / pivot for variable, factor in factors.items()}, bound / pivot
