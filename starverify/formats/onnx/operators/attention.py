"""Scaled dot-product attention, and softmax under a mask."""

from functools import partial

import numpy as np

from starverify.formats.onnx.graph import FLOAT_TYPES
from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.operators.products import matrix_product
from starverify.formats.onnx.protos import AttributeProto
from starverify.graph.building.builder import Array, Constant, Tensor
from starverify.graph.building.folding import in_type
from starverify.graph.building.tensors import (
    activated,
    added,
    concatenated,
    divided,
    multiplied,
    positions,
    rearranged,
    square_root,
)
from starverify.graph.composites.softmax import Softmax
from starverify.graph.limits import ModelError
from starverify.graph.operators.smooth import TANH


def masked_softmax(scores: Tensor, mask: Array) -> Tensor:
    """Along the last axis, where the scores under the mask are minus infinity."""
    places, counts = positions(scores.shape), (~mask).sum(axis=-1, keepdims=True)
    if not counts.all():
        raise ModelError("its mask hides all of a row")
    kind = scores.dtype if isinstance(scores, np.ndarray) else scores.element_type
    # A runtime's exp may stop short of zero.
    parts: list[Tensor] = [Constant((1,), kind, np.zeros(1), noise=4 * float(np.finfo(kind).tiny))]
    origins = np.zeros(scores.size, np.intp)
    for count in np.unique(counts).tolist():
        chosen = places[~mask & (counts == count)]
        origins[chosen] = sum(part.size for part in parts) + np.arange(chosen.size)
        rows = rearranged(scores, partial(np.take, indices=chosen.reshape(-1, count)))
        parts.append(Softmax(count)(rows).reshape((chosen.size,)))
    return rearranged(concatenated(parts, 0), lambda array: array[origins.reshape(scores.shape)])


def _attention(node: Node) -> list[Tensor | None]:
    """A cache of earlier keys is an input that is not expected, and so is refused."""
    node.ignore("qk_matmul_output_mode")  # It concerns the last output.
    query_heads, key_heads = (node.integer(f"{side}_num_heads", 0) for side in ("q", "kv"))
    queries = _by_head(node.signal(0), query_heads)
    keys, values = (_by_head(node.input(index), key_heads) for index in (1, 2))
    groups = max(queries.shape[1] // keys.shape[1], 1)
    keys, values = (rearranged(each, lambda a: a.repeat(groups, 1)) for each in (keys, values))
    size = np.array(queries.shape[3], node.element_type(0))
    stated, cap = node.attribute("scale", AttributeProto.FLOAT), np.array(node.real("softcap", 0.0))
    if not ((stated is None or stated > 0) and cap >= 0):
        raise ModelError("'scale' must be positive and 'softcap' not negative, or runtimes differ")
    usual = divided(np.ones_like(size), square_root(size))
    root = square_root(usual if stated is None else in_type(np.array(stated), size.dtype))
    precision = node.integer("softmax_precision", 0)
    if precision and not np.can_cast(size.dtype, FLOAT_TYPES.get(precision, bool)):
        raise ModelError("'softmax_precision' must be the type of its inputs, or a wider one")
    keys = rearranged(multiplied(keys, root), np.matrix_transpose)
    scores = matrix_product(multiplied(queries, root), keys)
    if cap:
        scores = multiplied(activated(divided(scores, cap), TANH), cap)
    mask = np.zeros(scores.shape, bool)
    if node.has_input(3):
        if (given := node.constant(3)).shape[-1:] != scores.shape[-1:]:
            raise ModelError("its mask must have an element for each key")
        mask |= ~given if given.dtype == bool else given == -np.inf
        if given.dtype != bool:
            scores = added(scores, np.where(given == -np.inf, 0, given))
    mask |= _out_of_reach(node, *scores.shape[2:])
    result = matrix_product(masked_softmax(scores, mask), values)
    if node.input(0).ndim == 3:
        result = rearranged(result, lambda a: a.swapaxes(1, 2).reshape(len(a), a.shape[2], -1))
    return [result, None, None, None]


def _out_of_reach(node: Node, queries: int, keys: int) -> Array:
    """The keys that are too far before or after each query."""
    ahead = np.arange(keys) - np.arange(queries)[:, None]
    hidden = (ahead > 0) & bool(node.integer("is_causal", 0))
    for side, distance in (("left", -ahead), ("right", ahead)) if node.opset >= 25 else ():
        if (window := node.integer(f"{side}_window_size", -1)) >= 0:
            hidden |= distance > window
    return hidden


def _by_head(tensor: Tensor, heads: int) -> Tensor:
    """With the axes batch, head, token and feature."""
    if not tensor.size or (tensor.ndim != 4 and (tensor.ndim != 3 or heads < 1)):
        raise ModelError("its inputs must have four axes, or three and a stated number of heads")
    if tensor.ndim == 4:
        return tensor
    return rearranged(
        tensor, lambda array: array.reshape(*array.shape[:2], heads, -1).swapaxes(1, 2)
    )


OPERATORS: dict[str, Operator] = {"Attention": _attention}
