"""Running the user's own model, to check the graph and to replay counterexamples."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from starverify.arithmetic import Vector
from starverify.formats.onnx.engines import (
    ONNXRUNTIME,
    PLAIN_COPY,
    REFERENCE,
    Engine,
    Session,
    start_onnxruntime,
)
from starverify.formats.onnx.protos import ModelProto, ValueInfoProto
from starverify.graph.building.builder import Array
from starverify.graph.limits import ModelError
from starverify.graph.network import Port


class OnnxRuntime:
    """The model as it was read, in the first engine that can run it.

    `origins` names the tensor that each node computes, by the node's description.
    """

    def __init__(
        self,
        model: bytes,
        inputs: Sequence[Port],
        outputs: Sequence[str],
        origins: Mapping[str, str],
        engines: Sequence[Engine] = (ONNXRUNTIME, REFERENCE, PLAIN_COPY),
    ) -> None:
        self._model, self._origins = model, origins
        self._inputs, self._outputs = inputs, list(outputs)
        self._engines = engines
        # The optimised session, if there is one, and then the plain one.
        self._sessions: list[Session] = []

    def __eq__(self, other: object) -> bool:
        """Whether they run the same steps on the same weights, and so round alike."""
        if not isinstance(other, OnnxRuntime):
            return NotImplemented
        first, second = (ModelProto.FromString(each._model) for each in (self, other))
        is_same = first.graph == second.graph and first.opset_import == second.opset_import
        return is_same and (self._inputs, self._outputs) == (other._inputs, other._outputs)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sessions": []}

    @property
    def input_type(self) -> np.dtype[Any]:
        return min(port.element_type for port in self._inputs)

    @property
    def name(self) -> str:
        return self._engines[0].name

    @property
    def is_onnxruntime(self) -> bool:
        return self._engines[0] == ONNXRUNTIME

    @cached_property
    def is_requantised(self) -> bool:
        if not (b"QuantizeLinear" in self._model or b"DequantizeLinear" in self._model):
            return False
        from starverify.formats.onnx.quantised_kernels import is_requantised

        return self.is_onnxruntime and is_requantised(self._model)

    def runs(self, point: Vector) -> list[Vector]:
        feed = self._feed(point)
        if not self._sessions:
            self._sessions = [self._first_that_runs(self._model, self._outputs, feed)[0]]
            if self.is_onnxruntime:
                # A model that only the optimiser refuses cannot be run that way by anyone.
                with suppress(Exception):
                    optimised = start_onnxruntime(self._model, optimises=True)
                    optimised(self._outputs, feed)
                    self._sessions.insert(0, optimised)
        outputs = (session(self._outputs, feed) for session in self._sessions)
        return [np.concatenate(each, axis=None, dtype=np.float64) for each in outputs]

    def tensors(self, point: Vector) -> list[Array]:
        """The outputs in their own shapes and types, from a session that is not kept."""
        return self._first_that_runs(self._model, self._outputs, self._feed(point))[1]

    def trace(self, point: Vector) -> dict[str, Vector]:
        model, names = ModelProto.FromString(self._model), list(self._origins.values())
        model.graph.output.extend(ValueInfoProto(name=n) for n in names if n not in self._outputs)
        _, tensors = self._first_that_runs(model.SerializeToString(), names, self._feed(point))
        return dict(zip(self._origins, tensors, strict=True))

    def release(self) -> None:
        """Give up the sessions' memory until the next run."""
        self._sessions = []

    def abandon_reference(self) -> bool:
        """Go on to the next engine if onnx.reference is in use, which gets some pools wrong."""
        if self._engines[0] != REFERENCE:
            return False
        self._engines, self._sessions = self._engines[1:], []
        return True

    def _feed(self, point: Vector) -> dict[str, Array]:
        """The flat input as the model's tensors."""
        ends = accumulate(port.size for port in self._inputs)
        return {
            port.name: np.array(point[end - port.size : end], port.element_type).reshape(port.shape)
            for port, end in zip(self._inputs, ends, strict=True)
        }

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
