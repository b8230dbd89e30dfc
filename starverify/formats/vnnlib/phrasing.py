"""A constraint as people write it, in their own names and units."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, Self

from starverify.formats.vnnlib.declarations import Variable, flat_name
from starverify.formats.vnnlib.names import Quantities, Quantity
from starverify.graph.property import Constraint, Region

# Longer lists would push the rest off the screen.
MOST_SHOWN = 12
_DIGITS = 17
# A change of units leaves rounding in the digits after these.
_DIGITS_IN_UNITS = 12


class Phrase(NamedTuple):
    """`terms <= bound`, or `<` if strict. Its margin is that of its constraint over `unit`."""

    terms: list[tuple[str, Fraction]]
    bound: Fraction
    strict: bool
    unit: Fraction
    digits: int

    @classmethod
    def of(cls, constraint: Constraint, quantities: Quantities) -> Self:
        named = [
            (quantities.get(variable) or Quantity(flat_name(variable)), factor)
            for variable, factor in terms_of(constraint)
        ]
        bound = constraint.bound + sum(factor * each.mean / each.scale for each, factor in named)
        unit, digits = Fraction(1), _DIGITS
        if any(each.has_units for each, _ in named):
            unit, digits = max(abs(factor / each.scale) for each, factor in named), _DIGITS_IN_UNITS
        terms = [(each.name, factor / each.scale / unit) for each, factor in named]
        return cls(terms, bound / unit, constraint.strict, unit, digits)

    def negated(self) -> Self:
        terms = [(name, -factor) for name, factor in self.terms]
        return self._replace(terms=terms, bound=-self.bound, strict=not self.strict)

    def text(self, *, is_flipped: bool = False) -> str:
        """With each term on the side where its coefficient is positive."""
        relation, bound = "<" if self.strict else "<=", self.bound
        left, right = self._side(1), self._side(-1)
        if not left or (is_flipped and right):
            left, right, relation, bound = right, left, relation.replace("<", ">"), -bound
        offset = f" {'+' if bound > 0 else '-'} {number_text(abs(bound), self.digits)}" * bool(
            bound
        )
        other = shortened(right, " + ") + offset if right else number_text(bound, self.digits)
        return f"{shortened(left, ' + ') or 0} {relation} {other}"

    def _side(self, sign: int) -> list[str]:
        return [
            f"{number_text(abs(factor), self.digits)} " * (abs(factor) != 1) + name
            for name, factor in self.terms
            if factor * sign > 0
        ]


def range_text(region: Region, index: int, quantities: Quantities) -> str:
    variable = Variable(False, index)
    named = quantities.get(variable) or Quantity(flat_name(variable))
    digits = _DIGITS_IN_UNITS if named.has_units else _DIGITS
    ends = region.lower[index], region.upper[index]
    lower, upper = (number_text(named.mean + named.scale * end, digits) for end in ends)
    if ends[0] == ends[1]:
        return f"{named.name} = {lower}"
    below, above = (
        "<" if index in each else "<=" for each in (region.open_below, region.open_above)
    )
    return f"{lower} {below} {named.name} {above} {upper}"


def terms_of(constraint: Constraint) -> list[tuple[Variable, Fraction]]:
    sides = (False, constraint.inputs), (True, constraint.outputs)
    return [(Variable(side, index), factor) for side, terms in sides for index, factor in terms]


def shortened(parts: Sequence[str], separator: str) -> str:
    rest = len(parts) - MOST_SHOWN
    return separator.join([*parts[:MOST_SHOWN], *[f"{rest:,} more"] * (rest > 0)])


def number_text(value: Fraction, digits: int = _DIGITS) -> str:
    if digits < _DIGITS and abs(value) < 1e300:
        return f"{float(value):.{digits}g}"
    return f"{(Decimal(value.numerator) / value.denominator):.{digits}g}"
