"""Running the user's own model, to check the layers and to replay counterexamples."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from starverify.arithmetic import Vector
from starverify.formats.lowering.tensors import Array
from starverify.formats.onnx.engines import ONNXRUNTIME, PLAIN_COPY, REFERENCE, Engine, Session
from starverify.graph.limits import ModelError
from starverify.graph.network import Port


class OnnxRuntime:
    """The model as it was read, in the first engine that can run it."""

    def __init__(
        self,
        model: bytes,
        inputs: Sequence[Port],
        outputs: Sequence[str],
        engines: Sequence[Engine] = (ONNXRUNTIME, REFERENCE, PLAIN_COPY),
    ) -> None:
        self._model = model
        self._inputs = inputs
        self._outputs = list(outputs)
        self._engines = engines
        self._session: Session | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_session": None}

    @property
    def input_type(self) -> np.dtype[Any]:
        return min(port.element_type for port in self._inputs)

    @property
    def name(self) -> str:
        return self._engines[0].name

    def run(self, point: Vector) -> Vector:
        feed = self.feed(point)
        if self._session is None:
            self._session, outputs = self._first_that_runs(self._model, self._outputs, feed)
        else:
            outputs = self._session(self._outputs, feed)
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
        return dict(zip(names, outputs, strict=True))

    def release(self) -> None:
        """Give up the session's memory until the next run."""
        self._session = None

    def abandon_reference(self) -> bool:
        """Go on to the next engine if onnx.reference is in use, which gets some pools wrong."""
        if self._engines[0] != REFERENCE:
            return False
        self._engines, self._session = self._engines[1:], None
        return True

    def _first_that_runs(
        self, model: bytes, names: list[str], feed: dict[str, Array]
    ) -> tuple[Session, list[Array]]:
        failures = []
        for index, engine in enumerate(self._engines):
            try:
                session = engine.start(model)
                outputs = session(names, feed)
            except MemoryError:
                raise
            except Exception as error:  # onnxruntime's errors have no narrower base
                failures.append(" ".join(str(error).split()))
            else:
                self._engines = self._engines[index:]
                return session, outputs
        raise ModelError(f"neither onnxruntime nor onnx.reference can run the model: {failures[0]}")
