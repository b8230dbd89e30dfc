"""The container of saved sets: a ZIP file of arrays and a header, sealed by a checksum.

docs/reachable-sets.md specifies it. Every later release must read what this one writes.
"""

import hashlib
import io
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from os import getpid
from pathlib import Path
from typing import Any, BinaryIO, Self
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from starverify.errors import InputError
from starverify.formats.output_files import SAVED_SET, replacing
from starverify.frozen import frozen

FORMAT = "starverify-set"
VERSION = 1

_HEADER = "header.json"
_ZIP_START = b"PK\x03\x04"
# The ZIP comment, which ends the file, is the SHA-256 of all before it in this many hex digits.
_SEAL_SIZE = 64
_CHUNK = 2**20

# What zipfile, json and numpy raise on bytes that make no sense, and Python on a wrong structure.
_DAMAGE = (
    BadZipFile,
    EOFError,
    ArithmeticError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    zlib.error,
)


class ArchiveWriter:
    """Blocks go to disk as they come. `header` may be changed until the end."""

    def __init__(self, archive: ZipFile) -> None:
        self.header: dict[str, Any] = {"format": FORMAT, "version": VERSION}
        self._archive = archive
        self._blocks = 0

    def add_block(self, arrays: Mapping[str, NDArray[Any]]) -> str:
        """Returns the block's name."""
        block = str(self._blocks)
        self._blocks += 1
        for name, array in arrays.items():
            stored = np.ascontiguousarray(array, "<i8" if array.dtype.kind == "i" else "<f8")
            content = io.BytesIO()
            np.save(content, stored, allow_pickle=False)
            self._archive.writestr(ZipInfo(f"{block}/{name}.npy"), content.getbuffer())
        return block


@contextmanager
def new_archive(path: Path) -> Iterator[ArchiveWriter]:
    """The file appears, whole, only if the block ends well."""
    with replacing(path, SAVED_SET) as file:
        with ZipFile(file, "w") as archive:
            writer = ArchiveWriter(archive)
            yield writer
            archive.writestr(ZipInfo(_HEADER), json.dumps(writer.header, allow_nan=False))
            archive.comment = bytes(_SEAL_SIZE)
        file.write(_checksum(file))


@frozen
class Archive:
    """A file whose checksum has been verified. It can be sent to another process."""

    path: Path
    seal: bytes

    @classmethod
    def verified(cls, path: Path) -> tuple[Self, dict[str, Any]]:
        """The archive and its header."""
        with damage_named(path), path.open("rb") as file:
            if not file.seekable() or file.read(len(_ZIP_START)) != _ZIP_START:
                raise _foreign(path)
            with ZipFile(file) as archive:
                if _HEADER not in archive.namelist() and not archive.comment:
                    raise _foreign(path)
                header = json.loads(archive.read(_HEADER))
            if header["format"] != FORMAT:
                raise _foreign(path)
            if header["version"] != VERSION:
                message = (
                    f"is in version {header['version']} of the format, and this release reads only "
                    f"version {VERSION}; upgrade starverify, or save the set again"
                )
                raise InputError.in_file(path, message)
            seal = _checksum(file)
            if seal != file.read():
                raise ValueError
        return cls(path, seal), header

    def array(self, block: str, name: str) -> NDArray[Any]:
        content = _opened(self, getpid()).read(f"{block}/{name}.npy")
        array: NDArray[Any] = np.load(io.BytesIO(content), allow_pickle=False)
        return array


@contextmanager
def damage_named(path: Path) -> Iterator[None]:
    """Report whatever goes wrong in reading a saved set as the file's fault."""
    try:
        yield
    except OSError as error:
        raise InputError.in_file(path, f"cannot be read: {error.strerror}") from None
    except _DAMAGE:
        raise InputError.in_file(path, "is damaged or cut short; save the set again") from None


@lru_cache(1)
def _opened(archive: Archive, process: int) -> ZipFile:
    """Listing a large archive takes long, and forked processes must not share a file's position."""
    opened = ZipFile(archive.path)
    if opened.comment != archive.seal:
        raise InputError.in_file(archive.path, "was replaced while it was being read")
    return opened


def _checksum(file: BinaryIO) -> bytes:
    """The seal that the file should have. Leaves the file's position where the seal starts."""
    size, digest = file.seek(0, io.SEEK_END) - _SEAL_SIZE, hashlib.sha256()
    file.seek(0)
    for start in range(0, size, _CHUNK):
        digest.update(file.read(min(_CHUNK, size - start)))
    return digest.hexdigest().encode()


def _foreign(path: Path) -> InputError:
    return InputError.in_file(path, "is not a set that `starverify reach --save` wrote")
