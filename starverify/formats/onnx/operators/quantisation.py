"""QuantizeLinear and DequantizeLinear, for integer types of 8 bits or more."""

from dataclasses import replace

import numpy as np

from starverify.formats.onnx.node import Node, Operator, normalised_axis
from starverify.formats.onnx.protos import TensorProto
from starverify.graph.building.builder import Array, Signal, Tensor
from starverify.graph.building.folding import in_type
from starverify.graph.building.tensors import (
    activated,
    added,
    divided,
    is_integer,
    multiplied,
    rearranged,
)
from starverify.graph.composites.rounded import unrounded
from starverify.graph.limits import ModelError
from starverify.graph.operators.piecewise_linear import clip
from starverify.graph.operators.smooth import ROUND

_TYPES: dict[int, type[np.integer]] = {
    TensorProto.UINT8: np.uint8,
    TensorProto.INT8: np.int8,
    TensorProto.UINT16: np.uint16,
    TensorProto.INT16: np.int16,
}
_ONLY_INTEGERS = "only integer types of 8 bits or more are supported"


def _parameters(node: Node, scale: Tensor) -> tuple[Tensor, Array]:
    """The scale and the zero point, in shapes that broadcast against the tensor."""
    shape = node.input(0).shape
    if isinstance(scale, Signal):
        raise ModelError("its scale depends on the network's input; quantise the model statically")
    if node.has_input(2) and not is_integer(node.input(2)):
        raise ModelError(_ONLY_INTEGERS)
    zero = node.constant(2) if node.has_input(2) else np.zeros(scale.shape)
    axis, block = node.integer("axis", 1), node.integer("block_size", 0)

    def spread(values: Array) -> Array:
        if values.size == 1:
            return values.reshape(())
        along = normalised_axis(axis, len(shape))
        if block > 0:
            return np.take(values, np.arange(shape[along]) // block, along)
        return values.reshape(shape[along], *(1,) * (len(shape) - along - 1))

    return rearranged(scale, spread), spread(zero).astype(np.float64)


def _quantise(node: Node) -> Tensor:
    node.ignore("saturate")  # It concerns 8-bit floats.
    stated = node.integer("output_dtype", 0) or TensorProto.UINT8
    kind = node.constant(2).dtype.type if node.has_input(2) else _TYPES.get(stated)
    if kind is None or kind not in _TYPES.values():
        raise ModelError(_ONLY_INTEGERS)
    if node.integer("precision", 0) or node.element_type(1) != node.element_type(0):
        raise ModelError("it must divide in the type of its input")
    least, most = float(np.iinfo(kind).min), float(np.iinfo(kind).max)
    if not isinstance(tensor := node.input(0), Signal):
        scale, zero = _parameters(node, node.rounded_constant(1))
        assert isinstance(scale, np.ndarray)
        levels = np.rint(node.rounded_constant(0) / scale) + zero
        return np.asarray(levels.clip(least, most)).astype(kind)
    scale, zero = _parameters(node, node.input(1))
    whole = unrounded(activated(divided(tensor, scale), ROUND), node.builder)
    return activated(added(whole, zero), clip(least, most))


def _dequantise(node: Node) -> Tensor:
    scale, zero = _parameters(node, node.input(1))
    levels, kind = node.input(0), node.element_type(1)
    if node.integer("output_dtype", 0):
        raise ModelError("its result must have the type of its scale")
    if isinstance(levels, Signal):
        centred = node.builder.as_signal(added(levels, np.asarray(-zero)))
        return multiplied(replace(centred, element_type=kind), scale)
    if not is_integer(levels):
        raise ModelError(_ONLY_INTEGERS)
    return multiplied(in_type(np.asarray(node.constant(0) - zero), kind), scale)


OPERATORS: dict[str, Operator] = {"DequantizeLinear": _dequantise, "QuantizeLinear": _quantise}
