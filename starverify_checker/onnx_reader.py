"""Read an ONNX file into a `Network`."""

import hashlib
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from starverify_checker.errors import BadInputError, read_file, supported
from starverify_checker.maps import IDENTITY, Shape
from starverify_checker.network import Network, Signal, concatenate
from starverify_checker.operators import OPERATORS, moved


class Model(NamedTuple):
    """`sha256` is that of the unpacked file, and then of its external data by name."""

    proto: onnx.ModelProto
    network: Network
    input_shapes: dict[str, Shape]
    output_shapes: list[Shape]
    sha256: str


def read_model(path: Path) -> Model:
    content = read_file(path)
    try:
        proto = onnx.load_model_from_string(content)
        attached = (each.t for node in proto.graph.node for each in node.attribute)
        outside = (t for t in (*proto.graph.initializer, *attached) if t.data_location)
        names = {e.value for tensor in outside for e in tensor.external_data if e.key == "location"}
        onnx.load_external_data_for_model(proto, str(path.parent))
        tensors = {each.name: numpy_helper.to_array(each) for each in proto.graph.initializer}
    except Exception as error:  # These libraries raise many kinds.
        raise BadInputError(f"it cannot be read as ONNX: {error}") from None
    digest = hashlib.sha256(content)
    for name in sorted(names):
        digest.update(read_file(path.parent / name))
    with np.errstate(all="ignore"):
        return _interpret(proto, tensors, digest.hexdigest())


def _interpret(proto: onnx.ModelProto, tensors: dict[str, Any], sha256: str) -> Model:
    graph, schemas = proto.graph, onnx.checker.C.CheckerContext()
    versions = [each.version for each in proto.opset_import if each.domain in ("", "ai.onnx")]
    supported(7 <= min(versions, default=0) < 2**31, "it is not an ONNX model of opset 7 or later")
    schemas.ir_version, schemas.opset_imports = onnx.IR_VERSION, {"": min(versions)}
    supported(not proto.functions, "it defines functions of its own")
    supported(not graph.sparse_initializer, "sparse initializers are not covered")
    supported(len(tensors) == len(graph.initializer), "two initializers have one name")
    inputs = {each.name: each.type.tensor_type for each in graph.input if each.name not in tensors}
    types = {each.elem_type for each in inputs.values()}
    is_float = types in ({onnx.TensorProto.FLOAT}, {onnx.TensorProto.DOUBLE})
    supported(is_float, "its inputs are not all float32 or all float64")
    shapes = {name: _shape(each) for name, each in inputs.items()}

    network = Network(helper.tensor_dtype_to_np_dtype(types.pop()))
    sizes = [prod(shape) for shape in shapes.values()]
    real = network.layer(-1, (sum(sizes),), is_relu=False)
    # A run rounds the input to its type, perhaps by way of float64.
    rounded = network.linear([(real.node, IDENTITY)], np.zeros(real.shape), roundings=2)
    for name, places in zip(shapes, np.split(rounded.places, np.cumsum(sizes)), strict=False):
        tensors[name] = Signal(network, rounded.node, places.reshape(shapes[name]))

    for number, node in _needed(graph):
        try:
            supported(node.output[0] not in tensors, "its output is defined twice")
            tensors[node.output[0]] = _apply(node, tensors, network)
            # The functions take the forms of all opsets, and a runtime only those of the file's.
            node.domain = ""
            onnx.checker.check_node(node, schemas)
        except Exception as error:  # A wrong form fails in any way, and a huge one for memory.
            reason = error if isinstance(error, BadInputError) else "this form is not covered"
            name = repr(node.name) if node.name else number
            raise BadInputError(f"node {name} ({node.op_type}): {reason}") from None

    outputs: list[Any] = [tensors.get(each.name) for each in graph.output]
    supported(outputs and all(isinstance(y, Signal) for y in outputs), "an output is not covered")
    flat = [moved(each, np.ravel) for each in outputs]
    network.output = (flat[0] if len(flat) == 1 else concatenate(flat, 0)).flat()
    return Model(proto, network, shapes, [each.shape for each in outputs], sha256)


def _shape(tensor: onnx.TypeProto.Tensor) -> Shape:
    """A dynamic first axis has length 1."""
    lengths = [each.dim_value for each in tensor.shape.dim]
    is_fixed = tensor.HasField("shape") and all(length > 0 for length in lengths[1:])
    supported(is_fixed, "an input has a dynamic axis that is not its first")
    return tuple(max(length, 1) for length in lengths)


def _needed(graph: onnx.GraphProto) -> list[tuple[int, onnx.NodeProto]]:
    """The nodes that the outputs depend on, each with its position from 1."""
    names, nodes = {each.name for each in graph.output}, []
    for number, node in reversed(list(enumerate(graph.node, start=1))):
        if names.intersection(node.output):
            names.update(filter(None, node.input))
            nodes.append((number, node))
    return nodes[::-1]


def _apply(node: onnx.NodeProto, tensors: dict[str, Any], network: Network) -> Any:
    """Only the first output is defined, so a graph that uses another is refused."""
    is_covered = node.domain in ("", "ai.onnx") and node.op_type in OPERATORS
    supported(is_covered, "proofs cover only linear and piecewise-linear operators")
    supported(node.op_type != "BatchNormalization" or len(node.output) == 1, "it is for training")
    inputs = [tensors[each] if each else None for each in node.input]
    types = {each.dtype for each in inputs if isinstance(each, np.ndarray)} - {network.float_type}
    supported(all(each.kind == "i" for each in types), "it has more than one float type")
    attributes = {each.name: _value(each) for each in node.attribute}
    return OPERATORS[node.op_type](*inputs, **attributes)


def _value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else value
