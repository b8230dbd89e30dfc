"""A node, as its operator sees it."""

from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

import numpy as np

from starverify.formats.onnx.graph import FLOAT_TYPES, Graph
from starverify.formats.onnx.protos import AttributeProto, GraphProto, NodeProto
from starverify.formats.onnx.rounded_constants import rounded_constant
from starverify.graph.building.builder import Array, Constant, GraphBuilder, Signal, Tensor
from starverify.graph.building.tensors import is_integer
from starverify.graph.limits import ModelError, TooLargeError

# Of axes, lengths, pads and the like. The parts of a Split make the longest real ones.
LONGEST_LIST = 2**13

# The field that holds an attribute of each type.
_VALUE_FIELDS: dict[int, str] = {
    AttributeProto.FLOAT: "f",
    AttributeProto.INT: "i",
    AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t",
    AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    AttributeProto.GRAPH: "g",
}
_LIST_FIELDS: dict[int, str] = {
    AttributeProto.FLOATS: "floats",
    AttributeProto.INTS: "ints",
    AttributeProto.STRINGS: "strings",
}


class Node:
    """Checked access to a node's inputs and attributes.

    It notes what the operator reads, so that nothing in the file is silently ignored.
    """

    def __init__(
        self,
        proto: NodeProto,
        inputs: Sequence[Tensor | None],
        graph: Graph,
        builder: GraphBuilder,
        call: Callable[[GraphProto | None, Sequence[Tensor]], list[Tensor]],
        inner_names: Container[str],
    ) -> None:
        """`call` gives the outputs of one of the node's own graphs, for these inputs.

        `inner_names` are defined by the bodies around the node, and hide those of `graph`.
        """
        self.opset, self.builder, self.call = graph.opset, builder, call
        self.input_count, self.output_count = len(inputs), len(proto.output)
        # For a Softmax or a MaxPool, where its input stands for minus infinity.
        self.mask: Array | None = None
        self._graph = graph
        self._input_names = ["" if name in inner_names else name for name in proto.input]
        self._inputs = inputs
        self._unread_inputs = {index for index, tensor in enumerate(inputs) if tensor is not None}
        self._unread_attributes = {attribute.name: attribute for attribute in proto.attribute}

    def has_input(self, index: int) -> bool:
        return index < len(self._inputs) and self._inputs[index] is not None

    def input(self, index: int) -> Tensor:
        tensor = self._inputs[index] if index < len(self._inputs) else None
        if tensor is None:
            raise ModelError(f"input {index + 1} is missing")
        self._unread_inputs.discard(index)
        return tensor

    def signal(self, index: int) -> Signal:
        """For an operator that is not folded: a constant becomes a node too."""
        if not self.input(index).size:
            raise ModelError(f"input {index + 1} has no elements")
        return self.builder.as_signal(self.input(index))

    def inputs(self) -> list[Tensor]:
        """All of them, and at least one."""
        return [self.input(index) for index in range(max(len(self._inputs), 1))]

    def constant(self, index: int) -> Array:
        tensor = self.input(index)
        if isinstance(tensor, np.ndarray):
            return tensor
        cause = (
            "depends on the network's input" if isinstance(tensor, Signal) else "has been rounded"
        )
        raise ModelError(f"input {index + 1} must be an exact constant, but it {cause}")

    def rounded_constant(self, index: int) -> Array:
        """For an operator that jumps: the constant as a runtime has it, to the last bit."""
        tensor = self.input(index)
        if not (isinstance(tensor, Constant) and self._graph.defines(self._input_names[index])):
            return self.constant(index)
        return rounded_constant(self._graph, self._input_names[index])

    def element_type(self, index: int) -> np.dtype[Any]:
        """The input's type in the file, which for floats may not be that of the folded array."""
        tensor = self.input(index)
        if isinstance(tensor, np.ndarray) and tensor.dtype not in FLOAT_TYPES.values():
            return tensor.dtype
        own = tensor.dtype if isinstance(tensor, np.ndarray) else tensor.element_type
        is_known = isinstance(tensor, Signal) and own is not None
        if is_known or not self._graph.defines(self._input_names[index]):
            return own or np.dtype(np.float32)
        return self._graph.element_type(self._input_names[index])

    def indices(self, index: int) -> Array:
        array = self.constant(index)
        if not is_integer(array):
            raise ModelError(f"input {index + 1} must hold integers, not {array.dtype}")
        return array

    def integer(self, name: str, default: int | None = None) -> int:
        return int(self._required(name, AttributeProto.INT, default))

    def real(self, name: str, default: float) -> float:
        # Attributes are float32, and so are their defaults.
        return float(np.float32(self._required(name, AttributeProto.FLOAT, default)))

    def word(self, name: str, choices: Sequence[str]) -> str:
        """One of the choices, of which the first is the default."""
        value = (self.attribute(name, AttributeProto.STRING) or b"").decode(errors="replace")
        if value and value not in choices:
            raise ModelError(f"{name!r} must be one of {', '.join(choices)}, not {value!r}")
        return value or choices[0]

    def integers(self, name: str, or_input: int | None = None) -> list[int]:
        values = self.optional_integers(name, or_input)
        if values is None:
            raise ModelError(f"{name!r} is missing")
        return values

    def optional_integers(self, name: str, or_input: int | None = None) -> list[int] | None:
        """A list that is an attribute in older opsets, and may be an input in newer ones."""
        if or_input is not None and self.has_input(or_input):
            values = self.indices(or_input).ravel()
        elif (values := self.attribute(name, AttributeProto.INTS)) is None:
            return None
        if len(values) > LONGEST_LIST:
            raise TooLargeError(
                f"{name!r} has {len(values):,} values; the limit is {LONGEST_LIST:,}"
            )
        return list(map(int, values))

    def attribute(self, name: str, kind: int) -> Any:
        """The attribute's value, or None. Each attribute can be read once."""
        attribute = self._unread_attributes.pop(name, None)
        if attribute is None:
            return None
        if attribute.type != kind:
            raise ModelError(f"the attribute {name!r} has the wrong type")
        if attribute.ref_attr_name:
            raise ModelError(f"the attribute {name!r} refers to that of a function")
        if kind in _LIST_FIELDS:
            return list(getattr(attribute, _LIST_FIELDS[kind]))
        return getattr(attribute, _VALUE_FIELDS[kind])

    def ignore(self, *names: str) -> None:
        for name in names:
            self._unread_attributes.pop(name, None)

    def check_all_read(self) -> None:
        if self._unread_attributes:
            name = next(iter(self._unread_attributes))
            raise ModelError(f"the attribute {name!r} is not expected in opset {self.opset}")
        if self._unread_inputs:
            number = min(self._unread_inputs) + 1
            raise ModelError(f"input {number} is not expected in opset {self.opset}")

    def _required(self, name: str, kind: int, default: float | None) -> Any:
        value = self.attribute(name, kind)
        if value is None and default is None:
            raise ModelError(f"the attribute {name!r} is missing")
        return default if value is None else value


# An operator with several outputs returns a list, with None for one that cannot be lowered.
Operator: TypeAlias = Callable[[Node], Tensor | Sequence[Tensor | None]]


def normalised_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ModelError(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def distinct_axes(axes: list[int], rank: int) -> tuple[int, ...]:
    normalised = tuple(normalised_axis(axis, rank) for axis in axes)
    if len(set(normalised)) < len(axes):
        raise ModelError(f"the axes {axes} repeat")
    return normalised
