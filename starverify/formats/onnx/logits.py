"""A classifier without its final Softmax, or whatever else keeps the order of the outputs."""

from starverify.formats.onnx.graph import STANDARD_DOMAINS, Graph
from starverify.formats.onnx.reader import read_onnx
from starverify.formats.onnx.runtime import OnnxRuntime
from starverify.formats.onnx.storage import OnnxSource, load_model
from starverify.graph.network import Network

_KEEP_ORDER = ("Identity", "LogSoftmax", "Sigmoid", "Softmax", "Tanh")


def read_logits(source: OnnxSource, network: Network) -> Network | None:
    """`network` is the one that was read from `source`. With nothing to leave out, None.

    Over the real numbers the two rank their outputs alike, unless the Softmax runs along an axis of
    length one. Then all of the network's outputs are equal, for every input.
    """
    is_vector = len(network.outputs) == 1 and network.output_size in network.outputs[0].shape
    if not (is_vector and isinstance(network.runtime, OnnxRuntime)):
        return None
    graph = Graph(load_model(source), None, None)
    (name,), logits = graph.results, None
    for node in (graph.nodes[position] for position in reversed(graph.order)):
        if name in node.output and node.op_type in _KEEP_ORDER and node.domain in STANDARD_DOMAINS:
            name = node.input[0]
            logits = logits if node.op_type == "Identity" else name
    return read_onnx(source, outputs=[logits]) if logits else None
