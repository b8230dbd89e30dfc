"""The variables that a query declares, and their places in the flat input and output."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, Self

from starverify.formats.vnnlib.limits import MAX_VARIABLES, QueryError
from starverify.formats.vnnlib.syntax import Form, show
from starverify.graph.property import DeclaredNetwork

REAL_TYPES = {"real", "float16", "bfloat16", "float32", "float64", "float", "double"}
_FLAT_NAME = re.compile(r"([XY])_(0|[1-9][0-9]*)")
_INDEX_DIGITS = len(str(MAX_VARIABLES))


class Variable(NamedTuple):
    is_output: bool
    position: int


def flat_name(variable: Variable) -> str:
    return f"{'XY'[variable.is_output]}_{variable.position}"


class Declarations(Protocol):
    """One version's way to declare and name variables. Nothing else differs between versions."""

    @property
    def networks(self) -> Sequence[DeclaredNetwork]: ...

    def declare(self, command: Form) -> None: ...

    def find(self, atom: str, line: int) -> Variable | None: ...

    def size(self, *, is_output: bool) -> int:
        """The length of the flat input or output, once all is declared."""

    def describe(self, variable: Variable) -> tuple[str, int | None]:
        """A variable's name as the file spells it, and the line that declares it."""


class FlatDeclarations:
    """VNN-LIB 1.0: `(declare-const X_0 Real)`, for each input X_i and output Y_j."""

    networks = ()

    def __init__(self) -> None:
        self._variables: dict[str, Variable] = {}
        self._input_lines: dict[int, int] = {}
        self._output_lines: dict[int, int] = {}

    @classmethod
    def of_sizes(cls, inputs: int, outputs: int, others: Mapping[str, Variable]) -> Self:
        """The variables of a property that is made without a file."""
        declarations = cls()
        declarations._variables.update(others)
        for letter, size in (("X", inputs), ("Y", outputs)):
            for position in range(size):
                declarations._variables[f"{letter}_{position}"] = Variable(letter == "Y", position)
        return declarations

    def declare(self, command: Form) -> None:
        line = command.line
        if command[0] == "declare-const":
            name, sort = command.operands(2, 2)
        else:
            name, parameters, sort = command.operands(3, 3)
            if parameters:
                raise QueryError("'declare-fun' must have an empty list of parameters", line)
        if not (isinstance(name, str) and (match := _FLAT_NAME.fullmatch(name))):
            raise QueryError(
                f"cannot declare {show(name)}: inputs are X_0, X_1, ... and outputs Y_0, Y_1, ...",
                line,
            )
        if not (isinstance(sort, str) and sort.lower() in REAL_TYPES):
            raise QueryError(f"{show(name)} must be of sort Real, not {show(sort)}", line)
        letter, digits = match.groups()
        if len(digits) > _INDEX_DIGITS or (position := int(digits)) >= MAX_VARIABLES:
            raise QueryError(f"the index of {show(name)} is not below {MAX_VARIABLES:,}", line)
        lines = self._output_lines if letter == "Y" else self._input_lines
        if position in lines:
            raise QueryError(f"{name} is already declared on line {lines[position]}", line)
        lines[position] = line
        self._variables[name] = Variable(letter == "Y", position)

    def find(self, atom: str, line: int) -> Variable | None:
        return self._variables.get(atom)

    def size(self, *, is_output: bool) -> int:
        letter, lines = ("Y", self._output_lines) if is_output else ("X", self._input_lines)
        for expected, position in enumerate(sorted(lines)):
            if position != expected:
                raise QueryError(
                    f"{letter}_{position} is declared but {letter}_{expected} is not; "
                    "variables are numbered from 0 without gaps",
                    lines[position],
                )
        return len(lines)

    def describe(self, variable: Variable) -> tuple[str, int]:
        lines = self._output_lines if variable.is_output else self._input_lines
        return flat_name(variable), lines[variable.position]
