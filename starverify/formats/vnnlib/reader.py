"""Reads a file's commands in order, and assembles the property."""

import re
from fractions import Fraction
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.text import read_text
from starverify.formats.vnnlib.assertions import Interpreter
from starverify.formats.vnnlib.cases import build_cases
from starverify.formats.vnnlib.declarations import Declarations, FlatDeclarations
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
from starverify.graph.property import Property

_DECLARATIONS: dict[str, type[Declarations]] = {
    "declare-const": FlatDeclarations,
    "declare-fun": FlatDeclarations,
    "declare-network": NetworkDeclarations,
}
_IGNORED = {
    *("set-logic", "set-info", "set-option", "check-sat", "echo", "exit"),
    *("get-model", "get-value", "get-info", "get-assignment", "get-unsat-core"),
}
_WINDOW_SCALE = 1000
_KNOWN_VERSION = re.compile(r"<[12]\.[0-9]+>|[12]\.[0-9]+")


class UnboundedInputError(InputError):
    """The property is well formed, but its input region has no finite box."""


def read_vnnlib(path: str | Path, *, windowed: bool = False) -> Property:
    """Read a property in VNN-LIB 1.0 or 2.0, or raise InputError naming the file and the line.

    `windowed` cuts the input region down to a wide box. A counterexample in it is one to the
    property, but a proof for it proves nothing.
    """
    text = read_text(path, MAX_BYTES)
    try:
        declarations, formula = _interpret(text)
        if windowed:
            formula += _window(formula, declarations.size(is_output=False))
        return _assemble(declarations, formula)
    except UnboundedError as error:
        name, line = declarations.describe_input(error.side.position)
        end = "upper" if error.side.is_upper else "lower"
        message = f"the input {name} has no {end} bound; the input region must be bounded"
        raise UnboundedInputError.in_file(path, message, line) from None
    except QueryError as error:
        raise InputError.in_file(path, str(error), error.line) from None
    except RecursionError:
        raise InputError.in_file(path, "definitions or conditions are nested too deep") from None


def _interpret(text: str) -> tuple[Declarations, Formula]:
    """The declarations, and the conjunction of the assertions."""
    steps = Quota(
        MAX_STEPS + len(text),
        "writing out the definitions and the cases of 'ite', 'abs', 'min' and 'max' "
        "takes more than {limit} steps",
    )
    definitions = Definitions(steps)
    interpreter: Interpreter | None = None
    formula: Formula = []
    for command in read_commands(text):
        if isinstance(command, PlainBound):
            if interpreter and (bound := interpreter.plain_bound(command)):
                formula.append(bound)
                continue
            command = command.as_form()
        operator, line = command.operator, command.line
        if operator == "assert":
            if interpreter is None:
                raise QueryError("no variable is declared before this assertion", line)
            formula += interpreter.formula(definitions.expand(command.operands(1, 1)[0]), line)
        elif operator in _DECLARATIONS:
            interpreter = interpreter or Interpreter(_DECLARATIONS[operator](), steps)
            if type(interpreter.declarations) is not _DECLARATIONS[operator]:
                raise QueryError("declarations of VNN-LIB 1.0 and 2.0 cannot be mixed", line)
            interpreter.declarations.declare(command)
        elif operator in ("define-fun", "define-const"):
            definitions.define(command)
        elif operator == "vnnlib-version":
            _check_version(command)
        elif operator in _IGNORED:
            _check_hides_no_assertion(command)
        else:
            raise QueryError(f"the command {show(operator)} is not supported", line)
    if interpreter is None:
        raise QueryError("no variable is declared; expected a VNN-LIB property")
    definitions.check_apart_from(interpreter.declarations)
    return interpreter.declarations, formula


def _check_version(command: Form) -> None:
    [version] = command.operands(1, 1)
    if not (isinstance(version, str) and _KNOWN_VERSION.fullmatch(version)):
        raise QueryError(f"expected the version <2.0>, found {show(version)}", command.line)


def _check_hides_no_assertion(command: Form) -> None:
    """A misplaced parenthesis must not get an assertion ignored along with the command."""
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
