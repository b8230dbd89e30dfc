"""From bytes to a model, within limits.

Two bytes of a file can become hundreds in memory, and protobuf puts no limit on that. So the fields
are counted first, by the wire format's tags and lengths alone.
"""

from functools import cache
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from starverify.formats.onnx.protos import ModelProto
from starverify.graph.limits import MOST_ELEMENTS, ModelError, TooLargeError

# A node has five to twenty fields, and a tensor's values are one.
MOST_FIELDS = 2**19
DEEPEST_NESTING = 64

_VARINT, _DELIMITED = 0, 2
_FIXED_LENGTHS = {1: 8, 5: 4}


class _Fields(NamedTuple):
    """Of one type of message: the numbers of its integer fields, and its inner types by tag."""

    integers: set[int]
    messages: dict[int, Any]


def parse_model(content: bytes) -> ModelProto:
    if not content:
        raise ModelError("it is empty")
    try:
        _check_limits(content)
        model: ModelProto = ModelProto.FromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise ModelError("not an ONNX model, or a damaged one") from None
    if not model.HasField("graph"):
        raise ModelError("not an ONNX model: it holds no graph")
    return model


def _check_limits(content: bytes) -> None:
    count = integer_bytes = at = 0
    # For each message that is open: its fields, and where it ends.
    outer: list[tuple[_Fields, int]] = []
    fields, end = _fields_of(ModelProto.DESCRIPTOR), len(content)
    while at < end or outer:
        if at == end:
            fields, end = outer.pop()
            continue
        tag, start = _varint(content, at)
        if tag & 7 == _DELIMITED:
            length, start = _varint(content, start)
            at = start + length
        elif tag & 7 == _VARINT:
            at = _varint(content, start)[1]
        else:
            at = start + _FIXED_LENGTHS.get(tag & 7, end - at)
        if at > end:
            raise DecodeError
        if (count := count + 1) > MOST_FIELDS:
            raise TooLargeError(f"it has more than the limit of {MOST_FIELDS:,} protobuf fields")
        if tag >> 3 in fields.integers:
            if (integer_bytes := integer_bytes + at - start) > MOST_ELEMENTS:
                raise TooLargeError(f"its integers pass the limit of {MOST_ELEMENTS:,} bytes")
        elif tag in fields.messages:
            outer.append((fields, end))
            fields, at, end = _fields_of(fields.messages[tag]), start, at
            if len(outer) >= DEEPEST_NESTING:
                raise TooLargeError(
                    f"its protobuf messages nest deeper than the limit of {DEEPEST_NESTING}"
                )


@cache
def _fields_of(message: Any) -> _Fields:
    integers = {
        field.number
        for field in message.fields
        if field.type in (field.TYPE_INT32, field.TYPE_INT64, field.TYPE_UINT64)
    }
    inner = (field for field in message.fields if field.message_type)
    return _Fields(integers, {8 * each.number + _DELIMITED: each.message_type for each in inner})


def _varint(content: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    if start < len(content) and content[start] < 0x80:
        return content[start], start + 1
    value = 0
    for index, byte in enumerate(content[start : start + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    raise DecodeError
