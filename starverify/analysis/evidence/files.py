"""The files behind a report, each with the hash that `sha256sum` prints for it."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from starverify.analysis.batch.provenance import file_state
from starverify.errors import InputError
from starverify.formats.fingerprints import files_sha256
from starverify.frozen import frozen


@frozen
class HashedFile:
    """`sha256` is None for a file that cannot be read, and for a pipe."""

    path: Path
    role: str
    sha256: str | None
    state: object

    @classmethod
    def of(cls, path: Path, role: str) -> Self:
        state, sha256 = file_state(path), None
        if is_regular(path):
            with suppress(OSError), path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(path, role, sha256, state)

    @property
    def has_changed(self) -> bool:
        """Since it was hashed. A named pipe's times change as it is read."""
        return not is_stream(self.path) and file_state(self.path) != self.state


def is_regular(path: Path) -> bool:
    # Unlike the method of Path, this raises nothing in a folder that may not be read.
    return os.path.isfile(path)  # noqa: PTH113


def is_stream(path: Path) -> bool:
    """Such as a pipe. It can be read only once, and that is left to the verification."""
    return file_state(path) is not None and not (is_regular(path) or path.is_dir())


def external_data(network: Path) -> list[Path]:
    found: list[Path] = []
    # The readers report these.
    with suppress(InputError, OSError, ValueError, RuntimeError):
        files_sha256(network, on_file=found.append)
    return found[1:]
