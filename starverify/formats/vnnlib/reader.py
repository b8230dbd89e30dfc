"""Reads a file's commands in order, and assembles the property."""

import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.text import read_commented_text
from starverify.formats.vnnlib.assertions import Interpreter
from starverify.formats.vnnlib.balls import ball_in, box_around
from starverify.formats.vnnlib.cases import build_cases
from starverify.formats.vnnlib.declarations import Declarations, FlatDeclarations, Variable
from starverify.formats.vnnlib.definitions import Definitions
from starverify.formats.vnnlib.enclosure import UnboundedError
from starverify.formats.vnnlib.formulas import Bound, Formula
from starverify.formats.vnnlib.limits import (
    MAX_BYTES,
    MAX_STEPS,
    MAX_WINDOWED_INPUTS,
    QueryError,
    Quota,
)
from starverify.formats.vnnlib.network_declarations import NetworkDeclarations
from starverify.formats.vnnlib.syntax import Form, PlainBound, read_commands, show
from starverify.formats.vnnlib.vacuity import explain, find_vacuity
from starverify.graph.property import Ball, Property

_DECLARATIONS: dict[str, type[Declarations]] = {
    "declare-const": FlatDeclarations,
    "declare-fun": FlatDeclarations,
    "declare-network": NetworkDeclarations,
}
_IGNORED = {
    *("set-logic", "set-info", "set-option", "check-sat", "echo"),
    *("get-model", "get-value", "get-info", "get-assignment", "get-unsat-core"),
}
_WINDOW_SCALE = 1000
_KNOWN_VERSION = re.compile(r"<[12]\.[0-9]+>|[12]\.[0-9]+")


class UnboundedInputError(InputError):
    """The property is well formed, but its input region has no finite box."""


def read_vnnlib(
    path: str | Path,
    *,
    windowed: bool = False,
    allow_vacuous: bool = False,
    keeps_balls: bool = False,
) -> Property:
    """Read a property in VNN-LIB 1.0 or 2.0, or raise InputError naming the file and the line.

    `windowed` intersects the input region with a wide box. A counterexample to the result violates
    the property too, but a proof for the result does not carry over.

    Unless `allow_vacuous`, it is an error if no input and output can meet the assertions, or one
    of their alternatives.

    With `keeps_balls`, a large L1 ball is kept in each region's `balls`, and is not refused.
    """
    text = read_commented_text(path, MAX_BYTES)
    try:
        declarations, formula, lines, balls = _interpret(text, keeps_balls)
        window = _window(formula, declarations.size(is_output=False)) if windowed else []
        unsafe = _assemble(declarations, formula + window)
        if not allow_vacuous and (vacuity := find_vacuity(formula)):
            places = list(map(_on_line, lines))
            raise QueryError(
                explain(vacuity, formula, places, lambda v: declarations.describe(v)[0])
            )
        for ball, its_line in balls.items():
            unsafe = _within(unsafe, ball)
            if not (unsafe.cases or allow_vacuous):
                raise QueryError("no input is both in this ball and within its bounds", its_line)
    except UnboundedError as error:
        name, line = declarations.describe(Variable(False, error.side.position))
        end = "upper" if error.side.is_upper else "lower"
        message = f"the input {name} has no {end} bound; the input region must be bounded"
        raise UnboundedInputError.in_file(path, message, line) from None
    except QueryError as error:
        raise InputError.in_file(path, str(error), error.line) from None
    except RecursionError:
        raise InputError.in_file(path, "definitions or conditions are nested too deep") from None
    if "name:" in text:
        from starverify.formats.vnnlib.names import with_names

        return with_names(unsafe, text)
    return unsafe


def _on_line(line: int) -> str:
    return f"on line {line}"


def _within(unsafe: Property, ball: Ball) -> Property:
    cases = (
        replace(case, region=replace(region, balls=(*region.balls, ball)))
        for case in unsafe.cases
        if ball.meets_box((region := case.region).lower, region.upper)
    )
    return replace(unsafe, cases=tuple(cases))


def _interpret(
    text: str, keeps_balls: bool
) -> tuple[Declarations, Formula, list[int], dict[Ball, int]]:
    """The declarations, the conjunction of the assertions, and the line of each of its parts.

    Last are the balls with their lines. The conjunction has only the boxes around them.
    """
    steps = Quota(
        MAX_STEPS + len(text),
        "writing out the definitions and the cases of 'ite', 'abs', 'min' and 'max' "
        "takes more than {limit} steps",
    )
    definitions = Definitions(steps)
    interpreter: Interpreter | None = None
    formula: Formula = []
    lines: list[int] = []
    balls: dict[Ball, int] = {}
    for command in read_commands(text):
        if isinstance(command, PlainBound):
            if interpreter and (bound := interpreter.plain_bound(command)):
                formula.append(bound)
                lines.append(command.line)
                continue
            command = command.as_form()
        operator, line = command.operator, command.line
        if operator == "exit":
            _check_no_nested_assertion(command)
            break
        if operator == "assert":
            if interpreter is None:
                raise QueryError("no variable is declared before this assertion", line)
            assertion = definitions.expand(command.operands(1, 1)[0])
            if keeps_balls and (ball := ball_in(assertion, interpreter)):
                balls[ball] = line
                formula += box_around(ball, line)
            else:
                formula += interpreter.formula(assertion, line)
            lines += [line] * (len(formula) - len(lines))
        elif operator in _DECLARATIONS:
            interpreter = interpreter or Interpreter(_DECLARATIONS[operator](), steps, _on_line)
            if type(interpreter.declarations) is not _DECLARATIONS[operator]:
                raise QueryError("declarations of VNN-LIB 1.0 and 2.0 cannot be mixed", line)
            interpreter.declarations.declare(command)
        elif operator in ("define-fun", "define-const"):
            definitions.define(command)
        elif operator == "vnnlib-version":
            _check_version(command)
        elif operator in _IGNORED:
            _check_no_nested_assertion(command)
        else:
            raise QueryError(f"the command {show(operator)} is not supported", line)
    if interpreter is None:
        raise QueryError("no variable is declared; expected a VNN-LIB property")
    definitions.check_no_clash_with(interpreter.declarations)
    return interpreter.declarations, formula, lines, balls


def _check_version(command: Form) -> None:
    [version] = command.operands(1, 1)
    if not (isinstance(version, str) and _KNOWN_VERSION.fullmatch(version)):
        raise QueryError(f"expected the version <2.0>, found {show(version)}", command.line)


def _check_no_nested_assertion(command: Form) -> None:
    """Refuse an assertion that a misplaced parenthesis has put inside an ignored command."""
    for part in command:
        if isinstance(part, Form) and part[:1] == ["assert"]:
            raise QueryError(f"this assertion is inside {show(command)}", part.line)


def _assemble(declarations: Declarations, formula: Formula) -> Property:
    inputs, outputs = declarations.size(is_output=False), declarations.size(is_output=True)
    if not (inputs and outputs):
        raise QueryError(f"no {'output' if inputs else 'input'} variable is declared")
    return Property(inputs, outputs, build_cases(formula, inputs), tuple(declarations.networks))


def _window(formula: Formula, inputs: int) -> Formula:
    if inputs > MAX_WINDOWED_INPUTS:
        raise QueryError(f"with more than {MAX_WINDOWED_INPUTS:,} inputs, each needs its bounds")
    largest = max([Fraction(1), *(abs(part.value) for part in formula if isinstance(part, Bound))])
    reach = _WINDOW_SCALE * largest
    ends = (False, -reach), (True, reach)
    return [Bound(position, *end, strict=False) for position in range(inputs) for end in ends]
