"""Running the user's own model, to replay counterexamples."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto

from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.model.network import Port

_FATAL_MESSAGES_ONLY = 4


def excerpt(model: ModelProto, positions: Sequence[int], outputs: Sequence[str]) -> bytes:
    """Cut the model down to these nodes, in this order, and to these outputs."""
    graph = model.graph
    if list(positions) != list(range(len(graph.node))):
        kept = [graph.node[position] for position in positions]
        graph.ClearField("node")
        graph.node.extend(kept)
    # Declared shapes are often stale, and nothing here needs them.
    graph.ClearField("value_info")
    graph.ClearField("output")
    graph.output.extend(ValueInfoProto(name=name) for name in dict.fromkeys(outputs))
    return bytes(model.SerializeToString())


class OnnxRuntime:
    """The model as it was read, in onnxruntime or, where that cannot run it, in onnx.reference."""

    def __init__(
        self, path: str | Path, model: bytes, inputs: Sequence[Port], outputs: Sequence[str]
    ) -> None:
        self._path = path
        self._model = model
        self._inputs = inputs
        self._outputs = list(outputs)
        self._session: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_session": None}

    @property
    def input_type(self) -> np.dtype[Any]:
        return min(port.element_type for port in self._inputs)

    def run(self, point: Vector) -> Vector:
        ends = accumulate(port.size for port in self._inputs)
        feed = {
            port.name: np.array(point[end - port.size : end], port.element_type).reshape(port.shape)
            for port, end in zip(self._inputs, ends, strict=True)
        }
        if self._session is None:
            self._session = self._first_that_runs(feed)
        return self._run_in(self._session, feed)

    def _first_that_runs(self, feed: dict[str, Any]) -> Any:
        failures = []
        for start in (_onnxruntime_session, _reference_session):
            try:
                session = start(self._model)
                self._run_in(session, feed)
            except MemoryError:
                raise
            except Exception as error:  # onnxruntime's errors have no narrower base
                failures.append(" ".join(str(error).split()))
            else:
                return session
        raise InputError.in_file(
            self._path, f"neither onnxruntime nor onnx.reference can run the model: {failures[0]}"
        )

    def _run_in(self, session: Any, feed: dict[str, Any]) -> Vector:
        with np.errstate(all="ignore"):
            outputs = session.run(self._outputs, feed)
        return np.concatenate(outputs, axis=None, dtype=np.float64)


def _onnxruntime_session(model: bytes) -> Any:
    import onnxruntime

    onnxruntime.set_default_logger_severity(_FATAL_MESSAGES_ONLY)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_MESSAGES_ONLY
    # A fork after threads have started can deadlock.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Fused operators round differently from the ones in the file.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Its own fallback prints to standard output, and would try the same provider again.
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=0
    )


def _reference_session(model: bytes) -> Any:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(ModelProto.FromString(model))
