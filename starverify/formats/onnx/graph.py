"""The structure of an ONNX graph: its inputs, outputs, constants and the order of its nodes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from math import isqrt, prod
from typing import Any

import numpy as np

from starverify.errors import InputError
from starverify.formats.onnx.protos import (
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    ValueInfoProto,
)
from starverify.formats.onnx.storage import decode, type_name
from starverify.graph.limits import ModelError, checked_width
from starverify.graph.network import Port

STANDARD_DOMAINS = ("", "ai.onnx")

OLDEST_OPSET = 7
# The operators have been checked against the specification up to this opset. Later ones are read.
NEWEST_OPSET = 29

FLOAT_TYPES: dict[int, np.dtype[Any]] = {
    TensorProto.FLOAT16: np.dtype(np.float16),
    TensorProto.FLOAT: np.dtype(np.float32),
    TensorProto.DOUBLE: np.dtype(np.float64),
}

_MOST_SHAPES = 64
# A node is compared with so many earlier ones that read the same tensors.
_MOST_RIVALS = 8

_LABEL_TYPES = (TensorProto.INT32, TensorProto.INT64, TensorProto.STRING, TensorProto.BOOL)
_FLOAT32_SOURCES = ("Constant", "ConstantOfShape", "Scaler")
_TYPED_BY_SECOND_INPUT = ("CastLike", "DequantizeLinear", "Where")


class OpenAxisError(InputError):
    """An input has a dynamic axis besides its first. `axes` has a length or a name for each."""

    axes: list[int | str]

    def shapes_of_size(self, size: int) -> list[tuple[int, ...]]:
        """Those with a batch of one, or none if they are too many to try."""
        named = (k for k, axis in enumerate(self.axes) if "batch" in str(axis).lower())
        batch, small = next(named, 0), [n for n in range(1, isqrt(size) + 1) if not size % n]
        divisors = sorted({*small, *(size // n for n in small)})
        shapes: list[tuple[int, ...]] = [()]
        for place, axis in enumerate(self.axes):
            lengths = [axis] if isinstance(axis, int) else [1] if place == batch else divisors
            longer = ((*shape, length) for shape in shapes for length in lengths)
            if len(shapes := [each for each in longer if not size % prod(each)]) > _MOST_SHAPES**2:
                return []
        shapes = [shape for shape in shapes if prod(shape) == size]
        return shapes if len(shapes) <= _MOST_SHAPES else []


class Graph:
    """`inputs`, `outputs` and `shapes` are as for `read_network`.

    `results` names the numeric tensor of each output, which differs only for a ZipMap. `order`
    lists the positions of the nodes that the results depend on, in topological order.
    """

    def __init__(
        self,
        model: ModelProto,
        inputs: Sequence[str] | None,
        outputs: Sequence[str] | None,
        shapes: Sequence[Sequence[int]] | None = None,
    ) -> None:
        if shapes is not None and len(shapes) == len(model.graph.input):
            _remove_defaults(model.graph)
        self._model, graph = model, model.graph
        self.opset = standard_opset(model)
        self.nodes: list[NodeProto] = list(graph.node)
        self.initializers: dict[str, TensorProto | SparseTensorProto] = {
            **{tensor.name: tensor for tensor in graph.initializer},
            **{tensor.values.name: tensor for tensor in graph.sparse_initializer},
        }
        if len(self.initializers) < len(graph.initializer) + len(graph.sparse_initializer):
            raise ModelError("two initializers have the same name")
        given = [value for value in graph.input if value.name not in self.initializers]
        given = _in_order(given, inputs)
        for value, shape in zip(given, shapes or (), strict=False):
            _fix_dynamic_axes(value, shape)
        self.inputs = tuple(map(_read_input, given))
        self._producers = self._find_producers()
        self.outputs = list(_scores(graph.output) if outputs is None else outputs)
        if not self.outputs:
            raise ModelError("the graph has no output")
        for name in outputs or ():
            if name not in self._producers:
                known = ", ".join(repr(value.name) for value in graph.output)
                raise ModelError(f"nothing defines the tensor {name!r}; the outputs are {known}")
        self.results = list(map(self._tensor_behind, self.outputs))
        self.order = self._needed_by(self.results)

    def excerpt(self, outputs: Sequence[str] | None = None) -> bytes:
        """The model with only the nodes in `order`, and with these outputs or else `results`."""
        graph = self._model.graph
        if self.order != list(range(len(self.nodes))):
            graph.ClearField("node")
            graph.node.extend(self.nodes[position] for position in self.order)
        # Declared shapes are often stale, and a runtime does not need them.
        graph.ClearField("value_info")
        graph.ClearField("output")
        names = dict.fromkeys(self.results if outputs is None else outputs)
        graph.output.extend(ValueInfoProto(name=name) for name in names)
        return bytes(self._model.SerializeToString())

    def ancestry(self, name: str) -> bytes:
        """A model that computes this tensor, and holds nothing that it does not need."""
        whole = self._model.graph
        part = ModelProto(ir_version=self._model.ir_version, opset_import=self._model.opset_import)
        part.graph.node.extend(self.nodes[position] for position in self._needed_by([name]))
        read = {source for node in part.graph.node for source in reads(node)}
        unread = self.initializers.keys() - read
        part.graph.input.extend(value for value in whole.input if value.name not in unread)
        part.graph.initializer.extend(t for t in whole.initializer if t.name in read)
        part.graph.sparse_initializer.extend(
            t for t in whole.sparse_initializer if t.values.name in read
        )
        part.graph.output.add(name=name)
        return bytes(part.SerializeToString())

    def varying(self) -> set[str]:
        """The tensors that may depend on the input's values."""
        names = {port.name for port in self.inputs}
        for node in (self.nodes[position] for position in self.order):
            if node.op_type not in ("Shape", "Size") and not names.isdisjoint(reads(node)):
                names.update(node.output)
        return names

    def defines(self, name: str) -> bool:
        """False for the tensors inside a branch or a loop."""
        return name in self._producers

    def originals(self) -> dict[str, str]:
        """For each tensor that repeats an earlier one, by the same steps: that one's name."""
        originals: dict[str, str] = {}
        seen: dict[Hashable, list[NodeProto]] = defaultdict(list)
        readers = Counter(name for at in self.order for name in set(reads(self.nodes[at])))
        readers.update(self.results)

        def is_same(first: str, second: str) -> bool:
            if first == second or first not in self.initializers:
                return True
            with suppress(ValueError, IndexError):  # Reading the node reports that.
                one, other = (decode(self.initializers[name]) for name in (first, second))
                return one.dtype == other.dtype and np.array_equal(one, other)
            return False

        for node in (self.nodes[position] for position in self.order):
            sources = (None if n in self.initializers else originals.get(n, n) for n in node.input)
            # A runtime fuses a step with the next only if nothing else reads it.
            uses = tuple(min(readers[name], 2) if name else None for name in node.output)
            rivals = seen[node.domain, node.op_type, uses, *sources]
            for other in rivals[-_MOST_RIVALS:]:
                if other.attribute == node.attribute and all(map(is_same, other.input, node.input)):
                    originals.update(zip(node.output, other.output, strict=True))
                    break
            else:
                rivals.append(node)
        return originals

    def describe(self, position: int) -> str:
        node = self.nodes[position]
        return f"node {repr(node.name) if node.name else position + 1} ({node.op_type})"

    def element_type(self, name: str) -> np.dtype[Any]:
        """The type of a float tensor: that of the nearest input, constant or cast above it."""
        while (position := self._producers[name]) is not None:
            node = self.nodes[position]
            stated = [
                a.i if a.name == "to" else a.t.data_type or a.sparse_tensor.values.data_type
                for a in node.attribute
            ]
            if floats := [FLOAT_TYPES[kind] for kind in stated if kind in FLOAT_TYPES]:
                return floats[0]
            if node.op_type in _FLOAT32_SOURCES:
                return np.dtype(np.float32)
            for body in (each.g for each in node.attribute if each.HasField("g")):
                # A loop's body gives its condition first.
                result = body.output[list(node.output).index(name) + (node.op_type == "Loop")]
                declared = result.type.tensor_type.elem_type
                return FLOAT_TYPES.get(declared, self.inputs[0].element_type)
            name = node.input[node.op_type in _TYPED_BY_SECOND_INPUT]
        if (tensor := self.initializers.get(name)) is not None:
            values = tensor.values if isinstance(tensor, SparseTensorProto) else tensor
            return FLOAT_TYPES.get(values.data_type, np.dtype(np.float32))
        return next(port.element_type for port in self.inputs if port.name == name)

    def _tensor_behind(self, name: str) -> str:
        """The name itself, or that of the scores which a ZipMap turns into this dictionary."""
        position = self._producers.get(name)
        if position is not None and (node := self.nodes[position]).op_type == "ZipMap":
            return str(next(iter(node.input), name))
        return name

    def _needed_by(self, names: Iterable[str]) -> list[int]:
        needs: dict[int, list[int]] = {}
        pending = self._producers_of(names, reader=None)
        while pending:
            position = pending.pop()
            if position not in needs:
                inputs = reads(self.nodes[position])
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
        given = [*(port.name for port in self.inputs), *self.initializers]
        producers: dict[str, int | None] = dict.fromkeys(given)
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


