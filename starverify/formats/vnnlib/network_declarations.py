"""The networks and tensors that a query in VNN-LIB 2.0 declares."""

import re
from dataclasses import replace
from itertools import product
from math import prod
from urllib.parse import unquote

from starverify.formats.vnnlib.declarations import REAL_TYPES, Variable
from starverify.formats.vnnlib.limits import MAX_NETWORKS, MAX_TENSORS, MAX_VARIABLES, QueryError
from starverify.formats.vnnlib.syntax import Expression, Form, show
from starverify.graph.property import DeclaredNetwork, DeclaredTensor

_TENSOR_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_NETWORK_NAME = re.compile(r"\w[\w.-]*")
# Up to 64 axes, as in NumPy.
_INDEXED = re.compile(r"[^[]+(?:\[([0-9]{1,18}(?:,[0-9]{1,18}){0,63})?\])?")
_TENSOR_COMMANDS = ("declare-input", "declare-hidden", "declare-output")
_RELATIONS = ("equal-to", "isomorphic-to")
_MOST_NAMED_AT_ONCE = 200_000


class NetworkDeclarations:
    """`(declare-network N (declare-input X float32 [1,5]) (declare-output Y float32 [1,5]))`."""

    def __init__(self) -> None:
        self.networks: list[DeclaredNetwork] = []
        self._tensors: dict[str, DeclaredTensor] = {}
        self._elements: dict[str, Variable] = {}
        self._sizes = {False: 0, True: 0}

    def declare(self, command: Form) -> None:
        line = command.line
        name, *parts = command.operands(2)
        if not (isinstance(name, str) and _NETWORK_NAME.fullmatch(name)):
            raise QueryError(f"{show(name)} is not a valid name for a network", line)
        if self._network(name):
            raise QueryError(f"the network {show(name)} is already declared", line)
        if len(self.networks) == MAX_NETWORKS:
            raise QueryError(f"more than {MAX_NETWORKS} networks are declared", line)
        tensors, relations = [], []
        for part in parts:
            if not (isinstance(part, Form) and part.operator in _TENSOR_COMMANDS + _RELATIONS):
                expected = ", ".join(map(repr, _TENSOR_COMMANDS + _RELATIONS))
                raise QueryError(f"expected one of {expected}, found {show(part)}", line)
            if part.operator in _RELATIONS:
                relations.append(part)
            else:
                tensors.append(self._declare_tensor(part))
        if len(relations) > 1:
            raise QueryError("a network has at most one 'equal-to' or 'isomorphic-to'", line)
        network = DeclaredNetwork(name, tuple(tensors))
        if not (network.inputs and network.outputs):
            missing = "output" if network.inputs else "input"
            raise QueryError(f"the network {show(name)} declares no {missing}", line)
        self.networks.append(self._related(network, relations[0]) if relations else network)

    def find(self, atom: str, line: int) -> Variable | None:
        if atom in self._elements:
            return self._elements[atom]
        tensor = self._tensors.get(atom.partition("[")[0])
        if tensor is None:
            return None
        offset = _offset(_indices(atom), tensor.shape)
        if offset is None:
            raise QueryError(
                f"{show(atom)} is not an element of {tensor.name}, "
                f"whose shape is {list(tensor.shape)}",
                line,
            )
        element = self._elements[atom] = Variable(tensor.is_output, tensor.start + offset)
        return element

    def size(self, *, is_output: bool) -> int:
        return self._sizes[is_output]

    def describe(self, variable: Variable) -> tuple[str, int | None]:
        is_output, position = variable
        tensors = (tensor for tensor in self._tensors.values() if tensor.is_output == is_output)
        tensor = next(tensor for tensor in tensors if position in tensor.positions)
        return tensor.element_name(position), tensor.line

    def _network(self, name: object) -> DeclaredNetwork | None:
        return next((network for network in self.networks if network.name == name), None)

    def _related(self, network: DeclaredNetwork, relation: Form) -> DeclaredNetwork:
        [name] = relation.operands(1, 1)
        if (other := self._network(name)) is None:
            raise QueryError(f"{show(name)} is not a network declared before", relation.line)
        if _shapes(network) != _shapes(other):
            raise QueryError(
                f"{show(network.name)} must declare inputs and outputs of the same shapes as "
                f"{show(name)}",
                relation.line,
            )
        if relation.operator == "equal-to":
            return replace(network, equal_to=other.equal_to or other.name)
        return replace(network, isomorphic_to=other.name)

    def _declare_tensor(self, node: Form) -> DeclaredTensor:
        line, is_output = node.line, node.operator != "declare-input"
        name, typed_shape, *options = node.operands(2)
        if not (isinstance(name, str) and _TENSOR_NAME.fullmatch(name)):
            raise QueryError(f"{show(name)} is not a valid name for a tensor", line)
        if name in self._tensors:
            raise QueryError(f"{name} is already declared on line {self._tensors[name].line}", line)
        if len(self._tensors) == MAX_TENSORS:
            raise QueryError(f"more than {MAX_TENSORS:,} tensors are declared", line)
        if not isinstance(typed_shape, str) or (shape := _indices(typed_shape)) is None:
            raise QueryError(f"expected a type and a shape like float32 [1,5] after {name}", line)
        element_type = typed_shape.partition("[")[0]
        if element_type.lower() not in REAL_TYPES:
            raise QueryError(f"{name} has the type {show(element_type)}, which is not real", line)
        hidden_name = _hidden_name(options, line) if node.operator == "declare-hidden" else None
        if options and hidden_name is None:
            raise QueryError(f"options such as {show(options[0])} are not supported", line)
        start = self._sizes[is_output]
        if not 0 < prod(shape) <= MAX_VARIABLES - start:
            raise QueryError(
                f"{name} must not be empty, nor bring the {'outputs' if is_output else 'inputs'} "
                f"to more than {MAX_VARIABLES:,} elements",
                line,
            )
        self._sizes[is_output] += prod(shape)
        tensor = DeclaredTensor(name, element_type, shape, is_output, start, line, hidden_name)
        self._tensors[name] = tensor
        if not is_output and self._sizes[False] <= _MOST_NAMED_AT_ONCE:
            self._name_elements(tensor)
        return tensor

    def _name_elements(self, tensor: DeclaredTensor) -> None:
        """Every input is named in some bound, and listing all the names beats parsing each."""
        indices = product(*([str(index) for index in range(length)] for length in tensor.shape))
        names = [f"{tensor.name}[{','.join(index)}]" for index in indices]
        variables = [Variable(False, position) for position in tensor.positions]
        self._elements.update(zip(names, variables, strict=True))


def _hidden_name(options: list[Expression], line: int) -> str:
    match options:
        case [str(quoted)] if quoted.startswith('"'):
            return unquote(quoted[1:-1])
    raise QueryError("a hidden tensor ends with its name in the ONNX file, in double quotes", line)


def _shapes(network: DeclaredNetwork) -> list[list[tuple[int, ...]]]:
    return [[tensor.shape for tensor in side] for side in (network.inputs, network.outputs)]


def _indices(atom: str) -> tuple[int, ...] | None:
    """The numbers in an atom's brackets, of which a scalar has none, or None if malformed."""
    match = _INDEXED.fullmatch(atom)
    if match is None:
        return None
    return tuple(map(int, match[1].split(","))) if match[1] else ()


def _offset(indices: tuple[int, ...] | None, shape: tuple[int, ...]) -> int | None:
    """An element's place in row-major order, or None if the shape has no such element."""
    if indices is None or len(indices) != len(shape):
        return None
    offset = 0
    for axis, length in enumerate(shape):
        if indices[axis] >= length:
            return None
        offset = offset * length + indices[axis]
    return offset
