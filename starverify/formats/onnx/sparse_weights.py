"""Large weights that are mostly zero, in ONNX's own sparse form.

A network keeps its model for replays, and the model may be hundreds of megabytes of zeros.
"""

import math

import numpy as np

from starverify.formats.onnx.protos import ModelProto, SparseTensorProto, TensorProto
from starverify.formats.onnx.storage import decode
from starverify.graph.limits import MOST_AXES

_FEWEST_ELEMENTS = 2**20
_GREATEST_DENSITY = 0.1


def with_sparse_weights(model: ModelProto) -> ModelProto:
    """It takes over the model."""
    stored = model.graph.initializer
    found = {at: sparse for at, tensor in enumerate(stored) if (sparse := _as_sparse(tensor))}
    if not found:
        return model
    for at in reversed(found):
        del stored[at]
    model.graph.sparse_initializer.extend(found.values())
    # Protobuf frees a message only as a whole.
    smaller: ModelProto = ModelProto.FromString(model.SerializeToString())
    return smaller


def with_dense_weights(content: bytes) -> ModelProto:
    from onnx import numpy_helper

    model: ModelProto = ModelProto.FromString(content)
    for tensor in model.graph.sparse_initializer:
        model.graph.initializer.append(numpy_helper.from_array(decode(tensor), tensor.values.name))
    model.graph.ClearField("sparse_initializer")
    return model


def _as_sparse(tensor: TensorProto) -> SparseTensorProto | None:
    is_real = tensor.data_type in (TensorProto.FLOAT, TensorProto.DOUBLE)
    if not is_real or math.prod(tensor.dims[:MOST_AXES]) < _FEWEST_ELEMENTS:
        return None
    flat = decode(tensor).ravel()
    if not 0 < np.count_nonzero(flat) <= _GREATEST_DENSITY * flat.size:
        return None
    from onnx import helper, numpy_helper

    indices = np.flatnonzero(flat).astype(np.int64)
    values = numpy_helper.from_array(flat[indices], tensor.name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(indices), tensor.dims)