def reads(node: NodeProto) -> list[str]:
    """The node's inputs, and the tensors from outside that its branches or its body use."""
    names = list(filter(None, node.input))
    for body in (each.g for each in node.attribute if each.HasField("g")):
        own = defined_by(body)
        used = [name for inner in body.node for name in reads(inner)]
        names += [name for name in (*used, *(out.name for out in body.output)) if name not in own]
    return names


def defined_by(body: GraphProto) -> set[str]:
    given = {value.name for values in (body.input, body.initializer) for value in values}
    return given.union(*(node.output for node in body.node))


def standard_opset(model: ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS]
    if not versions:
        raise ModelError("the model states no opset; the file may be cut short")
    if versions[-1] < OLDEST_OPSET:
        raise ModelError(f"opset {versions[-1]} is too old; export with {OLDEST_OPSET} or later")
    return int(versions[-1])


def _remove_defaults(graph: GraphProto) -> None:
    """An initializer with an input's name is only its default value, which a query overrides."""
    names = {value.name for value in graph.input}
    for position, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.name in names:
            del graph.initializer[position]
    for position, sparse in reversed(list(enumerate(graph.sparse_initializer))):
        if sparse.values.name in names:
            del graph.sparse_initializer[position]


def _fix_dynamic_axes(value: ValueInfoProto, shape: Sequence[int]) -> None:
    """Take their lengths from a shape that fits the fixed axes. It may omit a batch axis."""
    axes = value.type.tensor_type.shape.dim
    lengths = [1, *shape] if len(shape) == len(axes) - 1 else shape
    pairs = list(zip(axes, lengths, strict=False))
    if len(axes) == len(lengths) and all(a.dim_value <= 0 or a.dim_value == n for a, n in pairs):
        for axis, length in pairs:
            axis.dim_value = length


