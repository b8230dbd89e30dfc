"""Constants with the rounding that a runtime gives them.

Folding works over the real numbers, where the float32 numbers 10 and 0.7 have a product below 7. A
runtime rounds it to 7. A cast to integers, a floor or a comparison would turn that last bit into
another network, so those operators take their argument from the runtime.
"""

import numpy as np

from starverify.formats.onnx.engines import ONNXRUNTIME, REFERENCE
from starverify.formats.onnx.graph import Graph
from starverify.formats.onnx.protos import ModelProto, NodeProto
from starverify.formats.onnx.runtime import OnnxRuntime
from starverify.formats.onnx.storage import decode
from starverify.graph.building.builder import Array
from starverify.graph.limits import ModelError


def rounded_constant(graph: Graph, name: str) -> Array:
    """A tensor that does not depend on the input's values, though it may on its shape."""
    if name in graph.initializers:
        return decode(graph.initializers[name])
    model = graph.ancestry(name)
    runtime = OnnxRuntime(model, graph.inputs, [name], {}, engines=(ONNXRUNTIME, REFERENCE))
    return runtime.tensors(np.zeros(sum(port.size for port in graph.inputs)))[0]


def computed_by_runtime(
    node: NodeProto, inputs: dict[str, Array], opset: int
) -> dict[str, Array] | None:
    """The outputs of a node on constants, or None if they are not arrays or cannot be computed."""
    from onnx import numpy_helper

    names = list(filter(None, node.output))
    model = ModelProto(ir_version=10)
    model.opset_import.add(version=opset)
    model.graph.node.append(node)
    model.graph.initializer.extend(numpy_helper.from_array(inputs[name], name) for name in inputs)
    for name in names:
        model.graph.output.add(name=name)
    runtime = OnnxRuntime(model.SerializeToString(), (), names, {}, (ONNXRUNTIME, REFERENCE))
    try:
        outputs = runtime.tensors(np.zeros(0))
    except ModelError:
        return None
    is_numeric = all(isinstance(each, np.ndarray) and each.dtype.kind in "biuf" for each in outputs)
    return dict(zip(names, outputs, strict=True)) if is_numeric else None
