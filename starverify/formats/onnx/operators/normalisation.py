"""Operators whose statistics or randomness are fixed once the network is trained."""

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.protos import AttributeProto
from starverify.graph.building.builder import Signal, Tensor
from starverify.graph.building.tensors import added, cast, divided, multiplied, negated, square_root
from starverify.graph.limits import ModelError

_IN_TRAINING = "it is in training mode; export the model for inference, as after `model.eval()`"


def _batch_normalization(node: Node) -> Tensor:
    tensor = node.input(0)
    node.ignore("momentum")
    if node.integer("training_mode", 0) or node.output_count > 1:
        raise ModelError(_IN_TRAINING)
    expected = (tensor.shape[1:2] if node.integer("spatial", 1) else tensor.shape[1:]) or (1,)
    parameters = [node.input(index) for index in range(1, 5)]
    if any(parameter.shape != expected for parameter in parameters):
        raise ModelError(f"its scale, bias, mean and variance must have the shape {list(expected)}")
    shape = expected + (1,) * (tensor.ndim - 1 - len(expected))
    scale, bias, mean, variance = (parameter.reshape(shape) for parameter in parameters)
    deviation = square_root(added(variance, np.array(node.real("epsilon", 1e-5))))
    return added(multiplied(added(tensor, negated(mean)), divided(scale, deviation)), bias)


def _dropout(node: Node) -> list[Tensor | None]:
    node.ignore("ratio", "seed")
    drops = not node.has_input(1) or node.rounded_constant(1).any()
    if node.has_input(2) and node.constant(2).any() and drops:
        raise ModelError(_IN_TRAINING)
    return [node.input(0), None]


def _scaler(node: Node) -> Tensor:
    tensor = node.input(0)
    offset = np.array(node.attribute("offset", AttributeProto.FLOATS) or [0.0])
    scale = np.array(node.attribute("scale", AttributeProto.FLOATS) or [1.0])
    features = tensor.shape[1 if tensor.ndim > 1 else 0]
    if not {len(offset), len(scale)} <= {1, features}:
        raise ModelError(f"'offset' and 'scale' must have one value, or {features}")
    scaled = multiplied(added(tensor, -offset), scale)
    return cast(scaled, np.dtype(np.float32)) if isinstance(scaled, Signal) else scaled


def _imputer(node: Node) -> Tensor:
    node.ignore("imputed_value_floats")
    if not np.isnan(node.real("replaced_value_float", 0.0)):
        raise ModelError("it replaces a number; only the replacement of NaN is supported")
    return node.input(0)


OPERATORS: dict[str, Operator] = {
    "BatchNormalization": _batch_normalization,
    "Dropout": _dropout,
    "ai.onnx.ml.Imputer": _imputer,
    "ai.onnx.ml.Scaler": _scaler,
}