def _in_order(values: list[ValueInfoProto], names: Sequence[str] | None) -> list[ValueInfoProto]:
    found = [value.name for value in values]
    if not found:
        raise ModelError("the graph has no input")
    if len(set(found)) < len(found):
        raise ModelError(f"the graph's inputs {found} repeat a name")
    if names is None:
        return values
    if Counter(names) != Counter(found):
        raise ModelError(f"the graph's inputs are {found}, and not {list(names)}")
    return [values[found.index(name)] for name in names]


def _scores(values: Sequence[ValueInfoProto]) -> list[str]:
    """The outputs without a classifier's label, unless that is all there is."""
    scores = [value for value in values if value.type.tensor_type.elem_type not in _LABEL_TYPES]
    return [value.name for value in scores or values]


def _read_input(value: ValueInfoProto) -> Port:
    subject, declared = f"the input {value.name!r}", value.type.tensor_type
    if declared.elem_type not in FLOAT_TYPES:
        found = type_name(declared.elem_type)
        raise ModelError(f"{subject} has type {found}; it must be float32 or float64")
    if not declared.HasField("shape"):
        raise ModelError(f"{subject} has no declared shape")
    lengths = [axis.dim_value for axis in declared.shape.dim]
    if min(lengths[1:], default=1) <= 0:
        axes = [
            each.dim_value if each.dim_value > 0 else each.dim_param for each in declared.shape.dim
        ]
        spelled = ",".join(str(axis or "?") for axis in axes)
        error = OpenAxisError(
            f"{subject} has dynamic axes, [{spelled}]; give a shape that fits them with --shape"
        )
        error.axes = axes
        raise error
    shape = tuple(max(length, 1) for length in lengths)
    checked_width(shape)
    return Port(value.name, shape, FLOAT_TYPES[declared.elem_type])
