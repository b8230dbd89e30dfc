"""Running the user's own model, to replay counterexamples."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto

from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.formats.onnx.graph import Input

_FATAL_MESSAGES_ONLY = 4


class OnnxRuntime:
    """The model as it was read, in onnxruntime or, where that cannot run it, in onnx.reference."""

    def __init__(self, path: str | Path, model: ModelProto, source: Input, output: str) -> None:
        self._path = path
        self._model = model
        self._input = source
        self._output = output
        self._session: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_session": None}

    @property
    def input_type(self) -> np.dtype[Any]:
        return self._input.type

    def run(self, point: Vector) -> Vector:
        feed = {self._input.name: np.array(point, self.input_type).reshape(self._input.shape)}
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
            [output] = session.run([self._output], feed)
        return np.array(output, dtype=np.float64).ravel()


def _onnxruntime_session(model: ModelProto) -> Any:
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
        model.SerializeToString(), options, providers=["CPUExecutionProvider"], enable_fallback=0
    )


def _reference_session(model: ModelProto) -> Any:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model)
