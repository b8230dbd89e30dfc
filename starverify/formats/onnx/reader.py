"""From a file to a network."""

from pathlib import Path

import numpy as np
from onnx import NodeProto

from starverify.errors import InputError
from starverify.formats.onnx.affine import Affine
from starverify.formats.onnx.graph import STANDARD_DOMAINS, Graph
from starverify.formats.onnx.layers import LayerStack
from starverify.formats.onnx.limits import ModelError
from starverify.formats.onnx.node import Node
from starverify.formats.onnx.operators import OPERATORS
from starverify.formats.onnx.runtime import OnnxRuntime
from starverify.formats.onnx.storage import decode, load_model
from starverify.formats.onnx.tensors import Tensor, as_affine
from starverify.model.network import Network


def read_onnx(path: str | Path) -> Network:
    """Lower an ONNX file to layers, or raise an `InputError` that says why it cannot be."""
    try:
        model = load_model(Path(path))
        graph = Graph(model)
        # Overflow is looked for in each layer as it closes.
        with np.errstate(all="ignore"):
            lowering = _Lowering(graph)
            layers = lowering.layers.finish(lowering.lower(graph.output))
    except ModelError as error:
        raise InputError.in_file(path, " ".join(str(error).splitlines())) from error
    return Network(lowering.input_size, layers, OnnxRuntime(path, model, graph.input, graph.output))


class _Lowering:
    def __init__(self, graph: Graph) -> None:
        source = Affine.source(0, graph.input.shape)
        self.input_size = source.size
        self.layers = LayerStack(source.size)
        self._graph = graph
        self._tensors: dict[str, Tensor] = {graph.input.name: source}

    def lower(self, name: str) -> Affine:
        """Run the nodes that this tensor needs."""
        graph = self._graph
        order = graph.order([name])
        self._check_supported(order)
        last_reader = {read: position for position in order for read in graph.nodes[position].input}
        for position in order:
            proto = graph.nodes[position]
            try:
                self._run(proto)
            except (ValueError, IndexError) as error:  # numpy's too, about shapes and indices
                raise ModelError(f"{graph.describe(position)}: {error}") from error
            for read in proto.input:
                if last_reader[read] == position:
                    self._tensors.pop(read, None)
        output = as_affine(self._tensor(name))
        if not output.size:
            raise ModelError(f"the output {name!r} has no elements")
        return output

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
