"""Read a proof's file: a header, and then steps, one at a time."""

import json
import zlib
from collections import namedtuple
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from starverify_checker.errors import InvalidProofError, require, supported

MAGIC, VERSION = b"starverify proof ", b"1\n"
LARGEST_BLOCK = 2**24

# `tree` says what each step does. All their fields are arrays.
Sweep = namedtuple("Sweep", "names slopes flags")
Narrow = namedtuple("Narrow", "names goals slopes of_goal ends multipliers")
Split = namedtuple("Split", "names ends points children")
Assume = namedtuple("Assume", "names children")
Close = namedtuple("Close", "names")
Step: TypeAlias = Sweep | Narrow | Split | Assume | Close
KINDS = (Sweep, Narrow, Split, Assume, Close)
TYPES = {"names": "<u8", "children": "<u8", "goals": "<u4", "of_goal": "<u4", "ends": "<u4"}
TYPES |= {"slopes": "u1", "flags": "u1", "multipliers": "<f4", "points": "<f8"}


def read_header(file: BinaryIO) -> dict[str, Any]:
    supported(file.read(len(MAGIC)) == MAGIC, "it is not a proof")
    version = file.readline(16)
    require(version.endswith(b"\n"), "the file is cut short")
    supported(version == VERSION, "its format is not version 1, the only one that this reads")
    try:
        header = json.loads(file.readline(LARGEST_BLOCK))
    except (ValueError, RecursionError):
        raise InvalidProofError("its header is damaged") from None
    require(isinstance(header, dict), "its header is damaged")
    return dict(header)


def read_steps(file: BinaryIO) -> Iterator[tuple[int, Step]]:
    """Each with the number of its region."""
    while length := int.from_bytes(_take(file, 4), "little"):
        require(length <= LARGEST_BLOCK, "a block is larger than 16 MiB")
        unpacker = zlib.decompressobj()
        try:
            block = unpacker.decompress(_take(file, length), LARGEST_BLOCK)
            require(unpacker.eof and not unpacker.unused_data, "a block is damaged or too large")
            step = _decode(block)
        except (zlib.error, IndexError, ValueError):
            raise InvalidProofError("a block is damaged") from None
        yield step
    require(not file.read(1), "the file goes on after its end")


def _take(file: BinaryIO, count: int) -> bytes:
    content = file.read(count)
    require(len(content) == count, "the file is cut short")
    return content


def _decode(block: bytes) -> tuple[int, Step]:
    number, region = np.frombuffer(block, "<u4", 2).tolist()
    kind, arrays, offset = KINDS[number], [], 8
    for name in kind._fields:
        count = int(np.frombuffer(block, "<u4", 1, offset)[0])
        array = np.frombuffer(block, TYPES[name], count, offset + 4)
        offset += 4 + array.nbytes
        arrays.append(array.astype(int) if TYPES[name] == "<u4" else array)
    require(offset == len(block), "a block is damaged")
    return region, kind(*arrays)
