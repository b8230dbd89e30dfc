"""Reads a file's commands in order, and assembles the property."""

import re
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.vnnlib.assertions import Interpreter
from starverify.formats.vnnlib.cases import build_cases
from starverify.formats.vnnlib.declarations import (
    Declarations,
    FlatDeclarations,
    NetworkDeclarations,
)
from starverify.formats.vnnlib.enclosure import UnboundedError
from starverify.formats.vnnlib.formulas import Formula
from starverify.formats.vnnlib.limits import MAX_CHARACTERS, QueryError
from starverify.formats.vnnlib.syntax import Form, read_commands, show
from starverify.model.property import Property

_DECLARATIONS: dict[str, type[Declarations]] = {
    "declare-const": FlatDeclarations,
    "declare-fun": FlatDeclarations,
    "declare-network": NetworkDeclarations,
}
_IGNORED = {"set-logic", "set-info", "set-option", "check-sat", "get-model", "exit"}
_KNOWN_VERSION = re.compile(r"<[12]\.[0-9]+>")


def read_vnnlib(path: str | Path) -> Property:
    """Read a property in VNN-LIB 1.0 or 2.0, or raise InputError naming the file and the line."""
    try:
        return _assemble(*_interpret(_read_text(Path(path))))
    except QueryError as error:
        raise InputError.in_file(path, str(error), error.line) from None


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise QueryError(f"cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise QueryError("not UTF-8 text; expected a VNN-LIB property saved as UTF-8") from None
    if "\0" in text:
        raise QueryError("holds binary data; expected a VNN-LIB property saved as UTF-8")
    if len(text) > MAX_CHARACTERS:
        raise QueryError(f"the file is longer than {MAX_CHARACTERS:,} characters")
    return text


def _interpret(text: str) -> tuple[Declarations, Formula]:
    """The declarations, and the conjunction of the assertions."""
    interpreter: Interpreter | None = None
    formula: Formula = []
    for command in read_commands(text):
        operator, line = command.operator, command.line
        if operator == "assert":
            if interpreter is None:
                raise QueryError("no variable is declared before this assertion", line)
            formula += interpreter.assertion(command)
        elif operator in _DECLARATIONS:
            interpreter = interpreter or Interpreter(_DECLARATIONS[operator]())
            if type(interpreter.declarations) is not _DECLARATIONS[operator]:
                raise QueryError("declarations of VNN-LIB 1.0 and 2.0 cannot be mixed", line)
            interpreter.declarations.declare(command)
        elif operator == "vnnlib-version":
            _check_version(command)
        elif operator in _IGNORED:
            _check_hides_no_assertion(command)
        else:
            raise QueryError(f"the command {show(operator)} is not supported", line)
    if interpreter is None:
        raise QueryError("no variable is declared; expected a VNN-LIB property")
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
    try:
        return Property(inputs, outputs, build_cases(formula, inputs))
    except UnboundedError as error:
        name, line = declarations.describe_input(error.side.position)
        end = "upper" if error.side.is_upper else "lower"
        raise QueryError(
            f"the input {name} has no {end} bound; the input region must be bounded", line
        ) from None
