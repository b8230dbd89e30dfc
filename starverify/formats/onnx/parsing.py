"""From bytes to a model, within limits.

Two bytes of a file can become hundreds in memory, and protobuf puts no limit on that. So the fields
are counted first, by the wire format's tags and lengths alone.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from starverify.formats.onnx.protos import ModelProto
from starverify.graph.limits import MOST_ELEMENTS, ModelError, TooLargeError

# A node has five to twenty fields, and a tensor's values are one.
MOST_FIELDS = 2**19
DEEPEST_NESTING = 64

_VARINT, _DELIMITED = 0, 2
_FIXED_LENGTHS = {1: 8, 5: 4}


def parse_model(content: bytes) -> ModelProto:
    if not content:
        raise ModelError("it is empty")
    try:
        _check_limits(memoryview(content))
        model: ModelProto = ModelProto.FromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise ModelError("not an ONNX model, or a damaged one") from None
    if not model.HasField("graph"):
        raise ModelError("not an ONNX model: it holds no graph")
    return model


def _check_limits(content: memoryview) -> None:
    integer_bytes = 0
    for count, (field, value) in enumerate(_all_fields(content, ModelProto.DESCRIPTOR, 1), 1):
        if count > MOST_FIELDS:
            raise TooLargeError(f"it has more than the limit of {MOST_FIELDS:,} protobuf fields")
        if field and field.type in (field.TYPE_INT32, field.TYPE_INT64, field.TYPE_UINT64):
            integer_bytes += len(value)
            if integer_bytes > MOST_ELEMENTS:
                raise TooLargeError(f"its integers pass the limit of {MOST_ELEMENTS:,} bytes")


def _all_fields(rest: memoryview, message: Any, depth: int) -> Iterator[tuple[Any, memoryview]]:
    """Each field's descriptor, if it has one, and its bytes. Those of inner messages follow."""
    if depth > DEEPEST_NESTING:
        raise TooLargeError(
            f"its protobuf messages nest deeper than the limit of {DEEPEST_NESTING}"
        )
    while rest:
        tag, start = _varint(rest, 0)
        number, wire_type = divmod(tag, 8)
        if wire_type == _DELIMITED:
            length, start = _varint(rest, start)
        elif wire_type == _VARINT:
            length = _varint(rest, start)[1] - start
        else:
            length = _FIXED_LENGTHS.get(wire_type, len(rest))
        if start + length > len(rest):
            raise DecodeError
        value, rest = rest[start : start + length], rest[start + length :]
        field = message.fields_by_number.get(number) if 0 < number < 2**29 else None
        yield field, value
        if field and field.message_type and wire_type == _DELIMITED:
            yield from _all_fields(value, field.message_type, depth + 1)


def _varint(content: memoryview, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = 0
    for index, byte in enumerate(content[start : start + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    raise DecodeError
