"""Going through a model's nodes in order, to build the operator graph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from starverify.formats.onnx.graph import STANDARD_DOMAINS, Graph, defined_by, reads
from starverify.formats.onnx.node import Node
from starverify.formats.onnx.operators import OPERATORS, TAKE_INTEGERS
from starverify.formats.onnx.protos import GraphProto, NodeProto
from starverify.formats.onnx.storage import decode
from starverify.formats.onnx.unlisted import fold_unlisted
from starverify.graph.building.builder import Array, GraphBuilder, Signal, Tensor
from starverify.graph.building.tensors import split
from starverify.graph.limits import MOST_NUMBERS, ModelError, Shape, TooLargeError
from starverify.graph.operators.activation import Activation

# In all the branches and turns of loops together.
MOST_INNER_NODES = 2**14

_PASS_MASKS, _TAKE_MASKS = ("Add", "Pad", "Reshape", "Transpose", "Where"), ("MaxPool", "Softmax")
_MASKED = "a weight is NaN or infinite; minus infinity may only lead into a Softmax or a MaxPool"
_RANDOM = ("Random", "Bernoulli", "Multinomial")
_USUAL_ADVICE = "`starverify supports --onnx-operators` lists those that are"


class Interpreter:
    def __init__(self, graph: Graph) -> None:
        sizes = [port.size for port in graph.inputs]
        self.builder = GraphBuilder(sum(sizes))
        # The tensor that each node's first output is called, by the node's description.
        self.origins: dict[str, str] = {}
        self._graph = graph
        self._tensors: dict[str, Tensor | None] = {}
        # Where a signal stands for minus infinity, as after an attention mask.
        self._masks: dict[str, Array] = {}
        self._activations: dict[str, Signal] = {}
        self._inner_names: set[str] = set()
        self._numbers_held = self._inner_nodes = 0
        for port, part in zip(graph.inputs, split(self.builder.input, sizes, 0), strict=True):
            signal = self.builder.as_signal(part)
            self._keep(port.name, replace(signal, shape=port.shape, element_type=port.element_type))

    def run(self, stand_ins: Mapping[str, Shape]) -> Iterator[str]:
        """Run the nodes, and yield what is wrong with each one that fails.

        Past a node that fails, the run goes on with any tensor of the shape that `stand_ins` has
        for its output. Failing that, only the names of the later nodes' operators are checked.
        """
        graph, lost = self._graph, set[str]()
        last_reader = {name: at for at in graph.order for name in reads(graph.nodes[at])}
        stand_in = replace(self.builder.input, element_type=graph.inputs[0].element_type)
        originals = graph.originals()
        for position in graph.order:
            proto = graph.nodes[position]
            self.builder.origin = graph.describe(position)
            try:
                if lost.isdisjoint(reads(proto)):
                    self._run(proto)
                    if len(proto.output) == 1 and isinstance(
                        self._tensors[proto.output[0]], Signal
                    ):
                        self.origins[self.builder.origin] = proto.output[0]
                        self._share(proto.output[0], originals)
                elif _operator_name(proto) not in OPERATORS:
                    raise _unsupported(proto)
            # numpy's errors are about shapes, indices and types.
            except (ValueError, IndexError, TypeError, OverflowError) as error:
                yield f"{graph.describe(position)}: {error}"
                if isinstance(error, TooLargeError):
                    return
            for name in set(proto.output) - self._tensors.keys() - {""}:
                if name in stand_ins:
                    self._keep(name, replace(stand_in, shape=stand_ins[name]))
                else:
                    lost.add(name)
            for name in reads(proto):
                if last_reader[name] == position and name not in graph.results:
                    self._drop(name)

    def result(self, name: str) -> Tensor:
        tensor = self._finite(name)
        if not tensor.size:
            raise ModelError(f"the output {name!r} has no elements")
        return tensor

    def _share(self, name: str, originals: Mapping[str, str]) -> None:
        """Two copies of a network on one input become one, but for their last linear steps.

        Those stay apart, since a runtime may fuse each copy's with different neighbours.
        """
        signal = self._tensors[name]
        assert isinstance(signal, Signal)
        if isinstance(self.builder.nodes[signal.index].operator, Activation):
            self._tensors[name] = self._activations.setdefault(originals.get(name, name), signal)

    def _call(self, body: GraphProto | None, arguments: Sequence[Tensor]) -> list[Tensor]:
        if body is None or len(body.input) != len(arguments):
            raise ModelError(f"it needs a graph with {len(arguments)} inputs")
        self._inner_nodes += len(body.node) + 1
        if self._inner_nodes > MOST_INNER_NODES:
            raise TooLargeError(f"unrolled, the loops pass the limit of {MOST_INNER_NODES:,} nodes")
        outer = self._tensors, self._masks, self._inner_names, self._numbers_held
        own = defined_by(body)
        self._inner_names = self._inner_names | own
        self._masks = {name: mask for name, mask in self._masks.items() if name not in own}
        self._tensors = self._tensors | {each.name: decode(each) for each in body.initializer}
        self._tensors |= {
            value.name: each for value, each in zip(body.input, arguments, strict=True)
        }
        try:
            for proto in body.node:
                try:
                    self._run(proto)
                except ModelError as error:
                    raise type(error)(f"in its {proto.op_type}, {error}") from None
            return [self._finite(value.name) for value in body.output]
        finally:
            self._tensors, self._masks, self._inner_names, self._numbers_held = outer

    def _node(self, proto: NodeProto, inputs: Sequence[Tensor | None]) -> Node:
        return Node(proto, inputs, self._graph, self.builder, self._call, self._inner_names)

    def _run(self, proto: NodeProto) -> None:
        inputs = [self._tensor(name) if name else None for name in proto.input]
        node = self._node(proto, inputs)
        signals = [each for each in inputs if isinstance(each, Signal)]
        if (operator := _operator_name(proto)) not in OPERATORS:
            if signals or "." in operator or operator.startswith(_RANDOM):
                raise _unsupported(proto)
            if (found := fold_unlisted(proto, node)) is None:
                raise _unsupported(proto)
            for name, constant in found.items():
                self._keep(name, constant)
            return
        if operator not in TAKE_INTEGERS and any(each.element_type is None for each in signals):
            raise ModelError(
                "it reads integers that depend on the input; cast them to a float first"
            )
        if signals and operator in _PASS_MASKS:
            inputs = self._pass_masks(proto, inputs)
            node = self._node(proto, inputs)
        elif operator in _TAKE_MASKS and proto.input:
            node.mask = self._masks.get(proto.input[0])
        elif not self._masks.keys().isdisjoint(proto.input) and operator not in ("Shape", "Size"):
            raise ModelError(_MASKED)
        result = OPERATORS[operator](node)
        node.check_all_read()
        outputs = result if isinstance(result, Sequence) else [result]
        if len(proto.output) > len(outputs):
            raise ModelError(f"it has {len(proto.output)} outputs, not {len(outputs)}")
        for name, tensor in zip(proto.output, outputs, strict=False):
            self._keep(name, tensor)

    def _pass_masks(self, proto: NodeProto, inputs: list[Tensor | None]) -> list[Tensor | None]:
        """The inputs, with zero in place of minus infinity.

        The output's mask is found by running the operator on the inputs' masks, as zeros and ones.
        """
        masks = [self._masks.get(name) for name in proto.input]
        for place, each in enumerate(inputs):
            if isinstance(each, np.ndarray) and each.dtype.kind == "f" and -np.inf in each:
                masks[place] = each == -np.inf
        self._masks.pop(proto.output[0], None)
        if all(mask is None for mask in masks):
            return inputs
        finite, flags = list(inputs), list(inputs)
        for place, (each, mask) in enumerate(zip(inputs, masks, strict=True)):
            if isinstance(each, Signal) and each.element_type is None:
                raise ModelError("it masks by a condition that depends on the network's input")
            if isinstance(each, np.ndarray) and mask is not None:
                finite[place] = np.where(mask, 0, each)
            if each is not None and not (isinstance(each, np.ndarray) and each.dtype.kind != "f"):
                flags[place] = np.asarray(np.zeros(each.shape) + (mask is not None and mask))
        found = OPERATORS[proto.op_type](self._node(proto, flags))
        if not isinstance(found, np.ndarray):
            raise ModelError(_MASKED)
        if found.any():
            self._masks[proto.output[0]] = found != 0
        return finite

    def _finite(self, name: str) -> Tensor:
        if name in self._masks:
            raise ModelError(f"the output {name!r}: {_MASKED}")
        return self._tensor(name)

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
            if name not in self._graph.initializers:
                raise ModelError(f"nothing before it defines the tensor {name!r}")
            self._keep(name, decode(self._graph.initializers[name]))
        if (tensor := self._tensors[name]) is None:
            raise ModelError(
                f"{name!r} is a mask, a statistic or a list of indices, which is not supported"
            )
        return tensor


def _unsupported(proto: NodeProto) -> ModelError:
    if proto.domain in STANDARD_DOMAINS:
        return ModelError(f"this operator is not supported; {_USUAL_ADVICE}")
    return ModelError(
        f"this operator of the domain {proto.domain!r} is not supported; "
        "export the model with standard operators, and with no runtime's optimisations"
    )


def _operator_name(proto: NodeProto) -> str:
    is_standard = proto.domain in STANDARD_DOMAINS
    return str(proto.op_type) if is_standard else f"{proto.domain}.{proto.op_type}"
