"""Expands `let` and `define-fun`, so that an assertion is left with variables and operators."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from starverify.formats.vnnlib.assertions import RESERVED
from starverify.formats.vnnlib.declarations import REAL_TYPES, Declarations
from starverify.formats.vnnlib.limits import QueryError, Quota
from starverify.formats.vnnlib.numerals import read_number
from starverify.formats.vnnlib.syntax import Expression, Form, show

_Scope: TypeAlias = Mapping[str, Expression]
_SORTS = {*REAL_TYPES, "int", "bool"}
_NAMES_COPIED_IN_A_STEP = 100


class _Function(NamedTuple):
    parameters: list[str]
    body: Expression


class Definitions:
    """The names that a file has defined so far. All the uses of a name share one expression."""

    def __init__(self, steps: Quota) -> None:
        self._steps = steps
        self._lines: dict[str, int] = {}
        self._constants: dict[str, Expression] = {}
        self._functions: dict[str, _Function] = {}
        # Copies whose operands are not expanded yet. Recursion would overflow on long chains.
        self._unfinished: list[tuple[Form, Form, _Scope]] = []

    def define(self, command: Form) -> None:
        line, parameters = command.line, []
        if command.operator == "define-const":
            target, sort, body = command.operands(3, 3)
        else:
            target, signature, sort, body = command.operands(4, 4)
            parameters = list(_pairs(signature, "(name Real)", line))
        name = _checked_name(target, line)
        if name in self._lines:
            raise QueryError(f"{show(name)} is already defined on line {self._lines[name]}", line)
        if not (isinstance(sort, str) and sort.lower() in _SORTS):
            raise QueryError(f"{show(name)} must be of sort Real or Bool, not {show(sort)}", line)
        self._lines[name] = line
        if parameters:
            _check_does_not_call(name, body)
            self._functions[name] = _Function(parameters, body)
        else:
            self._constants[name] = self.expand(body)

    def check_no_clash_with(self, declarations: Declarations) -> None:
        for name, line in self._lines.items():
            if declarations.find(name, line):
                raise QueryError(f"{show(name)} is a declared variable, so it has no value", line)

    def expand(self, expression: Expression) -> Expression:
        expanded = self._begin(expression, {})
        while self._unfinished:
            copy, form, scope = self._unfinished.pop()
            self._steps.spend(len(form) - 1, form.line)
            copy += [self._begin(operand, scope) for operand in form[1:]]
        return expanded

    def _begin(self, expression: Expression, scope: _Scope) -> Expression:
        """Expand the outermost form, and queue its operands in `_unfinished`."""
        while isinstance(form := expression, Form):
            if form.operator == "let":
                bindings, expression = form.operands(2, 2)
                values = _pairs(bindings, "(name value)", form.line).items()
                scope = {**scope, **self._bind(values, scope)}
            elif function := self._functions.get(form.operator):
                arguments = form.operands(len(function.parameters), len(function.parameters))
                scope = self._bind(zip(function.parameters, arguments, strict=True), scope)
                expression = function.body
            elif form.operator == "!":
                expression = _without_attributes(form)
            elif form.operator == "to_real":
                [expression] = form.operands(1, 1)
            else:
                copy = Form([form.operator])
                copy.line = form.line
                self._unfinished.append((copy, form, scope))
                return copy
            self._steps.spend(1 + len(scope) // _NAMES_COPIED_IN_A_STEP, form.line)
        return scope.get(form) or self._constants.get(form, form)

    def _bind(self, values: Iterable[tuple[str, Expression]], scope: _Scope) -> _Scope:
        bound = {}
        for name, value in values:
            self._steps.spend(1)
            bound[name] = self._begin(value, scope)
        return bound


def _pairs(expression: Expression, example: str, line: int) -> dict[str, Expression]:
    pairs = {}
    for pair in expression if isinstance(expression, Form) else [expression]:
        if not (isinstance(pair, Form) and len(pair) == 2):
            raise QueryError(f"expected a list of pairs, as in ({example})", line)
        if (name := _checked_name(pair[0], pair.line)) in pairs:
            raise QueryError(f"{show(name)} is bound twice", pair.line)
        pairs[name] = pair[1]
    return pairs


def _checked_name(name: Expression, line: int) -> str:
    if isinstance(name, Form) or name in RESERVED or read_number(name, line) is not None:
        raise QueryError(f"{show(name)} cannot be defined", line)
    return name


def _check_does_not_call(name: str, body: Expression) -> None:
    pending = [body]
    while pending:
        if isinstance(form := pending.pop(), Form):
            if form[:1] == [name]:
                raise QueryError(f"the definition of {show(name)} refers to itself", form.line)
            pending += form


def _without_attributes(form: Form) -> Expression:
    """`(! term :named label)`. A form among the attributes would be a dropped condition."""
    term, *attributes = form.operands(1)
    if any(isinstance(attribute, Form) for attribute in attributes) or not attributes:
        raise QueryError("'!' takes attributes such as :named; for negation write 'not'", form.line)
    return term
