"""Files that a command writes: checked before the work starts, and never left half written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from starverify.errors import InputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    """Raise InputError unless each output can be written, and is no input and no other output.

    `None` stands for an option that was not given. Nothing on disk is changed.
    """
    taken = [(Path(name), f"the input {name}") for name in inputs]
    for path in filter(None, outputs):
        with _failures_named(path):
            for other, role in taken:
                if _is_same_file(path, other):
                    raise InputError.in_file(path, f"would overwrite {role}")
            draft = _draft_of(path)
            draft.touch(exist_ok=False)
            draft.unlink()
        taken.append((path, "another output of this command"))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` by one rename if the block ends well."""
    with _failures_named(path):
        draft = _draft_of(path)
        try:
            with draft.open("x+b") as file:
                yield file
            draft.replace(os.path.realpath(path))
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def appending(path: Path) -> Iterator[BinaryIO]:
    """What the block adds to the file outlives the process, however that ends.

    If there is no room for all of it, none of it stays.
    """
    with _failures_named(path):
        size = path.stat().st_size
        try:
            with path.open("ab") as file:
                yield file
        except OSError:
            os.truncate(path, size)
            raise


def _draft_of(path: Path) -> Path:
    """A free name beside the file that `path` leads to, since a rename cannot cross disks."""
    if path.exists() and not path.is_file():
        raise InputError.in_file(path, "cannot be written: not a regular file")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError.in_file(path, "cannot be written: the file is read-only")
    return Path(os.path.realpath(path)).with_name(f".starverify-{os.urandom(8).hex()}.tmp")


def _is_same_file(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


@contextmanager
def _failures_named(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # That is a pipe of the work in the block, and never the file.
        raise
    except OSError as error:
        raise InputError.in_file(path, f"cannot be written: {error.strerror}") from None
