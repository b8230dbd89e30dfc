"""Conditions as people write them, such as `Y_0 - X_1 <= 0.5 or argmax(Y) == 2`.

Python's parser reads them, and nothing is evaluated. The tree becomes the S-expression that a
file would hold, so both have one meaning.
"""

import ast
import keyword
import re
import unicodedata
import warnings
from collections.abc import Mapping
from itertools import pairwise
from typing import TypeAlias

from starverify.formats.vnnlib.declarations import Variable, flat_name
from starverify.formats.vnnlib.limits import MAX_CONDITION_LENGTH, MAX_STEPS, QueryError, Quota
from starverify.formats.vnnlib.syntax import Expression, Form, show

_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.And: "and", ast.Or: "or", ast.Not: "not"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.Add: "+", ast.UAdd: "+", ast.Sub: "-", ast.USub: "-", ast.Mult: "*", ast.Div: "/"},
}
_BEATS = {"argmax": ">", "argmin": "<"}
_REDUCTIONS = {"min": "min", "max": "max", "sum": "+", "all": "and", "any": "or"}
_RESERVED = {"pi", "abs", *_BEATS, *_REDUCTIONS, *keyword.kwlist}

# One expression, or a vector of them.
_Value: TypeAlias = Expression | tuple[Expression, ...]


def read_condition(
    text: str, inputs: int, outputs: int, names: Mapping[str, Variable]
) -> Expression:
    """`inputs` and `outputs` are the lengths of X and Y. `pi` stays an atom."""
    if len(text) > MAX_CONDITION_LENGTH:
        raise QueryError(f"a condition is longer than {MAX_CONDITION_LENGTH:,} characters")
    text = " ".join(text.split())
    # Python would take the rest for a comment.
    if "#" in text:
        raise QueryError("a condition cannot hold '#'")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
    except (SyntaxError, ValueError, MemoryError):
        example = "'2 * Y_0 - Y_1 <= 0.5 and Y_2 == 0'"
        raise QueryError(f"cannot read {show(text)}; write a condition such as {example}") from None
    return _Translator(text, {"X": inputs, "Y": outputs}, names).single(tree.body)


def checked_name(name: str) -> str:
    """A variable's name as Python's parser spells it."""
    name = unicodedata.normalize("NFKC", name)
    if not (name.isidentifier() and re.fullmatch(r"\w+", name)):
        raise QueryError(f"{show(name)} is no name; use a letter, then letters, digits and '_'")
    if name in _RESERVED or re.fullmatch("[XY](_[0-9]+)?", name):
        raise QueryError(f"{show(name)} already has a meaning in conditions; choose another name")
    return name


