"""Reading a model and its stored tensors."""

from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.message import EncodeError  # type: ignore[import-untyped, unused-ignore]

from starverify.formats.files import read_bytes
from starverify.formats.onnx.parsing import parse_model
from starverify.formats.onnx.protos import ModelProto, SparseTensorProto, TensorProto
from starverify.graph.building.builder import Array
from starverify.graph.limits import MOST_NUMBERS, ModelError, TooLargeError, checked_size

OnnxSource: TypeAlias = str | Path | ModelProto

# With its external data. It is half of what protobuf, and so onnxruntime, takes in one piece.
LARGEST_MODEL = 2**30

# The element types of ordinary models, which are decoded without importing onnx.
COMMON_TYPES: dict[int, np.dtype[Any]] = {
    TensorProto.FLOAT: np.dtype(np.float32),
    TensorProto.DOUBLE: np.dtype(np.float64),
    TensorProto.INT32: np.dtype(np.int32),
    TensorProto.INT64: np.dtype(np.int64),
}


def load_model(source: OnnxSource) -> ModelProto:
    """A copy of the model with its external data inside it, so that no file is needed again."""
    content = _content(source)
    model = parse_model(content)
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    # A runtime unpacks them all, whether they are used or not.
    sparse = (*model.graph.sparse_initializer, *(each.sparse_tensor for each in attributes))
    if sum(checked_size(tuple(tensor.dims)) for tensor in sparse) > MOST_NUMBERS:
        raise TooLargeError(f"its sparse tensors pass the limit of {MOST_NUMBERS:,} elements")
    room = LARGEST_MODEL - len(content)
    for tensor in (*model.graph.initializer, *(each.t for each in attributes)):
        if tensor.data_location == TensorProto.EXTERNAL:
            if isinstance(source, ModelProto):
                raise ModelError(f"the external data of {tensor.name!r} has not been loaded")
            room -= _load_external_data(tensor, Path(source).parent, room)
    return model


def decode(tensor: TensorProto | SparseTensorProto) -> Array:
    if isinstance(tensor, SparseTensorProto):
        return _decode_sparse(tensor)
    if tensor.data_location == TensorProto.EXTERNAL:
        raise ModelError(f"the sparse tensor {tensor.name!r} cannot have external data")
    checked_size(tuple(tensor.dims))
    try:
        return _decode_dense(tensor)
    except (ValueError, TypeError, KeyError):
        raise ModelError(f"the data of {tensor.name!r} does not fit its type and shape") from None


def type_name(element_type: int) -> str:
    if element_type in TensorProto.DataType.values():
        return str(TensorProto.DataType.Name(element_type)).lower()
    return str(element_type)


def _content(source: OnnxSource) -> bytes:
    if not isinstance(source, ModelProto):
        return read_bytes(source, LARGEST_MODEL)
    with suppress(EncodeError, ValueError):  # Protobuf has a limit of its own.
        if len(content := source.SerializeToString()) <= LARGEST_MODEL:
            return bytes(content)
    raise ModelError(f"it holds more than the limit of {LARGEST_MODEL:,} bytes")


def _decode_dense(tensor: TensorProto) -> Array:
    kind = COMMON_TYPES.get(tensor.data_type)
    if kind is None or tensor.HasField("segment"):
        from onnx import numpy_helper

        return numpy_helper.to_array(tensor)
    if tensor.HasField("raw_data"):
        flat = np.frombuffer(tensor.raw_data, kind.newbyteorder("<")).astype(kind, copy=False)
    else:
        # The fields are float_data, double_data, int32_data and int64_data.
        flat = np.array(getattr(tensor, f"{type_name(tensor.data_type)}_data"), kind)
    return flat.reshape(tuple(tensor.dims))


def _decode_sparse(tensor: SparseTensorProto) -> Array:
    values, indices = decode(tensor.values), decode(tensor.indices)
    shape = tuple(tensor.dims)
    dense = np.zeros(checked_size(shape), values.dtype)
    target = dense if indices.ndim == 1 else dense.reshape(shape)
    target[tuple(np.atleast_2d(indices.T))] = values
    return dense.reshape(shape)


def _load_external_data(tensor: TensorProto, folder: Path, room: int) -> int:
    """Returns the number of bytes, which may be at most `room`."""
    from onnx import external_data_helper
    from onnx.checker import ValidationError

    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    subject = f"the external data {location!r} of {tensor.name!r}"
    try:
        file = (folder / location).resolve()
        if not file.is_relative_to(folder.resolve()):
            raise ModelError(f"{subject} is outside the model's folder")
        if not file.is_file():
            raise ModelError(f"{subject} is missing")
        rest = file.stat().st_size - int(entries.get("offset", 0))
        if (size := int(entries.get("length", 0)) or rest) > room:
            raise ModelError(f"{subject} takes the model past the limit of {LARGEST_MODEL:,} bytes")
        if not 0 <= size <= rest:
            raise ModelError(f"{subject} is cut short")
        external_data_helper.load_external_data_for_tensor(tensor, str(folder))
    except ModelError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError, ValidationError) as error:
        raise ModelError(f"{subject} cannot be read: {error}") from None
    tensor.data_location = TensorProto.DEFAULT
    del tensor.external_data[:]
    return size
