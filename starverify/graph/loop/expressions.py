"""Expressions as exact linear combinations of atoms: variables, products and activations."""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from starverify.frozen import frozen
from starverify.graph.composites.product import Product
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.piecewise_linear import ABS, RELU
from starverify.graph.operators.smooth import NORM, SMOOTH_ACTIVATIONS, SQRT, SQUARE, power

PRODUCT = Product()
_SMOOTH = {each.name: each for each in SMOOTH_ACTIVATIONS}
FUNCTIONS: dict[str, Activation] = {
    **{name: _SMOOTH[name] for name in ("sin", "cos", "tan", "atan", "tanh", "exp", "log")},
    "sqrt": SQRT,
    "abs": ABS,
}
_LARGEST_EXPONENT = 1000


@frozen(eq=True)
class Expression:
    """`constant + sum(factor * atom)`, with each atom's index in an `Algebra`.

    A term whose factor has cancelled stays, since zero times an undefined value is undefined.
    """

    constant: Fraction = Fraction(0)
    terms: tuple[tuple[int, Fraction], ...] = ()

    def __add__(self, other: "Expression") -> "Expression":
        terms = dict(self.terms)
        for atom, factor in other.terms:
            terms[atom] = terms.get(atom, 0) + factor
        return Expression(self.constant + other.constant, tuple(sorted(terms.items())))

    def __sub__(self, other: "Expression") -> "Expression":
        return self + other * -1

    def __mul__(self, scale: Fraction | int) -> "Expression":
        terms = tuple((atom, factor * scale) for atom, factor in self.terms)
        return Expression(self.constant * scale, terms)


class Atom(NamedTuple):
    """A function of earlier atoms' expressions, or else the name of a variable."""

    function: Activation | Product | str
    arguments: tuple[Expression, ...] = ()


class Algebra:
    """Makes each atom once, so that a repeated subexpression is also relaxed once.

    Its operations raise ArithmeticError on a constant that has no value.
    """

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self._indices: dict[Atom, int] = {}

    def variable(self, name: str) -> Expression:
        return self._atom(name)

    def pi(self) -> Expression:
        return self.apply(FUNCTIONS["atan"], Expression(Fraction(1))) * 4

    def apply(self, function: Activation, argument: Expression) -> Expression:
        if function.slopes and not argument.terms:
            return Expression(function.range_exactly(argument.constant, argument.constant)[0])
        if function is SQRT and self.range_of(argument)[0] >= 0:
            function = NORM
        return self._atom(function, argument)

    def product(self, left: Expression, right: Expression) -> Expression:
        if not (left.terms and right.terms):
            return left * right.constant if left.terms else right * left.constant
        (first, left), (second, right) = _factored(left), _factored(right)
        if left == right:
            return self.apply(SQUARE, left) * (first * second)
        return self._atom(PRODUCT, *sorted((left, right), key=lambda e: e.terms)) * (first * second)

    def power(self, base: Expression, exponent: Expression) -> Expression:
        value = exponent.constant
        if exponent.terms or abs(value) > _LARGEST_EXPONENT or float(value) != value:
            logarithm = self.apply(FUNCTIONS["log"], base)
            return self.apply(FUNCTIONS["exp"], self.product(exponent, logarithm))
        if not base.terms and value.denominator == 1:
            return Expression(base.constant**value.numerator)
        if value in (0, 1):
            return base if value else base * 0 + Expression(Fraction(1))
        return self.apply(power(float(value)), base)

    def maximum(self, left: Expression, right: Expression) -> Expression:
        return right + self.apply(RELU, left - right)

    def range_of(self, expression: Expression) -> tuple[Fraction | float, Fraction | float]:
        """Limits that hold whatever the variables are. They may be infinite."""
        lower: Fraction | float = expression.constant
        upper = lower
        for atom, factor in expression.terms:
            if factor:
                least, most = sorted(factor * end for end in _limits(self.atoms[atom]))
                lower, upper = lower + least, upper + most
        return lower, upper

    def needed_by(self, expressions: Iterable[Expression]) -> list[int]:
        """The atoms that these use, directly or not, in the order of evaluation."""
        needed = {atom for each in expressions for atom, _ in each.terms}
        for index in range(max(needed, default=-1), -1, -1):
            if index in needed:
                needed.update(a for each in self.atoms[index].arguments for a, _ in each.terms)
        return sorted(needed)

    def variables_in(self, *expressions: Expression) -> list[str]:
        functions = (self.atoms[atom].function for atom in self.needed_by(expressions))
        return [each for each in functions if isinstance(each, str)]

    def _atom(self, function: Activation | Product | str, *arguments: Expression) -> Expression:
        if (atom := Atom(function, arguments)) not in self._indices:
            self._indices[atom] = len(self.atoms)
            self.atoms.append(atom)
        return Expression(terms=((self._indices[atom], Fraction(1)),))


def _factored(expression: Expression) -> tuple[Fraction, Expression]:
    """A factor, and the rest with a first term of 1. So `-2 * x * x` is seen to be a square."""
    factor = expression.terms[0][1] or Fraction(1)
    return factor, expression * (1 / factor)


def _limits(atom: Atom) -> list[Fraction | float]:
    function, unbounded = atom.function, (-float("inf"), float("inf"))
    if function in (ABS, RELU):
        return [Fraction(0), unbounded[1]]
    ends = getattr(function, "image", None) or getattr(function, "limits", unbounded)
    return [end if end in unbounded else Fraction(end) for end in ends]
