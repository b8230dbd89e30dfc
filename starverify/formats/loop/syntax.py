"""Expressions and conditions in Python's syntax. They are parsed, and never executed."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from functools import reduce
from itertools import pairwise

from starverify.graph.loop.expressions import FUNCTIONS, Algebra, Expression
from starverify.graph.loop.problem import Comparison, Junction

RESERVED = (*FUNCTIONS, "min", "max", "pi")
_LONGEST, _MOST_ATOMS = 10_000, 2_000
# Every constant then converts to a normal float, with a relative error of one rounding.
_LARGEST_POWER_OF_TEN, _MOST_BITS = 60, 20_000
_OUT_OF_RANGE = f"must be 0, or between 1e-{_LARGEST_POWER_OF_TEN} and 1e{_LARGEST_POWER_OF_TEN}"


def exact(number: Decimal | int) -> Fraction:
    """Raises ValueError."""
    number = Decimal(number)
    if not number.is_finite() or (number and abs(number.adjusted()) > _LARGEST_POWER_OF_TEN):
        raise ValueError(f"the size of a number {_OUT_OF_RANGE}")
    return Fraction(number) if number else Fraction(0)


class Parser:
    """Reads one text. Each method raises a ValueError that says what is wrong with it."""

    def __init__(self, text: str, algebra: Algebra, names: Mapping[str, Expression]) -> None:
        self.text = " ".join(text.split())
        self.comparisons: list[Comparison] = []
        self._algebra, self._names = algebra, names
        self._bytes = self.text.encode(errors="replace")

    def expression(self) -> Expression:
        with self._tree() as tree:
            return self._value(tree)

    def condition(self) -> Junction | int:
        with self._tree() as tree:
            return self._condition(tree, is_negated=False)

    @contextmanager
    def _tree(self) -> Iterator[ast.expr]:
        if len(self.text) > _LONGEST:
            raise ValueError(f"longer than the limit of {_LONGEST:,} characters")
        if "#" in self.text:
            raise ValueError("a comment must be outside the quotes")
        if "^" in self.text:
            raise ValueError("write a power as **, and not as ^")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.text, mode="eval")
            yield tree.body
        except SyntaxError as error:
            raise ValueError(f"cannot read {self.text[:200]!r}: {error.msg}") from None
        except (RecursionError, MemoryError):
            raise ValueError("nested too deeply; name its parts in [define]") from None
        except ZeroDivisionError:
            raise ValueError("divides by zero") from None

    def _source(self, node: ast.expr) -> str:
        return self._bytes[node.col_offset : node.end_col_offset].decode()

    def _value(self, node: ast.expr) -> Expression:
        value = self._unchecked(node)
        for number in filter(None, (value.constant, *(factor for _, factor in value.terms))):
            if (
                not 0.1**_LARGEST_POWER_OF_TEN / 10
                < abs(number)
                < 10 ** (_LARGEST_POWER_OF_TEN + 1)
            ):
                raise ValueError(f"the constants in {self._source(node)!r} {_OUT_OF_RANGE}")
            if number.denominator.bit_length() > _MOST_BITS:
                raise ValueError(f"a constant in {self._source(node)!r} has too many digits")
        if len(self._algebra.atoms) > _MOST_ATOMS:
            raise ValueError(f"the file has more than the limit of {_MOST_ATOMS:,} operations")
        return value

    def _unchecked(self, node: ast.expr) -> Expression:
        algebra, value = self._algebra, self._value
        match node:
            case ast.Constant(float()):
                return Expression(exact(Decimal(self._source(node))))
            case ast.Constant(int(number)) if not isinstance(number, bool):
                return Expression(exact(number))
            case ast.Name("pi"):
                return algebra.pi()
            case ast.Name(name) if name in self._names:
                return self._names[name]
            case ast.Name(name):
                close = get_close_matches(name, self._names, 1)
                advice = f"; did you mean {close[0]!r}?" if close else ""
                raise ValueError(f"unknown name {name!r}{advice}")
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add(), right):
                return value(left) + value(right)
            case ast.BinOp(left, ast.Sub(), right):
                return value(left) - value(right)
            case ast.BinOp(left, ast.Mult(), right):
                return algebra.product(value(left), value(right))
            case ast.BinOp(left, ast.Div(), right):
                reciprocal = algebra.power(value(right), Expression(Fraction(-1)))
                return algebra.product(value(left), reciprocal)
            case ast.BinOp(left, ast.Pow(), right):
                return algebra.power(value(left), value(right))
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, list(map(value, arguments)))
        allowed = "numbers, names, + - * / ** and functions such as sin(x)"
        raise ValueError(f"{self._source(node)!r} is no arithmetic expression; use {allowed}")

    def _call(self, name: str, arguments: list[Expression]) -> Expression:
        if name in ("min", "max"):
            if len(arguments) < 2:
                raise ValueError(f"{name} takes two or more arguments")
            sign = 1 if name == "max" else -1
            return reduce(self._algebra.maximum, (each * sign for each in arguments)) * sign
        if name not in FUNCTIONS:
            raise ValueError(f"unknown function {name!r}; there are {', '.join(RESERVED[:-1])}")
        if len(arguments) != 1:
            raise ValueError(f"{name} takes one argument")
        return self._algebra.apply(FUNCTIONS[name], arguments[0])

    def _condition(self, node: ast.expr, is_negated: bool) -> Junction | int:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self._condition(operand, not is_negated)
            case ast.BoolOp(word, operands):
                parts = tuple(self._condition(each, is_negated) for each in operands)
                return Junction(isinstance(word, ast.And) != is_negated, parts)
            case ast.Compare(first, signs, others):
                links = zip(signs, pairwise([first, *others]), strict=True)
                parts = tuple(self._comparison(s, *sides, is_negated) for s, sides in links)
                return Junction(not is_negated, parts)
        raise ValueError(f"{self._source(node)!r} is no condition; compare it, as in x <= 1")

    def _comparison(self, sign: ast.cmpop, left: ast.expr, right: ast.expr, negated: bool) -> int:
        if not isinstance(sign, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            raise ValueError("compare with <, <=, > or >=; for an equality, give a tolerance")
        first, second = self._value(left), self._value(right)
        if first.terms and second.terms:
            subject, label = first - second, f"{self._source(left)} - ({self._source(right)})"
        else:
            subject, label = (
                (first, self._source(left)) if first.terms else (second, self._source(right))
            )
        is_greater = isinstance(sign, ast.Gt | ast.GtE) != negated
        is_strict = isinstance(sign, ast.Gt | ast.Lt) != negated
        margin = first - second if is_greater else second - first
        self.comparisons.append(Comparison(margin, is_strict, subject, label))
        return len(self.comparisons) - 1
