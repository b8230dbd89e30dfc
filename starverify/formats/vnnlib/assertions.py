"""The meaning of an asserted expression, as in SMT-LIB's theories Core and Reals."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import combinations, count, pairwise

from starverify.formats.vnnlib.declarations import Declarations
from starverify.formats.vnnlib.formulas import (
    Alternative,
    Bound,
    Condition,
    Formula,
    all_of,
    any_of,
    choose,
    truth,
)
from starverify.formats.vnnlib.limits import MAX_DEPTH, MAX_DISTINCT, QueryError, Quota
from starverify.formats.vnnlib.numerals import read_number
from starverify.formats.vnnlib.piecewise import Arithmetic, Conditional, Value
from starverify.formats.vnnlib.syntax import Expression, Form, PlainBound, show

_OPPOSITE = {
    "<=": ">",
    "<": ">=",
    ">=": "<",
    ">": "<=",
    "=": "distinct",
    "==": "distinct",
    "distinct": "=",
    "!=": "=",
}
_CONNECTIVES = {"and", "or", "not", "=>", "xor"}
# Each operation, and the least and the most operands that it takes.
_ARITHMETIC = {
    "-": (Arithmetic.subtract, 1, None),
    "*": (Arithmetic.multiply, 1, None),
    "/": (Arithmetic.divide, 2, None),
    "abs": (Arithmetic.absolute, 1, 1),
    "min": (Arithmetic.least, 1, None),
    "max": (Arithmetic.greatest, 1, None),
}
_TOO_DEEP = f"operators are nested more than {MAX_DEPTH} deep"

# The names that SMT-LIB gives a meaning. A file may define `abs`, `min` and `max` for itself.
RESERVED = {*_OPPOSITE, *_CONNECTIVES, "ite", "true", "false", "+", "-", "*", "/"}


class Interpreter:
    """Reads expressions over the declared variables.

    Atoms carry no line number, so each method takes that of the enclosing form.
    `place` words a line for messages, as in "on line 5".
    """

    def __init__(
        self, declarations: Declarations, steps: Quota, place: Callable[[int], str]
    ) -> None:
        self._place = place
        self.declarations = declarations
        self._steps = steps
        self._arithmetic = Arithmetic(steps)

    def plain_bound(self, command: PlainBound) -> Bound | None:
        """A fast path for what `formula` would give. None unless the command bounds an input."""
        name, relation, whole, decimals, line = command
        variable = self.declarations.find(name, line)
        if variable is None or variable.is_output:
            return None
        value = Fraction(int(whole + decimals), 10 ** len(decimals))
        return Bound(variable.position, relation == "<=", value, False)

    def formula(
        self,
        expression: Expression,
        line: int,
        depth: int = 0,
        negated: bool = False,
        *,
        is_case: bool = False,
    ) -> Formula:
        """The expression or its negation, with every `not` pushed into the comparisons.

        `is_case` is for the operands of `ite`, `xor` and the like, which are written out several
        times. An empty option in one copy is no mistake, so theirs do not count as alternatives.
        """
        read = partial(self.formula, is_case=is_case)
        self._steps.spend(1, line)
        if isinstance(expression, str):
            if expression in ("true", "false"):
                return truth((expression == "true") != negated, line)
            raise QueryError(f"expected a condition, found {show(expression)}", line)
        operator, line, depth = expression.operator, expression.line, depth + 1
        if depth > MAX_DEPTH:
            raise QueryError(_TOO_DEEP, line)
        if operator in _OPPOSITE:
            return self._comparison(operator, expression, depth, negated)
        if operator == "not":
            return read(expression.operands(1, 1)[0], line, depth, not negated)
        if operator == "ite":
            test, *branches = self._conditions(expression.operands(3, 3), line, depth)
            return choose(test, branches[0](negated), branches[1](negated), line)
        if operator == "xor":
            conditions = self._conditions(expression.operands(2, MAX_DISTINCT), line, depth)
            return _parity(conditions, negated, line)
        if operator == "=>":
            *premises, conclusion = expression.operands(2)
            parts = [read(premise, line, depth, not negated) for premise in premises]
            parts.append(read(conclusion, line, depth, negated))
            return all_of(parts) if negated else any_of(parts, line)
        if operator not in ("and", "or"):
            raise QueryError(
                f"expected a comparison or a connective such as 'and', found {show(operator)}", line
            )
        parts = [
            read(operand, its_line, depth, negated)
            for operand, its_line in expression.chained_operands()
        ]
        if (operator == "and") != negated:
            return all_of(parts)
        subject = f"the {'negated ' * negated}{operator!r} {self._place(line)}"
        written = (Alternative(f"operand {number} of {subject}") for number in count(1))
        return any_of(parts, line, () if is_case else written)

    def _conditions(self, expressions: list[Expression], line: int, depth: int) -> list[Condition]:
        return [partial(self.formula, each, line, depth, is_case=True) for each in expressions]

    def _comparison(self, operator: str, form: Form, depth: int, negated: bool) -> Formula:
        line, relation = form.line, _OPPOSITE[operator] if negated else operator
        is_pairwise = operator in ("distinct", "!=")
        operands = form.operands(2, MAX_DISTINCT if is_pairwise else None)
        pairs = partial(combinations, r=2) if is_pairwise else pairwise
        if relation in ("=", "==", "distinct", "!=") and _is_condition(operands[0]):
            conditions = pairs(self._conditions(operands, line, depth))
            parts = [_parity(list(pair), relation in ("=", "=="), line) for pair in conditions]
        else:
            values = pairs([self.value(operand, line, depth) for operand in operands])
            parts = [self._relate(relation, left, right, line) for left, right in values]
        if len(parts) == 1:
            return parts[0]
        return any_of(parts, line) if negated else all_of(parts)

    def _relate(self, relation: str, left: Value, right: Value, line: int) -> Formula:
        at_most = self._arithmetic.at_most
        match relation:
            case "<=" | "<":
                return at_most(left, right, relation == "<", line)
            case ">=" | ">":
                return at_most(right, left, relation == ">", line)
            case "=" | "==":
                return at_most(left, right, False, line) + at_most(right, left, False, line)
        return any_of([at_most(left, right, True, line), at_most(right, left, True, line)], line)

    def value(self, expression: Expression, line: int, depth: int = 0) -> Value:
        self._steps.spend(1, line)
        if isinstance(expression, str):
            return self._atom(expression, line)
        operator, line, depth = expression.operator, expression.line, depth + 1
        if depth > MAX_DEPTH:
            raise QueryError(_TOO_DEEP, line)
        if operator == "+":
            operands = expression.chained_operands()
            values = [self.value(operand, its_line, depth) for operand, its_line in operands]
            return self._arithmetic.add(values, line)
        if operator == "ite":
            test, *branches = expression.operands(3, 3)
            then, otherwise = (self.value(branch, line, depth) for branch in branches)
            return Conditional(
                partial(self.formula, test, line, depth, is_case=True), then, otherwise
            )
        if operator not in _ARITHMETIC:
            expected = ", ".join(map(repr, ["+", *_ARITHMETIC]))
            raise QueryError(f"expected {expected} or 'ite', found {show(operator)}", line)
        operation, least, most = _ARITHMETIC[operator]
        values = [self.value(operand, line, depth) for operand in expression.operands(least, most)]
        return operation(self._arithmetic, values, line)

    def _atom(self, atom: str, line: int) -> Value:
        is_name = atom[0].isalpha()
        value = self.declarations.find(atom, line) if is_name else read_number(atom, line)
        if value is None:
            expected = "a declared variable" if is_name else "a number"
            raise QueryError(f"{show(atom)} is not {expected}", line)
        return value


def _is_condition(expression: Expression) -> bool:
    for _ in range(MAX_DEPTH):
        if isinstance(expression, str):
            return expression in ("true", "false")
        if expression.operator != "ite":
            return expression.operator in _OPPOSITE or expression.operator in _CONNECTIVES
        expression = expression.operands(3, 3)[1]
    return False


def _parity(conditions: list[Condition], even: bool, line: int) -> Formula:
    """That an odd number of the conditions hold, or an even number."""
    first, *rest = conditions
    if not rest:
        return first(even)
    return choose(first, _parity(rest, not even, line), _parity(rest, even, line), line)
