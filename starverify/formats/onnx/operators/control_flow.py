"""If, Loop and Scan, unrolled. What they do must not depend on the input's values."""

from collections.abc import Sequence
from functools import partial
from itertools import count

import numpy as np

from starverify.formats.onnx.node import Node, Operator, normalised_axis
from starverify.formats.onnx.protos import AttributeProto
from starverify.graph.building.builder import Signal, Tensor
from starverify.graph.building.tensors import concatenated, rearranged
from starverify.graph.limits import ModelError


def _is_true(condition: Tensor) -> bool:
    if not isinstance(condition, np.ndarray):
        raise ModelError(
            "its condition depends on the network's input; choose with Where (torch.where) instead"
        )
    return bool(condition.item())


def _if(node: Node) -> list[Tensor]:
    other, chosen = (node.attribute(f"{n}_branch", AttributeProto.GRAPH) for n in ("else", "then"))
    return node.call(chosen if _is_true(node.input(0)) else other, [])


def _loop(node: Node) -> list[Tensor]:
    body = node.attribute("body", AttributeProto.GRAPH)
    if node.has_input(0) and isinstance(node.input(0), Signal):
        raise ModelError("its number of turns depends on the network's input")
    turns = range(node.indices(0).item()) if node.has_input(0) else count()
    goes_on = node.input(1) if node.has_input(1) else np.array(True)
    state = [node.input(index) for index in range(2, node.input_count)]
    scanned = []
    for turn in turns:
        if not _is_true(goes_on):
            if not node.has_input(1):
                raise ModelError(
                    "its body stops a loop that has no condition, where runtimes differ"
                )
            break
        goes_on, *results = node.call(body, [np.array(turn, np.int64), goes_on, *state])
        state, items = results[: len(state)], results[len(state) :]
        scanned.append(items)
    if not scanned and node.output_count > len(state):
        raise ModelError("it takes no turn, so its scanned outputs have no shape")
    return [*state, *(_stacked(items, 0) for items in zip(*scanned, strict=True))]


def _scan(node: Node) -> list[Tensor]:
    if node.opset < 9:
        raise ModelError("the Scan of opset 8 is not supported; export with opset 9 or later")
    body, tensors = node.attribute("body", AttributeProto.GRAPH), node.inputs()
    if not 0 <= (kept := len(tensors) - node.integer("num_scan_inputs")) < len(tensors):
        raise ModelError("'num_scan_inputs' does not fit its inputs")

    def ways(side: str, number: int) -> list[tuple[int, int]]:
        axes = node.optional_integers(f"scan_{side}_axes") or [0] * number
        directions = node.optional_integers(f"scan_{side}_directions") or [0] * number
        return [(axis, -1 if back else 1) for axis, back in zip(axes, directions, strict=True)]

    state, sequences = tensors[:kept], []
    for tensor, (axis, way) in zip(tensors[kept:], ways("input", len(tensors) - kept), strict=True):
        axis = normalised_axis(axis, tensor.ndim)
        takes = (partial(np.take, indices=k, axis=axis) for k in range(tensor.shape[axis])[::way])
        sequences.append(map(partial(rearranged, tensor), takes))
    scanned = []
    for items in zip(*sequences, strict=True):
        results = node.call(body, [*state, *items])
        state = results[:kept]
        scanned.append(results[kept:])
    outputs = zip(zip(*scanned, strict=True), ways("output", node.output_count - kept), strict=True)
    return [*state, *(_stacked(items[::way], axis) for items, (axis, way) in outputs)]


def _stacked(items: Sequence[Tensor], axis: int) -> Tensor:
    axis = normalised_axis(axis, items[0].ndim + 1)
    parts = [item.reshape((*item.shape[:axis], 1, *item.shape[axis:])) for item in items]
    return concatenated(parts, axis)


OPERATORS: dict[str, Operator] = {"If": _if, "Loop": _loop, "Scan": _scan}
