"""From a file to a network."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import NodeProto

from starverify.errors import InputError
from starverify.formats.lowering.affine import Affine
from starverify.formats.lowering.layers import LayerStack
from starverify.formats.lowering.limits import ModelError
from starverify.formats.lowering.tensors import Tensor, as_affine, concatenated, split
from starverify.formats.onnx.graph import STANDARD_DOMAINS, Graph
from starverify.formats.onnx.node import Node
from starverify.formats.onnx.operators import OPERATORS
from starverify.formats.onnx.runtime import OnnxRuntime, excerpt
from starverify.formats.onnx.storage import decode, load_model
from starverify.model.network import Network, Port


def read_onnx(
    path: str | Path, *, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None
) -> Network:
    """Lower an ONNX file to layers, or raise an `InputError` that says why it cannot be."""
    try:
        model = load_model(Path(path))
        graph = Graph(model, inputs, outputs)
        names = [graph.tensor_behind(name) for name in graph.outputs]
        order = graph.order(names)
        # Overflow is looked for in each layer as it closes.
        with np.errstate(all="ignore"):
            lowering = _Lowering(graph)
            tensors = lowering.lower(order, names)
            flat = [tensor.reshape((tensor.size,)) for tensor in tensors]
            layers = lowering.layers.finish(as_affine(concatenated(flat, 0)))
    except ModelError as error:
        raise InputError.in_file(path, " ".join(str(error).splitlines())) from error
    ports = tuple(
        Port(name, tensor.shape, graph.element_type(behind))
        for name, behind, tensor in zip(graph.outputs, names, tensors, strict=True)
    )
    runtime = OnnxRuntime(path, excerpt(model, order, names), graph.inputs, names)
    return Network(lowering.input_size, layers, runtime, graph.inputs, ports)


class _Lowering:
    def __init__(self, graph: Graph) -> None:
        sizes = [port.size for port in graph.inputs]
        source = Affine.source(0, (sum(sizes),))
        self.input_size = source.size
        self.layers = LayerStack(source.size)
        self._graph = graph
        self._tensors: dict[str, Tensor] = {
            port.name: part.reshape(port.shape)
            for port, part in zip(graph.inputs, split(source, sizes, 0), strict=True)
        }

    def lower(self, order: list[int], names: list[str]) -> list[Affine]:
        """Run these nodes, and return these tensors."""
        graph = self._graph
        self._check_supported(order)
        last_reader = {read: position for position in order for read in graph.nodes[position].input}
        for position in order:
            proto = graph.nodes[position]
            try:
                self._run(proto)
            except (ValueError, IndexError) as error:  # numpy's too, about shapes and indices
                raise ModelError(f"{graph.describe(position)}: {error}") from error
            for read in proto.input:
                if last_reader[read] == position and read not in names:
                    self._tensors.pop(read, None)
        for name in names:
            if not self._tensor(name).size:
                raise ModelError(f"the output {name!r} has no elements")
        return [as_affine(self._tensor(name)) for name in names]

    def _check_supported(self, positions: list[int]) -> None:
        first_uses: dict[str, int] = {}
        for position in positions:
            operator = _operator_name(self._graph.nodes[position])
            if operator not in OPERATORS:
                first_uses.setdefault(operator, position)
        if first_uses:
            raise ModelError(
                "; ".join(
                    f"{self._graph.describe(position)}: the operator {operator} is not supported"
                    for operator, position in first_uses.items()
                )
            )

    def _run(self, proto: NodeProto) -> None:
        inputs = [self._tensor(name) if name else None for name in proto.input]
        node = Node(proto, inputs, self._graph.opset, self.layers)
        result = OPERATORS[_operator_name(proto)](node)
        node.check_all_read()
        outputs = result if isinstance(result, list) else [result]
        if len(proto.output) > len(outputs):
            raise ModelError(f"it has {len(proto.output)} outputs, not {len(outputs)}")
        self._tensors.update(zip(proto.output, outputs, strict=False))

    def _tensor(self, name: str) -> Tensor:
        """Initializers are decoded when they are read, so that few are in memory at once."""
        if name not in self._tensors:
            self._tensors[name] = decode(self._graph.initializers[name])
        return self._tensors[name]


def _operator_name(proto: NodeProto) -> str:
    is_standard = proto.domain in STANDARD_DOMAINS
    return str(proto.op_type) if is_standard else f"{proto.domain}.{proto.op_type}"
