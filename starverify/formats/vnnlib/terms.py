"""Linear terms, and exact arithmetic on them."""

from collections.abc import Iterable
from fractions import Fraction
from typing import TypeAlias

from starverify.formats.vnnlib.declarations import Variable
from starverify.formats.vnnlib.numerals import within_limits

# Non-zero coefficients by variable, with the constant under None.
Combination: TypeAlias = dict[Variable | None, Fraction]
# Nearly all terms are a lone variable or number, and those need no arithmetic to be compared.
Term: TypeAlias = Variable | Fraction | Combination

_ZERO, _ONE = Fraction(0), Fraction(1)


def as_combination(term: Term) -> Combination:
    if isinstance(term, dict):
        return term
    if isinstance(term, Variable):
        return {term: _ONE}
    return {None: term} if term else {}


def add(terms: Iterable[Term], line: int) -> Term:
    """The sum, which is a Fraction if its variables cancel."""
    total: Combination = {}
    for term in terms:
        for key, value in as_combination(term).items():
            total[key] = within_limits(total[key] + value, line) if key in total else value
    total = {key: value for key, value in total.items() if value}
    return total.get(None, _ZERO) if total.keys() <= {None} else total


def negate(term: Term) -> Term:
    if isinstance(term, Variable | dict):
        return {key: -value for key, value in as_combination(term).items()}
    return -term


def scale(term: Term, factor: Fraction, line: int) -> Term:
    """The product with a factor that is not zero."""
    if isinstance(term, Variable | dict):
        items = as_combination(term).items()
        return {key: within_limits(factor * value, line) for key, value in items}
    return within_limits(factor * term, line)
