"""Conditions as people write them, such as `Y_0 - X_1 <= 0.5 or argmax(Y) == 2`.

Python's parser reads them, and nothing is evaluated. The tree becomes the S-expression that a
file would hold, so both have one meaning.
"""

import ast
import warnings
from itertools import pairwise

from starverify.formats.vnnlib.limits import MAX_CONDITION_LENGTH, QueryError
from starverify.formats.vnnlib.syntax import Expression, Form, show

_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.And: "and", ast.Or: "or", ast.Not: "not"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.Add: "+", ast.UAdd: "+", ast.Sub: "-", ast.USub: "-", ast.Mult: "*", ast.Div: "/"},
}
_BEATS = {"argmax": ">", "argmin": "<"}


def read_condition(text: str, outputs: int) -> Expression:
    """`outputs` is the number of outputs, among which `argmax` and `argmin` choose."""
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
    return _Translator(text, outputs).expression(tree.body)


class _Translator:
    def __init__(self, text: str, outputs: int) -> None:
        self._bytes = text.encode()
        self._outputs = outputs

    def expression(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name(name) if not name.startswith(("X_", "Y_")):
                raise QueryError(f"{name!r} is no variable; write X_0, X_1, ... and Y_0, Y_1, ...")
            case ast.Name() | ast.Constant():
                return self._text(node)
            case ast.Subscript(ast.Name(letter), ast.Constant(int(index))):
                return f"{letter}_{index}"
            case ast.Compare(ast.Call(ast.Name(name), [ast.Name("Y")], [])) if name in _BEATS:
                return self._winner(name, node)
            case ast.Compare(left, relations, rights):
                sides = zip(relations, pairwise([left, *rights]), strict=True)
                return _form("and", *(self._apply(each, node, *pair) for each, pair in sides))
            case ast.BoolOp(operator, operands):
                return self._apply(operator, node, *operands)
            case ast.UnaryOp(operator, operand):
                return self._apply(operator, node, operand)
            case ast.BinOp(left, ast.Sub(), right):
                # A chain of sums counts as one level of nesting.
                return _form("+", self.expression(left), _form("-", self.expression(right)))
            case ast.BinOp(left, operator, right):
                return self._apply(operator, node, left, right)
            case ast.Call(ast.Name("abs" | "min" | "max" as name), operands, []):
                return _form(name, *map(self.expression, operands))
        raise self._unsupported(node)

    def _apply(self, operator: ast.AST, node: ast.expr, *operands: ast.expr) -> Form:
        if type(operator) not in _OPERATORS:
            raise self._unsupported(node)
        return _form(_OPERATORS[type(operator)], *map(self.expression, operands))

    def _winner(self, name: str, node: ast.Compare) -> Form:
        """An output wins if it beats all others, and loses if one beats it. A tie is neither."""
        match node.ops, node.comparators:
            case [ast.Eq() | ast.NotEq() as relation], [ast.Constant(int(index))]:
                if index >= self._outputs:
                    last = self._outputs - 1
                    raise QueryError(f"{index} is not among the outputs, 0 to {last}")
                pairs = [(f"Y_{index}", f"Y_{j}") for j in range(self._outputs) if j != index]
                if isinstance(relation, ast.Eq):
                    return _form("and", "true", *(_form(_BEATS[name], *pair) for pair in pairs))
                return _form("or", "false", *(_form(_BEATS[name], *pair[::-1]) for pair in pairs))
        raise QueryError(f"write {name}(Y) == K or {name}(Y) != K, not {show(self._text(node))}")

    def _text(self, node: ast.expr) -> str:
        """As it is typed, which keeps a decimal exact."""
        return self._bytes[node.col_offset : node.end_col_offset].decode()

    def _unsupported(self, node: ast.expr) -> QueryError:
        return QueryError(
            f"{show(self._text(node))} is not supported; use comparisons, 'and', 'or', 'not',"
            " + - * /, abs, min, max, and argmax(Y) or argmin(Y) == K"
        )


def _form(operator: str, *operands: Expression) -> Form:
    form = Form([operator, *operands])
    form.line = 1
    return form
