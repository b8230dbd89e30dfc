"""Every file that is written goes through here.

An output never replaces an input or a file of another kind, and is never left half written.
The kind is told by the content, so it also protects inputs that nobody names, such as a model's
external weights, and the first match of a shell pattern that an option has swallowed.
"""

import errno
import fcntl
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from starverify.errors import InputError

_BYTES_TO_RECOGNISE = 2**20


class FileKind(NamedTuple):
    """`start` is a regular expression for the beginning of such a file."""

    name: str
    start: bytes

    def matches(self, path: Path) -> bool:
        with path.open("rb") as file:
            content = file.read(_BYTES_TO_RECOGNISE).removeprefix(b"\xef\xbb\xbf")
        return re.match(self.start, content, re.DOTALL) is not None


VNNCOMP_RESULT = FileKind(
    "a result file of VNN-COMP", rb"sat\r?\n|(sat|unsat|unknown|timeout|error)\s*\Z"
)
BATCH_RESULTS = FileKind("the --output of a batch", rb'[^\r\n]*\bnetwork_sha256"? *,')
JUNIT_REPORT = FileKind("a JUnit report", rb"(<\?xml[^>]*>)?\s*<testsuite")
HTML_REPORT = FileKind(
    "a report of starverify",
    rb'\s*<!DOCTYPE html>.{0,200}<meta name="generator" content="starverify',
)
PROPERTY = FileKind(
    "a VNN-LIB file", rb"(?:\s|;[^\r\n]*+)*+\(\s*(declare-|define-|set-|vnnlib-version)"
)
PROOF = FileKind("a proof", rb"starverify proof ")
TUBE = FileKind("the --save of a loop", rb"time_from,time_to,")
# A ZIP file names its first member after 30 bytes.
SAVED_SET = FileKind("a saved set", rb"PK\x03\x04.{26}(0/\w+\.npy|header\.json)")
# The protobuf fields dims, data_type, name and raw_data.
TENSOR = FileKind("an ONNX tensor", rb"(\x08[\x80-\xff]*[\x00-\x7f])*\x10.\x42.{1,2}[ -~]+\x4a")
# Only what matplotlib wrote, so never a photograph or a paper.
PLOT = FileKind("a plot", rb"(\x89PNG|<\?xml).{0,2000}Matplotlib|%PDF-1\.\d\n%\xac\xdc \xab\xba")


def check_outputs(
    outputs: Iterable[tuple[Path | None, FileKind]], inputs: Iterable[str | Path]
) -> None:
    """Raise InputError, before the work starts, unless each output may be written.

    `None` stands for an option that was not given. Nothing on disk is changed.
    """
    taken = [(Path(name), f"the input {name}") for name in inputs]
    for path, kind in outputs:
        if path is None:
            continue
        with failures_named(path):
            for other, role in taken:
                if _is_same_file(path, other):
                    raise InputError.in_file(path, f"would overwrite {role}")
            draft = _draft_of(path, kind)
            draft.touch(exist_ok=False)
            draft.unlink()
        taken.append((path, "another output of this command"))


@contextmanager
def replacing(path: Path, kind: FileKind) -> Iterator[BinaryIO]:
    """A new file, which takes the place and the permissions of `path` if the block ends well."""
    with failures_named(path):
        draft = _draft_of(path, kind)
        try:
            with draft.open("x+b") as file:
                _copy_permissions(path, draft)
                yield file
            draft.replace(os.path.realpath(path))
        finally:
            draft.unlink(missing_ok=True)


def revoke(path: Path, kind: FileKind, placeholder: bytes) -> None:
    """Replace the report of an earlier run, if `path` holds one. Any other file is left alone."""
    with suppress(OSError, ValueError):
        if path.is_file() and kind.matches(path):
            try:
                with replacing(path, kind) as file:
                    file.write(placeholder)
            except InputError:
                # This works even on a full disk, or in a read-only folder.
                os.truncate(path, 0)


@contextmanager
def appending(path: Path) -> Iterator[BinaryIO]:
    """What the block adds to the file survives a kill. If the disk fills, none of it stays."""
    with failures_named(path):
        size = path.stat().st_size
        try:
            with path.open("ab") as file:
                yield file
        except OSError:
            os.truncate(path, size)
            raise


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Raise InputError if another process is in this block for the same file.

    The lock is on a file beside it, since `replacing` swaps the file itself. It is a POSIX lock,
    which forked workers do not inherit and which ends with its process.
    """
    target = Path(os.path.realpath(path))
    lock = target.with_name(f".{target.name}.lock")
    with failures_named(path):
        file = lock.open("ab")
    with file:
        if not _try_lock(file, lock):
            raise InputError.in_file(path, "another process is writing it; wait, or name another")
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def _try_lock(file: BinaryIO, lock: Path) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the file after we opened it.
        return os.path.samestat(os.fstat(file.fileno()), lock.stat())
    except OSError as error:
        # Some cluster file systems have no locks, and a batch must still run there.
        return error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def _draft_of(path: Path, kind: FileKind) -> Path:
    """A free name beside the file that `path` leads to, since a rename cannot cross disks."""
    if path.exists():
        if not path.is_file():
            raise InputError.in_file(path, "cannot be written: not a regular file")
        if path.stat().st_size and not kind.matches(path):
            message = f"would overwrite a file that is not {kind.name}; name another, or remove it"
            raise InputError.in_file(path, message)
        if not os.access(path, os.W_OK):
            raise InputError.in_file(path, "cannot be written: the file is read-only")
    return Path(os.path.realpath(path)).with_name(f".starverify-{os.urandom(8).hex()}.tmp")


def _copy_permissions(old: Path, new: Path) -> None:
    """As far as the old file exists, and the file system and our rights allow."""
    import shutil

    with suppress(OSError):
        os.chown(new, -1, old.stat().st_gid)
        os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copystat(old, new)


def _is_same_file(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)
    except ValueError:  # A name with a null character, which its reader reports.
        return False


@contextmanager
def failures_named(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # That is a pipe of the work in the block, and never the file.
        raise
    except OSError as error:
        raise InputError.in_file(path, f"cannot be written: {error.strerror}") from None
