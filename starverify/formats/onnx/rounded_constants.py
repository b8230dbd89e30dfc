"""Constants with the rounding that a runtime gives them.

Folding works over the real numbers, where the float32 numbers 10 and 0.7 have a product below 7. A
runtime rounds it to 7. A cast to integers, a floor or a comparison would turn that last bit into
another network, so those operators take their argument from the runtime.
"""

import numpy as np

from starverify.formats.onnx.engines import ONNXRUNTIME, REFERENCE
from starverify.formats.onnx.graph import Graph
from starverify.formats.onnx.runtime import OnnxRuntime
from starverify.formats.onnx.storage import decode
from starverify.graph.building.builder import Array


def rounded_constant(graph: Graph, name: str) -> Array:
    """A tensor that does not depend on the input's values, though it may on its shape."""
    if name in graph.initializers:
        return decode(graph.initializers[name])
    model = graph.ancestry(name)
    runtime = OnnxRuntime(model, graph.inputs, [name], {}, engines=(ONNXRUNTIME, REFERENCE))
    return runtime.tensors(np.zeros(sum(port.size for port in graph.inputs)))[0]
