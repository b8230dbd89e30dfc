"""The two ways in which a check can fail, and reading a file, which fails in the first."""

import gzip
import zlib
from pathlib import Path


class BadInputError(Exception):
    """A file cannot be read, or is outside what the checker covers. The proof was not judged."""


class InvalidProofError(Exception):
    """The proof does not show what it claims."""


def supported(condition: object, otherwise: str) -> None:
    if not condition:
        raise BadInputError(otherwise)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise InvalidProofError(otherwise)


def read_file(path: Path) -> bytes:
    """A name that ends in `.gz` is unpacked."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(2**30 + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise BadInputError(f"cannot be read: {getattr(error, 'strerror', 0) or error}") from None
    supported(len(content) <= 2**30, "it is larger than 1 GiB")
    return content
