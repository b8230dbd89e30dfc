"""The check on loading that the layers compute what the user's runtime does.

The outputs nearly always agree at once. If they do not, the cause may still be honest rounding,
which cancellation can magnify without limit. So each node is then judged alone, on the values that
the runtime gave it, where its rounding is small beside the terms that it sums.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import numpy as np
from onnx import NodeProto

from starverify.arithmetic import Vector
from starverify.formats.lowering.layers import LayerStack
from starverify.formats.lowering.tensors import Array, as_affine
from starverify.formats.onnx.graph import Graph
from starverify.formats.onnx.interpreter import run_node
from starverify.formats.onnx.runtime import OnnxRuntime
from starverify.formats.onnx.storage import decode
from starverify.graph.limits import ModelError
from starverify.graph.network import Network

# As shares of the largest output, and of the largest sum of a node's terms. The second is the worst
# that float32 can do to a sum of 16,000 terms, and far beyond what it does to any real one.
_OUTPUT_TOLERANCE = 1e-4
_NODE_TOLERANCE = 1e-3
# Millions of times float64's rounding. What it does to the outputs shows how far they magnify that.
_NOISE = 1e-9
_UNDERFLOW = float(np.finfo(np.float32).tiny) / _NODE_TOLERANCE


def check_agreement(network: Network, graph: Graph, runtime: OnnxRuntime) -> None:
    try:
        _compare(network, graph, runtime)
    except ModelError:
        if not runtime.abandon_reference():
            raise
        _compare(network, graph, runtime)


def _compare(network: Network, graph: Graph, runtime: OnnxRuntime) -> None:
    for point in _probes(network.input_size):
        found = network.evaluate(point)
        if not _are_close(found, runtime.run(point), _OUTPUT_TOLERANCE * _size(found)):
            _check_nodes(graph, runtime, point)
            _check_merging(graph, runtime.feed(point), found)


def _probes(size: int) -> Iterator[Vector]:
    """Scattered inputs of three usual ranges. Importing numpy.random would cost more than this."""
    scatter = np.sin(np.arange(1.0, 3 * size + 1) ** 2).reshape(3, size)
    for point in (scatter[0], (scatter[1] + 1) / 2, 8 * scatter[2]):
        yield point.astype(np.float32).astype(np.float64)


def _check_nodes(graph: Graph, runtime: OnnxRuntime, point: Vector) -> None:
    nodes = {position: graph.nodes[position] for position in graph.order}
    read = {name for node in nodes.values() for name in node.input} | set(graph.results)
    names = [name for node in nodes.values() for name in node.output if name and name in read]
    observed = runtime.feed(point) | runtime.trace(graph.excerpt(names), names, point)
    for position, node in nodes.items():
        inputs = _read(node.input, graph, observed)
        try:
            outputs = _evaluate(node, inputs, graph)
        except ModelError:  # The runtime has overflowed.
            continue
        terms = max(_size(*outputs.values()), _size_of_terms(node, inputs, graph))
        for name in outputs.keys() & observed.keys():
            if not _are_close(outputs[name], observed[name], _NODE_TOLERANCE * terms):
                raise ModelError(
                    f"{graph.describe(position)}: it differs by more than rounding explains "
                    f"between starverify and {runtime.name}"
                )


def _check_merging(graph: Graph, feed: Mapping[str, Array], found: Vector) -> None:
    """Compare the layers with the nodes run one at a time in float64, with and without noise."""
    try:
        plain, noisy = (_run_stepwise(graph, feed, noise) for noise in (0.0, _NOISE))
    except ModelError:  # A node has overflowed.
        return
    if not _are_close(found, plain, _OUTPUT_TOLERANCE * _size(found) + _size(noisy - plain)):
        raise ModelError("its layers differ from its nodes by more than rounding explains")


def _run_stepwise(graph: Graph, feed: Mapping[str, Array], noise: float) -> Vector:
    random, varying = np.random.default_rng(0), graph.varying()

    def disturbed(tensors: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
        for name, array in tensors.items():
            if name in varying and _is_real(array):
                shares = noise * random.standard_normal(array.shape)
                array = np.asarray(array + shares * (np.abs(array) + _UNDERFLOW))
            yield name, array

    values = dict(disturbed(feed))
    for node in (graph.nodes[position] for position in graph.order):
        values.update(disturbed(_evaluate(node, _read(node.input, graph, values), graph)))
    return np.concatenate(
        [np.ravel(a) for a in _read(graph.results, graph, values) if a is not None]
    )


def _read(names: Iterable[str], graph: Graph, values: Mapping[str, Array]) -> list[Array | None]:
    return [
        values[name] if name in values else decode(graph.initializers[name]) if name else None
        for name in names
    ]


def _evaluate(node: NodeProto, inputs: list[Array | None], graph: Graph) -> dict[str, Array]:
    layers = LayerStack(1)
    values = {}
    for name, tensor in run_node(node, inputs, graph, layers).items():
        if isinstance(tensor, np.ndarray):
            values[name] = tensor
        elif tensor is not None:
            network = Network(1, layers.finish(as_affine(tensor)))
            values[name] = network.evaluate(np.zeros(1)).reshape(tensor.shape)
    return values


def _size_of_terms(node: NodeProto, inputs: list[Array | None], graph: Graph) -> float:
    """How large the node's outputs would be if nothing in it cancelled, or its input if larger."""
    sizes = [np.asarray(abs(a)) if a is not None and _is_real(a) else a for a in inputs]
    largest = _UNDERFLOW
    if sizes and (first := sizes[0]) is not None and _is_real(first):
        for signed in (first, np.asarray(-first)):
            with suppress(ModelError):
                outputs = _evaluate(node, [signed, *sizes[1:]], graph)
                largest = max(largest, _size(first, *outputs.values()))
    # Runtimes take exp(z) - 1 as it is written, so that its terms are never small.
    return max(largest, float(node.op_type in ("Elu", "Selu", "Tanh")))


def _is_real(array: Array) -> bool:
    return array.dtype.kind == "f"


def _size(*arrays: Array) -> float:
    return max((float(np.abs(a).max(initial=0)) for a in arrays if _is_real(a)), default=0.0)


def _are_close(found: Array, observed: Array, allowed: float) -> bool:
    """Where the runtime has overflowed, there is nothing to compare."""
    if found.shape != observed.shape:
        return False
    gaps = np.abs(np.subtract(found, observed, dtype=np.float64))
    return bool(((gaps <= allowed) | ~np.isfinite(observed)).all())
