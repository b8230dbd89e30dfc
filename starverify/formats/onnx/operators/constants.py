"""Operators that make constants, or change their type."""

from dataclasses import replace
from typing import Any

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.protos import AttributeProto, TensorProto
from starverify.formats.onnx.storage import COMMON_TYPES, decode, type_name
from starverify.graph.building.builder import Constant, Signal, Tensor, as_constant
from starverify.graph.building.tensors import cast
from starverify.graph.limits import ModelError, checked_size

_STORED_VALUES = {"value": AttributeProto.TENSOR, "sparse_value": AttributeProto.SPARSE_TENSOR}
_LITERAL_VALUES = {
    "value_float": (AttributeProto.FLOAT, np.float32),
    "value_floats": (AttributeProto.FLOATS, np.float32),
    "value_int": (AttributeProto.INT, np.int64),
    "value_ints": (AttributeProto.INTS, np.int64),
}
_CAST_TYPES: dict[int, np.dtype[Any]] = COMMON_TYPES | {
    TensorProto.FLOAT16: np.dtype(np.float16),
    TensorProto.BOOL: np.dtype(np.bool_),
}


def _constant(node: Node) -> Tensor:
    for name, kind in _STORED_VALUES.items():
        if (value := node.attribute(name, kind)) is not None:
            return decode(value)
    for name, (kind, element_type) in _LITERAL_VALUES.items():
        if (value := node.attribute(name, kind)) is not None:
            return np.array(value, element_type)
    raise ModelError("it has no numeric value")


def _constant_of_shape(node: Node) -> Tensor:
    shape = tuple(node.integers("shape", or_input=0))
    checked_size(shape)
    value = node.attribute("value", AttributeProto.TENSOR)
    return np.broadcast_to(np.float32(0) if value is None else decode(value).reshape(()), shape)


def _shape(node: Node) -> Tensor:
    shape = node.input(0).shape
    return np.array(shape[node.integer("start", 0) : node.integer("end", len(shape))], np.int64)


def _cast(node: Node) -> Tensor:
    return _converted(node, node.integer("to"))


def _cast_like(node: Node) -> Tensor:
    from onnx import helper

    return _converted(node, helper.np_dtype_to_tensor_dtype(node.element_type(1)))


def _converted(node: Node, target: int) -> Tensor:
    node.ignore("saturate", "round_mode")  # They concern 8-bit floats.
    if target not in _CAST_TYPES:
        raise ModelError(f"a cast to {type_name(target)} is not supported")
    tensor, source = node.input(0), node.element_type(0)
    kind = _CAST_TYPES[target]
    if isinstance(tensor, Signal) and kind.kind == "f":
        # Quantised levels and indices are exact in float32, but float16 may round them.
        own = tensor.element_type or np.dtype(np.float32)
        return cast(replace(tensor, element_type=own), kind)
    if isinstance(tensor, Signal):
        if tensor.element_type is None and kind.kind == "i":
            return tensor
        raise ModelError(f"it casts a tensor that depends on the input to {kind}; keep it a float")
    # A narrowed weight is a new weight, but a widened one is the same.
    if isinstance(tensor, Constant) and kind.kind == "f" and np.can_cast(source, kind):
        return tensor
    values = node.rounded_constant(0)
    if kind.kind == "i" and source.kind not in "biu":
        limit = -float(np.iinfo(kind).min)
        if not (np.abs(values.astype(np.float64)) < limit).all():
            raise ModelError(f"a value is beyond the range of {kind}, where the cast is undefined")
    if kind == np.float16 and source.kind == "f":
        # onnxruntime computes float16 in float32, and may then leave the cast out.
        lost = np.abs(values.astype(kind).astype(np.float64) - values).ravel()
        if lost.any():
            return replace(as_constant(values.astype(kind)), noise=lost)
    return values.astype(kind)


OPERATORS: dict[str, Operator] = {
    "Cast": _cast,
    "CastLike": _cast_like,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Shape": _shape,
}
