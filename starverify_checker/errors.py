"""The two ways in which a check can fail, and reading a file, which fails in the first."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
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


@contextmanager
def named(path: Path) -> Iterator[None]:
    """Whatever keeps this file from being read is bad input."""
    try:
        yield
    except MemoryError:
        raise BadInputError(f"{path}: there is not enough memory for it") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInputError(f"{path}: cannot be read: {reason}") from None
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None


def read_file(path: Path, limit: int = 2**30) -> bytes:
    """A name that ends in `.gz` is unpacked."""
    content = BytesIO()
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        while content.write(file.read(2**20)):
            supported(content.tell() <= limit, f"it is larger than {limit:,} bytes")
    return content.getvalue()
