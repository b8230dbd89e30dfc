"""Running the user's own model, to replay counterexamples."""

import os
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto

from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.formats.lowering.tensors import Array
from starverify.formats.onnx.graph import standard_opset
from starverify.model.network import Port

_FATAL_MESSAGES_ONLY = 4
# In older opsets, onnx.reference trains BatchNormalization and takes Softmax along the wrong axes.
_OLDEST_REFERENCE_OPSET = 14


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
        self._uses_reference = False

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_session": None}

    @property
    def input_type(self) -> np.dtype[Any]:
        return min(port.element_type for port in self._inputs)

    @property
    def name(self) -> str:
        return "onnx.reference" if self._uses_reference else "onnxruntime"

    def run(self, point: Vector) -> Vector:
        feed = self.feed(point)
        if self._session is None:
            self._session, outputs = self._first_that_runs(self._model, self._outputs, feed)
        else:
            outputs = _run_in(self._session, self._outputs, feed)
        return np.concatenate(outputs, axis=None, dtype=np.float64)

    def feed(self, point: Vector) -> dict[str, Array]:
        """The flat input as the model's tensors."""
        ends = accumulate(port.size for port in self._inputs)
        return {
            port.name: np.array(point[end - port.size : end], port.element_type).reshape(port.shape)
            for port, end in zip(self._inputs, ends, strict=True)
        }

    def trace(self, model: bytes, names: list[str], point: Vector) -> dict[str, Array]:
        """These tensors, from a copy of the model that has them all as its outputs."""
        _, outputs = self._first_that_runs(model, names, self.feed(point))
        return dict(zip(names, map(np.asarray, outputs), strict=True))

    def _first_that_runs(
        self, model: bytes, names: list[str], feed: dict[str, Array]
    ) -> tuple[Any, list[Array]]:
        failures = []
        for start in (_onnxruntime_session, _reference_session):
            try:
                session = start(model)
                self._uses_reference = start is _reference_session
                return session, _run_in(session, names, feed)
            except MemoryError:
                raise
            except Exception as error:  # onnxruntime's errors have no narrower base
                failures.append(" ".join(str(error).split()))
        raise InputError.in_file(
            self._path, f"neither onnxruntime nor onnx.reference can run the model: {failures[0]}"
        )


def _run_in(session: Any, names: list[str], feed: dict[str, Array]) -> list[Array]:
    with np.errstate(all="ignore"):
        return list(session.run(names, feed))


def _onnxruntime_session(model: bytes) -> Any:
    # Or else the import starts a thread, which reports on its use over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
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
    from onnx.version_converter import convert_version

    proto = ModelProto.FromString(model)
    if standard_opset(proto) < _OLDEST_REFERENCE_OPSET:
        proto = convert_version(proto, _OLDEST_REFERENCE_OPSET)
    return ReferenceEvaluator(proto)
