"""The variables that a query declares, and their places in the flat input and output."""

import re
from math import prod
from typing import NamedTuple, Protocol

from starverify.formats.vnnlib.limits import MAX_VARIABLES, QueryError
from starverify.formats.vnnlib.syntax import Form, show

_FLAT_NAME = re.compile(r"([XY])_(0|[1-9][0-9]*)")
_TENSOR_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
# Up to 64 axes, as in NumPy.
_INDEXED = re.compile(r"[^[]+(?:\[([0-9]{1,18}(?:,[0-9]{1,18}){0,63})?\])?")
_REAL_TYPES = {"real", "float16", "bfloat16", "float32", "float64", "float", "double"}
_INDEX_DIGITS = len(str(MAX_VARIABLES))
_NOT_SUPPORTED = {
    "declare-hidden": "hidden nodes",
    "equal-to": "relations between networks",
    "isomorphic-to": "relations between networks",
}


class Variable(NamedTuple):
    is_output: bool
    position: int


class Declarations(Protocol):
    """One version's way to declare and name variables. Nothing else differs between versions."""

    def declare(self, command: Form) -> None: ...

    def find(self, atom: str, line: int) -> Variable | None: ...

    def size(self, *, is_output: bool) -> int:
        """The length of the flat input or output, once all is declared."""

    def describe_input(self, position: int) -> tuple[str, int]:
        """An input's name as the file spells it, and the line that declares it."""


class FlatDeclarations:
    """VNN-LIB 1.0: `(declare-const X_0 Real)`, for each input X_i and output Y_j."""

    def __init__(self) -> None:
        self._variables: dict[str, Variable] = {}
        self._input_lines: dict[int, int] = {}
        self._output_lines: dict[int, int] = {}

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
        if sort != "Real":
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

    def describe_input(self, position: int) -> tuple[str, int]:
        return f"X_{position}", self._input_lines[position]


class Tensor(NamedTuple):
    """A tensor whose elements lie in row-major order in the flat input or output, from `start`."""

    name: str
    is_output: bool
    start: int
    shape: tuple[int, ...]
    line: int

    @property
    def positions(self) -> range:
        return range(self.start, self.start + prod(self.shape))

    def element(self, indices: tuple[int, ...]) -> Variable | None:
        if len(indices) != len(self.shape):
            return None
        offset = 0
        for index, length in zip(indices, self.shape, strict=True):
            if index >= length:
                return None
            offset = offset * length + index
        return Variable(self.is_output, self.start + offset)

    def element_name(self, position: int) -> str:
        offset, indices = position - self.start, []
        for length in reversed(self.shape):
            offset, index = divmod(offset, length)
            indices.append(str(index))
        return f"{self.name}[{','.join(reversed(indices))}]" if indices else self.name


class NetworkDeclarations:
    """VNN-LIB 2.0: `(declare-network N (declare-input X float32 [1,5]) (declare-output ...))`."""

    def __init__(self) -> None:
        self._tensors: dict[str, Tensor] = {}
        self._elements: dict[str, Variable] = {}

    def declare(self, command: Form) -> None:
        if self._tensors:
            raise _not_supported("several networks", command.line)
        _name, *nodes = command.operands(2)
        for node in nodes:
            if isinstance(node, Form) and node.operator in ("declare-input", "declare-output"):
                self._declare_tensor(node)
            elif isinstance(node, Form) and node.operator in _NOT_SUPPORTED:
                raise _not_supported(_NOT_SUPPORTED[node.operator], node.line)
            else:
                raise QueryError(
                    f"expected 'declare-input' or 'declare-output', found {show(node)}",
                    command.line,
                )

    def find(self, atom: str, line: int) -> Variable | None:
        if atom in self._elements:
            return self._elements[atom]
        tensor = self._tensors.get(atom.partition("[")[0])
        if tensor is None:
            return None
        indices = _indices(atom)
        if indices is None or (element := tensor.element(indices)) is None:
            raise QueryError(
                f"{show(atom)} is not an element of {tensor.name}, "
                f"whose shape is {list(tensor.shape)}",
                line,
            )
        self._elements[atom] = element
        return element

    def size(self, *, is_output: bool) -> int:
        return sum(len(tensor.positions) for tensor in self._side(is_output))

    def describe_input(self, position: int) -> tuple[str, int]:
        tensor = next(tensor for tensor in self._side(False) if position in tensor.positions)
        return tensor.element_name(position), tensor.line

    def _side(self, is_output: bool) -> list[Tensor]:
        return [tensor for tensor in self._tensors.values() if tensor.is_output == is_output]

    def _declare_tensor(self, node: Form) -> None:
        line, is_output = node.line, node.operator == "declare-output"
        name, typed_shape, *options = node.operands(2)
        if not (isinstance(name, str) and _TENSOR_NAME.fullmatch(name)):
            raise QueryError(f"{show(name)} is not a valid name for a tensor", line)
        if name in self._tensors:
            raise QueryError(f"{name} is already declared on line {self._tensors[name].line}", line)
        if self._side(is_output):
            raise _not_supported(f"several {'outputs' if is_output else 'inputs'}", line)
        if not isinstance(typed_shape, str) or (shape := _indices(typed_shape)) is None:
            raise QueryError(f"expected a type and a shape like float32 [1,5] after {name}", line)
        if (element_type := typed_shape.partition("[")[0]).lower() not in _REAL_TYPES:
            raise _not_supported(f"elements of type {show(element_type)}", line)
        if options:
            raise _not_supported(f"options such as {show(options[0])}", line)
        if not 0 < prod(shape) <= MAX_VARIABLES:
            raise QueryError(f"{name} must have from 1 to {MAX_VARIABLES:,} elements", line)
        self._tensors[name] = Tensor(name, is_output, self.size(is_output=is_output), shape, line)


def _indices(atom: str) -> tuple[int, ...] | None:
    """The numbers in an atom's brackets, of which a scalar has none, or None if malformed."""
    match = _INDEXED.fullmatch(atom)
    if match is None:
        return None
    return tuple(map(int, match[1].split(","))) if match[1] else ()


def _not_supported(feature: str, line: int) -> QueryError:
    return QueryError(
        f"{feature} are not supported; a VNN-LIB 2.0 query must have one network, "
        "with one real input and one real output",
        line,
    )
