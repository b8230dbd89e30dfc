"""Whether onnxruntime's optimiser runs a quantised model in another way than the file states.

Its integer kernels quantise float inputs, round biases and saturate sums, and it merges two
quantisations in a row. None of that is rounding, and probe points need not show it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from starverify.formats.onnx.engines import start_onnxruntime
from starverify.formats.onnx.protos import GraphProto, ModelProto, NodeProto

# Such as MatMulNBits, MatMulIntegerToFloat, QLinearConv, QGemm and DynamicQuantizeMatMul.
_INTEGER_KERNEL = re.compile("NBits|Integer|^Q[A-Z]|^DynamicQuantize")


def is_requantised(model: bytes) -> bool:
    """True also if the optimised graph cannot be seen."""
    try:
        with TemporaryDirectory() as folder:
            path = Path(folder, "optimised.onnx")
            start_onnxruntime(model, optimises=True, saves_to=str(path))
            optimised = ModelProto.FromString(path.read_bytes()).graph
    except MemoryError:
        raise
    except Exception:  # onnxruntime's errors have no narrower base
        return True
    if any(_INTEGER_KERNEL.search(node.op_type) for node in _all_nodes(optimised)):
        return True
    return _quantisations(optimised) < _quantisations(ModelProto.FromString(model).graph)


def _quantisations(graph: GraphProto) -> int:
    """Those of stored weights do not count, since folding them changes nothing."""
    stored = {tensor.name for tensor in graph.initializer}
    nodes = (node for node in _all_nodes(graph) if node.op_type == "QuantizeLinear")
    return sum(node.input[0] not in stored for node in nodes)


def _all_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _all_nodes(attribute.g)
