"""The programs that can run a model, from the most faithful to the least."""

import math
import os
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from starverify.formats.onnx.graph import STANDARD_DOMAINS, standard_opset
from starverify.formats.onnx.protos import GraphProto, NodeProto, TensorProto
from starverify.formats.onnx.sparse_weights import with_dense_weights
from starverify.frozen import frozen
from starverify.graph.building.builder import Array

# From the names of outputs and the inputs by name, to those outputs.
Session: TypeAlias = Callable[[list[str], dict[str, Array]], list[Array]]

_FATAL_MESSAGES_ONLY = 4
# In older opsets, onnx.reference trains BatchNormalization and takes Softmax along the wrong axes.
_OLDEST_REFERENCE_OPSET = 14
# Each release of onnxruntime that this package allows reads these.
_PLAIN_IR_VERSION, _PLAIN_OPSET = 10, 21
# Of a recurrent layer: the sequence, and the two parts of the first state.
_INPUTS_WITH_BATCH = (0, 5, 6)


@frozen(eq=True)
class Engine:
    name: str
    start: Callable[[bytes], Session]


def start_onnxruntime(model: bytes, *, optimises: bool = False, saves_to: str = "") -> Session:
    """With `optimises`, the graph optimisations are the default ones, as users run it.

    `saves_to` is a path for the graph that they leave.
    """
    # Or else the import starts a thread, which reports on its use over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.set_default_logger_severity(_FATAL_MESSAGES_ONLY)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_MESSAGES_ONLY
    # A fork after threads have started can deadlock.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A session that is kept then holds only its weights, and it starts sooner.
    options.enable_cpu_mem_arena = False
    options.optimized_model_filepath = saves_to
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Its own fallback prints to standard output, and would try the same provider again.
    session: Session = onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=0
    ).run
    return session


def _start_reference(model: bytes) -> Session:
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun
    from onnx.version_converter import convert_version

    proto = with_dense_weights(model)
    if standard_opset(proto) < _OLDEST_REFERENCE_OPSET:
        proto = convert_version(proto, _OLDEST_REFERENCE_OPSET)

    class Erf(OpRun):
        """The reference's own is only as accurate as float32, in any type."""

        def _run(self, x: Array) -> tuple[Array]:
            return (np.vectorize(math.erf, otypes=[x.dtype])(x),)

    evaluator = ReferenceEvaluator(proto, new_ops=[Erf])

    def run(names: list[str], feed: dict[str, Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            return list(map(np.asarray, evaluator.run(names, feed)))

    return run


def _start_plain_copy(model: bytes) -> Session:
    """onnxruntime has no float64 convolution or batch-first recurrence, and lags behind opsets."""
    from onnx import numpy_helper

    proto = with_dense_weights(model)
    proto.ir_version = min(proto.ir_version, _PLAIN_IR_VERSION)
    for entry in proto.opset_import:
        if entry.domain in STANDARD_DOMAINS:
            entry.version = min(entry.version, _PLAIN_OPSET)
    for value in proto.graph.input:
        if value.type.tensor_type.elem_type == TensorProto.DOUBLE:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    attributes = [attribute for node in proto.graph.node for attribute in node.attribute]
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.DOUBLE:
            attribute.i = TensorProto.FLOAT
    for tensor in (*proto.graph.initializer, *(attribute.t for attribute in attributes)):
        if tensor.data_type == TensorProto.DOUBLE:
            narrow = _narrowed(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(narrow, tensor.name))
    _put_time_first(proto.graph)
    run = start_onnxruntime(proto.SerializeToString())
    return lambda names, feed: run(names, {name: _narrowed(array) for name, array in feed.items()})


def _put_time_first(graph: GraphProto) -> None:
    """Replace `layout=1` of each RNN, GRU and LSTM by transposes around it."""
    from onnx.helper import make_node

    nodes: list[NodeProto] = []
    for node in graph.node:
        before, after = [], []
        for layout in (each for each in node.attribute if each.name == "layout" and each.i):
            layout.i = 0
            for place, name in enumerate(node.input):
                if name and place in _INPUTS_WITH_BATCH:
                    node.input[place] = new = f"{name}, time first, for node {len(nodes)}.{place}"
                    before.append(make_node("Transpose", [name], [new], perm=[1, 0, 2]))
            for place, name in enumerate(node.output):
                if name:
                    node.output[place] = new = f"{name}, time first"
                    order = [1, 0, 2] if place else [2, 0, 1, 3]
                    after.append(make_node("Transpose", [new], [name], perm=order))
        nodes += [*before, node, *after]
    graph.ClearField("node")
    graph.node.extend(nodes)


def _narrowed(array: Array) -> Array:
    with np.errstate(over="ignore"):
        return array.astype(np.float32)


ONNXRUNTIME = Engine("onnxruntime", start_onnxruntime)
REFERENCE = Engine("onnx.reference", _start_reference)
PLAIN_COPY = Engine("onnxruntime, on a float32 copy", _start_plain_copy)
