"""The structure of a graph: its ends, its constants and the order of its nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, SparseTensorProto, TensorProto, ValueInfoProto

from starverify.formats.onnx.limits import OLDEST_OPSET, ModelError, Shape
from starverify.formats.onnx.storage import type_name

STANDARD_DOMAINS = ("", "ai.onnx")

_INPUT_TYPES: dict[int, np.dtype[Any]] = {
    TensorProto.FLOAT: np.dtype(np.float32),
    TensorProto.DOUBLE: np.dtype(np.float64),
}


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    type: np.dtype[Any]


class Graph:
    def __init__(self, model: ModelProto) -> None:
        graph = model.graph
        self.opset = _standard_opset(model)
        self.nodes: list[NodeProto] = list(graph.node)
        self.initializers: dict[str, TensorProto | SparseTensorProto] = {
            **{tensor.name: tensor for tensor in graph.initializer},
            **{tensor.values.name: tensor for tensor in graph.sparse_initializer},
        }
        inputs = [value for value in graph.input if value.name not in self.initializers]
        self.input = _read_input(_the_only("input", inputs))
        self.output: str = _the_only("output", list(graph.output)).name
        self._producers = self._find_producers()

    def describe(self, position: int) -> str:
        node = self.nodes[position]
        return f"node {repr(node.name) if node.name else position + 1} ({node.op_type})"

    def order(self, names: Iterable[str]) -> list[int]:
        """The positions of the nodes that these tensors need, each after those that it reads."""
        needs: dict[int, list[int]] = {}
        pending = self._producers_of(names, reader=None)
        while pending:
            position = pending.pop()
            if position not in needs:
                inputs = filter(None, self.nodes[position].input)
                needs[position] = self._producers_of(inputs, reader=position)
                pending.extend(needs[position])
        if all(earlier < position for position in needs for earlier in needs[position]):
            return sorted(needs)
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            culprit = self.describe(min(error.args[1]))
            raise ModelError(f"{culprit}: it is part of a cycle") from None

    def _find_producers(self) -> dict[str, int | None]:
        """For each tensor, the position of its node, or None if it is given."""
        producers: dict[str, int | None] = dict.fromkeys([self.input.name, *self.initializers])
        for position, node in enumerate(self.nodes):
            for name in filter(None, node.output):
                if name in producers:
                    raise ModelError(f"{self.describe(position)}: it defines {name!r} again")
                producers[name] = position
        return producers

    def _producers_of(self, names: Iterable[str], reader: int | None) -> list[int]:
        positions = []
        for name in names:
            if name not in self._producers:
                place = "the graph's output" if reader is None else self.describe(reader)
                raise ModelError(f"{place}: nothing defines the tensor {name!r}")
            if (position := self._producers[name]) is not None:
                positions.append(position)
        return positions


def _standard_opset(model: ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS]
    if not versions:
        raise ModelError("the model states no opset; the file may be cut short")
    if versions[-1] < OLDEST_OPSET:
        raise ModelError(f"opset {versions[-1]} is too old; export with {OLDEST_OPSET} or later")
    return int(versions[-1])


def _the_only(kind: str, values: list[ValueInfoProto]) -> ValueInfoProto:
    if len(values) != 1:
        names = [value.name for value in values]
        raise ModelError(f"the graph must have one {kind}, but it has {names or 'none'}")
    return values[0]


def _read_input(value: ValueInfoProto) -> Input:
    subject, declared = f"the input {value.name!r}", value.type.tensor_type
    if declared.elem_type not in _INPUT_TYPES:
        found = type_name(declared.elem_type)
        raise ModelError(f"{subject} has type {found}; it must be float32 or float64")
    if not declared.HasField("shape"):
        raise ModelError(f"{subject} has no declared shape")
    lengths = [axis.dim_value for axis in declared.shape.dim]
    for axis, length in enumerate(lengths[1:], start=1):
        if length <= 0:
            raise ModelError(f"axis {axis} of {subject} has no fixed length; only axis 0 may vary")
    shape = tuple(max(length, 1) for length in lengths)
    return Input(value.name, shape, _INPUT_TYPES[declared.elem_type])