class _Translator:
    def __init__(self, text: str, sizes: Mapping[str, int], names: Mapping[str, Variable]) -> None:
        self._bytes, self._sizes, self._names = text.encode(), sizes, names
        self._steps = Quota(MAX_STEPS, "writing out the condition takes more than {limit} steps")

    def single(self, node: ast.expr) -> Expression:
        if isinstance(value := self._value(node), tuple):
            advice = "put it in all(), any(), min(), max() or sum()"
            raise QueryError(f"{show(self._text(node))} is a vector; {advice}")
        return value

    def _value(self, node: ast.expr) -> _Value:
        match node:
            case ast.Name(name) if name in self._names:
                return flat_name(self._names[name])
            case ast.Name("X" | "Y" as letter):
                return self._vector(letter, range(self._sizes[letter]))
            case ast.Name(name) if name != "pi" and not name.startswith(("X_", "Y_")):
                known = f", or {', '.join(list(self._names)[:20])}" * bool(self._names)
                raise QueryError(
                    f"{name!r} is no variable; write X_0, X_1, ... and Y_0, Y_1, ...{known}"
                )
            case ast.Name() | ast.Constant():
                return self._text(node)
            case ast.Subscript(ast.Name(letter), ast.Constant(int(index))):
                return f"{letter}_{index}"
            case ast.Subscript(ast.Name("X" | "Y" as letter), ast.Slice(start, stop, None)):
                ends = self._end(start, 0, node), self._end(stop, self._sizes[letter], node)
                if not ends[0] < ends[1] <= self._sizes[letter]:
                    raise QueryError(f"{show(self._text(node))} is empty, or passes the end")
                return self._vector(letter, range(*ends))
            case ast.List([_, *_] as elements) | ast.Tuple([_, *_] as elements):
                return tuple(map(self.single, elements))
            case ast.Compare(ast.Call(ast.Name(name), [ast.Name("Y")], [])) if name in _BEATS:
                return self._winner(name, node)
            case ast.Compare(left, relations, rights):
                sides = zip(relations, pairwise([left, *rights]), strict=True)
                return self._each("and", *(self._apply(each, node, *pair) for each, pair in sides))
            case ast.BoolOp(operator, operands):
                return _form(_OPERATORS[type(operator)], *map(self.single, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return _form("not", self.single(operand))
            case ast.UnaryOp(operator, operand):
                return self._apply(operator, node, operand)
            case ast.BinOp(left, ast.Sub(), right):
                # A chain of sums counts as one level of nesting.
                return self._each("+", self._value(left), self._each("-", self._value(right)))
            case ast.BinOp(left, operator, right):
                return self._each(
                    self._symbol(operator, node), self._value(left), self._value(right)
                )
            case ast.Call(ast.Name("abs"), [operand], []):
                return self._each("abs", self._value(operand))
            case ast.Call(ast.Name(name), [operand], []) if name in _REDUCTIONS:
                value = self._value(operand)
                return _form(_REDUCTIONS[name], *(value if isinstance(value, tuple) else [value]))
            case ast.Call(ast.Name("abs" | "min" | "max" as name), operands, []):
                return _form(name, *map(self.single, operands))
        raise self._unsupported(node)

    def _apply(self, operator: ast.AST, node: ast.expr, *operands: ast.expr) -> _Value:
        return self._each(self._symbol(operator, node), *map(self._value, operands))

    def _symbol(self, operator: ast.AST, node: ast.expr) -> str:
        if type(operator) not in _OPERATORS:
            raise self._unsupported(node)
        return _OPERATORS[type(operator)]

    def _each(self, operator: str, *operands: _Value) -> _Value:
        """Element by element. A single value goes with each element of a vector."""
        lengths = sorted({len(each) for each in operands if isinstance(each, tuple)})
        if len(lengths) > 1:
            raise QueryError(f"vectors of {lengths[0]} and {lengths[1]} elements do not fit")
        count = max(lengths, default=1)
        self._steps.spend(count * len(operands))
        columns = (each if isinstance(each, tuple) else (each,) * count for each in operands)
        forms = tuple(_form(operator, *row) for row in zip(*columns, strict=True))
        return forms if lengths else forms[0]

    def _vector(self, letter: str, indices: range) -> _Value:
        self._steps.spend(len(indices))
        return tuple(f"{letter}_{index}" for index in indices)

    def _end(self, end: ast.expr | None, default: int, node: ast.expr) -> int:
        match end:
            case None:
                return default
            case ast.Constant(int(index)):
                return index
        raise self._unsupported(node)

    def _winner(self, name: str, node: ast.Compare) -> Form:
        """A set wins if each other output is beaten by one of it. A tie is no win and no loss."""
        match node.ops, node.comparators:
            case [ast.Eq() | ast.NotEq() as relation], [choice]:
                choices = [choice]
            case [ast.In() | ast.NotIn() as relation], [
                ast.Tuple(choices) | ast.List(choices) | ast.Set(choices)
            ] if choices:
                pass
            case _:
                raise self._no_winner(name, node)
        winners = sorted({self._output(name, choice, node) for choice in choices})
        self._steps.spend(len(winners) * self._sizes["Y"])
        losers = sorted(set(range(self._sizes["Y"])).difference(winners))
        if isinstance(relation, ast.NotEq | ast.NotIn):
            winners, losers = losers, winners
        parts = []
        for loser in losers:
            beaten = [_form(_BEATS[name], f"Y_{winner}", f"Y_{loser}") for winner in winners]
            parts.append(beaten[0] if len(beaten) == 1 else _form("or", "false", *beaten))
        return _form("and", "true", *parts)

    def _output(self, name: str, choice: ast.expr, node: ast.Compare) -> int:
        match choice:
            case ast.Name(given) if given in self._names and self._names[given].is_output:
                return self._names[given].position
            case ast.Constant(int(index)) if not isinstance(index, bool):
                if index > (last := self._sizes["Y"] - 1):
                    raise QueryError(f"{index} is not among the outputs, 0 to {last}")
                return index
        raise self._no_winner(name, node)

    def _text(self, node: ast.expr) -> str:
        """As it is typed, which keeps a decimal exact."""
        return self._bytes[node.col_offset : node.end_col_offset].decode()

    def _no_winner(self, name: str, node: ast.expr) -> QueryError:
        return QueryError(
            f"write {name}(Y) == K or {name}(Y) != K, or {name}(Y) in (J, K), with the numbers or"
            f" names of outputs, not {show(self._text(node))}"
        )

    def _unsupported(self, node: ast.expr) -> QueryError:
        return QueryError(
            f"{show(self._text(node))} is not supported; use comparisons, 'and', 'or', 'not',"
            " + - * /, abs, min, max, sum, all, any, and argmax(Y) or argmin(Y) == K"
        )


def _form(operator: str, *operands: Expression) -> Form:
    form = Form([operator, *operands])
    form.line = 1
    return form
