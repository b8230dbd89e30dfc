"""Going through a model's nodes in order, to build the operator graph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from starverify.formats.onnx.graph import STANDARD_DOMAINS, Graph
from starverify.formats.onnx.node import Node
from starverify.formats.onnx.operators import OPERATORS
from starverify.formats.onnx.protos import NodeProto
from starverify.formats.onnx.storage import decode
from starverify.graph.building.builder import GraphBuilder, Signal, Tensor
from starverify.graph.building.tensors import split
from starverify.graph.limits import MOST_NUMBERS, ModelError, Shape, TooLargeError


class Interpreter:
    def __init__(self, graph: Graph) -> None:
        sizes = [port.size for port in graph.inputs]
        self.builder = GraphBuilder(sum(sizes))
        # The tensor that each node's first output is called, by the node's description.
        self.origins: dict[str, str] = {}
        self._graph = graph
        self._tensors: dict[str, Tensor | None] = {}
        self._numbers_held = 0
        for port, part in zip(graph.inputs, split(self.builder.input, sizes, 0), strict=True):
            signal = self.builder.as_signal(part)
            self._keep(port.name, replace(signal, shape=port.shape, element_type=port.element_type))

    def run(self, stand_ins: Mapping[str, Shape]) -> Iterator[str]:
        """Run the nodes, and yield what is wrong with each one that fails.

        Past a node that fails, the run goes on with any tensor of the shape that `stand_ins` has
        for its output. Failing that, only the names of the later nodes' operators are checked.
        """
        graph, lost = self._graph, set[str]()
        last_reader = {name: at for at in graph.order for name in graph.nodes[at].input}
        for position in graph.order:
            proto = graph.nodes[position]
            self.builder.origin = graph.describe(position)
            try:
                if lost.isdisjoint(proto.input) or _operator_name(proto) not in OPERATORS:
                    self._run(proto, lost)
            # numpy's errors are about shapes, indices and types.
            except (ValueError, IndexError, TypeError, OverflowError) as error:
                yield f"{graph.describe(position)}: {error}"
                if isinstance(error, TooLargeError):
                    return
            for name in set(proto.output) - self._tensors.keys() - {""}:
                if name in stand_ins:
                    self._keep(name, replace(self.builder.input, shape=stand_ins[name]))
                else:
                    lost.add(name)
            for name in proto.input:
                if last_reader[name] == position and name not in graph.results:
                    self._drop(name)

    def result(self, name: str) -> Tensor:
        tensor = self._tensor(name)
        if not tensor.size:
            raise ModelError(f"the output {name!r} has no elements")
        return tensor

    def _run(self, proto: NodeProto, lost: set[str]) -> None:
        inputs = [self._tensor(name) if name and name not in lost else None for name in proto.input]
        if (operator := _operator_name(proto)) not in OPERATORS:
            raise ModelError(f"the operator {operator} is not supported")
        node = Node(proto, inputs, self._graph)
        result = OPERATORS[operator](node)
        node.check_all_read()
        outputs = result if isinstance(result, Sequence) else [result]
        if len(proto.output) > len(outputs):
            raise ModelError(f"it has {len(proto.output)} outputs, not {len(outputs)}")
        for name, tensor in zip(proto.output, outputs, strict=False):
            self._keep(name, tensor)
        if len(proto.output) == 1 and isinstance(outputs[0], Signal):
            self.origins[self.builder.origin] = proto.output[0]

    def _keep(self, name: str, tensor: Tensor | None) -> None:
        self._tensors[name] = tensor
        self._numbers_held += 0 if tensor is None else tensor.size
        if self._numbers_held > MOST_NUMBERS:
            raise TooLargeError(f"the tensors in use pass the limit of {MOST_NUMBERS:,} numbers")

    def _drop(self, name: str) -> None:
        if (tensor := self._tensors.pop(name, None)) is not None:
            self._numbers_held -= tensor.size

    def _tensor(self, name: str) -> Tensor:
        """Initializers are decoded when they are read, so that few are in memory at once."""
        if name not in self._tensors:
            self._keep(name, decode(self._graph.initializers[name]))
        if (tensor := self._tensors[name]) is None:
            raise ModelError(f"{name!r} is a mask or a list of indices, which is not supported")
        return tensor


def _operator_name(proto: NodeProto) -> str:
    is_standard = proto.domain in STANDARD_DOMAINS
    return str(proto.op_type) if is_standard else f"{proto.domain}.{proto.op_type}"
