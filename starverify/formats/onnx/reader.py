"""From a model to a network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from starverify.errors import InputError
from starverify.formats.onnx.graph import FLOAT_TYPES, Graph, OpenAxisError
from starverify.formats.onnx.interpreter import Interpreter
from starverify.formats.onnx.protos import ModelProto, SparseTensorProto
from starverify.formats.onnx.runtime import OnnxRuntime
from starverify.formats.onnx.sparse_weights import with_sparse_weights
from starverify.formats.onnx.storage import OnnxSource, load_model
from starverify.graph.agreement import check_agreement, usual_probes
from starverify.graph.building.tensors import concatenated
from starverify.graph.limits import MOST_NEURONS, ModelError, Shape
from starverify.graph.network import Network, Port
from starverify.graph.passes.merge import merge_linear

# A model with a hundred unsupported nodes would bury the message.
_MOST_FAULTS_SHOWN = 5


def read_onnx(
    source: OnnxSource,
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    shapes: Sequence[Sequence[int]] | None = None,
) -> Network:
    """Read a model into an operator graph, or raise an `InputError` that says why it cannot."""
    with _reading(source):
        graph = Graph(with_sparse_weights(load_model(source)), inputs, outputs, shapes)
        interpreter = Interpreter(graph)
        if faults := list(interpreter.run({})):
            raise ModelError(_summary(faults))
        tensors = [interpreter.result(name) for name in graph.results]
        flat = concatenated([tensor.reshape((tensor.size,)) for tensor in tensors], 0)
        built = interpreter.builder.finish(flat if len(tensors) > 1 else tensors[0])
        ports = tuple(
            Port(name, tensor.shape, graph.element_type(result))
            for name, result, tensor in zip(graph.outputs, graph.results, tensors, strict=True)
        )
        runtime = OnnxRuntime(graph.excerpt(), graph.inputs, graph.results, interpreter.origins)
        network = Network(built, runtime, graph.inputs, ports)
        # Merging can fail, and the message should name the file.
        merge_linear(built)
        try:
            check_agreement(network, probes := usual_probes(network.input_size))
        except ModelError:
            if not runtime.abandon_reference():
                raise
            check_agreement(network, probes)
        if any(isinstance(tensor, SparseTensorProto) for tensor in graph.initializers.values()):
            runtime.release()  # Its sessions hold them dense.
        return network


def faulty_nodes(
    path: str | Path,
    outputs: Sequence[str] | None = None,
    shapes: Sequence[Sequence[int]] | None = None,
) -> list[str]:
    """A message for each node that cannot be read, as far as the shapes around it are known."""
    with _reading(path):
        graph = Graph(load_model(path), None, outputs, shapes)
        return [_one_line(fault) for fault in Interpreter(graph).run(_inferred_shapes(graph))]


@contextmanager
def _reading(source: OnnxSource) -> Iterator[None]:
    try:
        # Overflow is looked for where constants are folded and nodes are merged.
        with np.errstate(all="ignore"):
            yield
    except (ModelError, OpenAxisError) as error:
        name = "the ONNX model" if isinstance(source, ModelProto) else source
        named = InputError.in_file(name, _one_line(str(error)))
        if isinstance(error, OpenAxisError):
            error.args = named.args
            raise
        raise named from error


def _one_line(message: str) -> str:
    return " ".join(message.splitlines())


def _summary(faults: list[str]) -> str:
    """The first node of each operator with each cause."""
    by_cause: dict[str, str] = {}
    for fault in faults:
        by_cause.setdefault(fault.rpartition(" (")[2], fault)
    shown = list(by_cause.values())[:_MOST_FAULTS_SHOWN]
    rest = len(faults) - len(shown)
    return "; ".join(shown + [f"`starverify inspect` lists {rest} more"] * bool(rest))


def _inferred_shapes(graph: Graph) -> dict[str, Shape]:
    """The shapes that onnx can work out for float tensors."""
    from onnx import shape_inference

    model = ModelProto.FromString(graph.excerpt(outputs=()))
    for value in model.graph.input:
        for axis in value.type.tensor_type.shape.dim:
            axis.dim_value = max(axis.dim_value, 1)
    try:
        values = shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    except (shape_inference.InferenceError, ValueError, RuntimeError):
        return {}
    shapes = {
        value.name: tuple(axis.dim_value for axis in declared.shape.dim)
        for value in values
        if (declared := value.type.tensor_type).elem_type in FLOAT_TYPES
        and declared.HasField("shape")
    }
    varying = graph.varying()
    return {
        name: shape
        for name, shape in shapes.items()
        if name in varying and 0 < np.prod(np.maximum(shape, 0.0)) <= MOST_NEURONS
    }
