"""NumPy's `.npy` and `.npz` files. Nothing is unpickled."""

import io
import warnings
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from starverify.errors import InputError, StarverifyError
from starverify.formats.files import read_bytes
from starverify.formats.images.stored import LABEL_NAMES, MOST_BYTES, Numbers, Stored

_IMAGE_NAMES = ("images", "image", "x", "x_test")


def read_arrays(path: Path) -> Stored:
    content = io.BytesIO(read_bytes(path, MOST_BYTES))
    try:
        # NumPy remarks on old files that it reads well.
        with warnings.catch_warnings(action="ignore"):
            loaded = np.load(content, allow_pickle=False)
            is_archive = isinstance(loaded, NpzFile)
            array, labels = _members(path, loaded) if is_archive else (loaded, None)
    except StarverifyError:
        raise
    except Exception:  # The parsers of headers, archives and each compression have their own.
        message = "not a NumPy file of numbers: it is damaged, or holds pickled objects"
        raise InputError.in_file(path, message) from None
    return as_stored(path, array, labels)


def as_stored(name: str | Path, array: Numbers, labels: Numbers | None) -> Stored:
    if array.dtype.kind not in "buif":
        raise InputError.in_file(name, f"holds values of type {array.dtype}, and not real numbers")
    return Stored(array, labels, 255 if array.dtype == np.uint8 else None)


def _members(path: Path, archive: NpzFile) -> tuple[Numbers, Numbers | None]:
    if archive.zip and sum(member.file_size for member in archive.zip.infolist()) > MOST_BYTES:
        raise InputError.in_file(path, f"unpacks to more than the limit of {MOST_BYTES:,} bytes")
    names = archive.files
    labels = [name for name in names if name.lower() in LABEL_NAMES]
    others = [name for name in names if name not in labels]
    images = others if len(others) == 1 else [x for x in others if x.lower() in _IMAGE_NAMES]
    if len(images) != 1 or len(labels) > 1:
        raise InputError.in_file(
            path, f"holds the arrays {names}; call one `images`, and at most one `labels`"
        )
    return np.asarray(archive[images[0]]), np.asarray(archive[labels[0]]) if labels else None
