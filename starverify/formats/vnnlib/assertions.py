"""The meaning of an asserted expression, as in SMT-LIB's theories Core and Reals."""

from itertools import combinations, pairwise

from starverify.formats.vnnlib.declarations import Declarations
from starverify.formats.vnnlib.formulas import Bound, Formula, all_of, any_of, at_most, truth
from starverify.formats.vnnlib.limits import MAX_DEPTH, MAX_DISTINCT, QueryError
from starverify.formats.vnnlib.numerals import read_number
from starverify.formats.vnnlib.syntax import Expression, Form, show
from starverify.formats.vnnlib.terms import Term, add, divide, multiply, subtract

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
# Each operation, and the least number of operands that it takes.
_ARITHMETIC = {"-": (subtract, 1), "*": (multiply, 1), "/": (divide, 2)}
_TOO_DEEP = f"operators are nested more than {MAX_DEPTH} deep"


class Interpreter:
    """Reads expressions over the declared variables.

    An atom does not know its line, so each method is also given that of the form around it.
    """

    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations

    def assertion(self, command: Form) -> Formula:
        # A large file is nearly all plain bounds, so they skip the general route.
        if len(command) == 2 and isinstance(body := command[1], Form) and len(body) == 3:
            relation, name, number = body
            if relation in ("<=", ">=") and isinstance(name, str) and isinstance(number, str):
                variable = self.declarations.find(name, body.line)
                value = read_number(number, body.line)
                if variable and not variable.is_output and value is not None:
                    return [Bound(variable.position, relation == "<=", value, False)]
        return self._formula(command.operands(1, 1)[0], command.line, negated=False, depth=0)

    def _formula(self, expression: Expression, line: int, negated: bool, depth: int) -> Formula:
        """The expression or its negation, with every `not` pushed into the comparisons."""
        if isinstance(expression, str):
            if expression in ("true", "false"):
                return truth((expression == "true") != negated, line)
            raise QueryError(f"expected a condition, found {show(expression)}", line)
        operator, line, depth = expression.operator, expression.line, depth + 1
        if depth > MAX_DEPTH:
            raise QueryError(_TOO_DEEP, line)
        if operator in _OPPOSITE:
            return self._comparison(operator, expression, negated, depth)
        if operator == "not":
            return self._formula(expression.operands(1, 1)[0], line, not negated, depth)
        if operator == "=>":
            *premises, conclusion = expression.operands(2)
            parts = [self._formula(premise, line, not negated, depth) for premise in premises]
            parts.append(self._formula(conclusion, line, negated, depth))
        elif operator in ("and", "or"):
            parts = [
                self._formula(operand, its_line, negated, depth)
                for operand, its_line in expression.chained_operands()
            ]
        else:
            raise QueryError(
                f"expected a comparison, 'and', 'or', 'not' or '=>', found {show(operator)}", line
            )
        return all_of(parts) if (operator == "and") != negated else any_of(parts, line)

    def _comparison(self, operator: str, form: Form, negated: bool, depth: int) -> Formula:
        line = form.line
        relation = _OPPOSITE[operator] if negated else operator
        if len(form) == 3:
            left, right = self._term(form[1], line, depth), self._term(form[2], line, depth)
            return _relate(relation, left, right, line)
        is_pairwise = operator in ("distinct", "!=")
        operands = form.operands(2, MAX_DISTINCT if is_pairwise else None)
        terms = [self._term(operand, line, depth) for operand in operands]
        pairs = combinations(terms, 2) if is_pairwise else pairwise(terms)
        parts = [_relate(relation, left, right, line) for left, right in pairs]
        return any_of(parts, line) if negated else all_of(parts)

    def _term(self, expression: Expression, line: int, depth: int) -> Term:
        if isinstance(expression, str):
            return self._atom(expression, line)
        operator, line, depth = expression.operator, expression.line, depth + 1
        if depth > MAX_DEPTH:
            raise QueryError(_TOO_DEEP, line)
        if operator == "+":
            operands = expression.chained_operands()
            return add([self._term(term, its_line, depth) for term, its_line in operands], line)
        if operator not in _ARITHMETIC:
            raise QueryError(f"expected '+', '-', '*' or '/', found {show(operator)}", line)
        operation, least = _ARITHMETIC[operator]
        terms = [self._term(operand, line, depth) for operand in expression.operands(least)]
        return operation(terms, line)

    def _atom(self, atom: str, line: int) -> Term:
        is_name = atom[0].isalpha()
        term = self.declarations.find(atom, line) if is_name else read_number(atom, line)
        if term is None:
            expected = "a declared variable" if is_name else "a number"
            raise QueryError(f"{show(atom)} is not {expected}", line)
        return term


def _relate(relation: str, left: Term, right: Term, line: int) -> Formula:
    match relation:
        case "<=" | "<":
            return at_most(left, right, relation == "<", line)
        case ">=" | ">":
            return at_most(right, left, relation == ">", line)
        case "=" | "==":
            return at_most(left, right, False, line) + at_most(right, left, False, line)
    return any_of([at_most(left, right, True, line), at_most(right, left, True, line)], line)
