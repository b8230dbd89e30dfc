"""NumPy's `.npy` and `.npz` files. Nothing is unpickled."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from starverify.errors import InputError, StarverifyError
from starverify.formats.files import read_bytes
from starverify.formats.images.stored import LABEL_NAMES, MOST_BYTES, Numbers, Stored

_IMAGE_NAMES = ("images", "image", "x", "x_test", "test_images", "data")


def read_arrays(path: Path, label_name: str | None = None) -> Stored:
    """`label_name` is the array that holds the labels, in place of one with a usual name."""
    with _loaded(path) as loaded:
        if not isinstance(loaded, NpzFile):
            return as_stored(path, loaded, None)
        names = loaded.files
        labels = [x for x in names if (x == label_name if label_name else x.lower() in LABEL_NAMES)]
        others = [name for name in names if name not in labels]
        images = others if len(others) == 1 else [x for x in others if x.lower() in _IMAGE_NAMES]
        if len(images) != 1:
            raise InputError.in_file(path, f"holds the arrays {names}; call one `images`")
        stored = as_stored(path, loaded[images[0]], loaded[labels[0]] if len(labels) == 1 else None)
        if stored.labels is None and (rest := labels or [x for x in others if x != images[0]]):
            return replace(stored, label_doubt=f"the labels may be in one of the arrays {rest}")
        return stored


def read_label_array(path: Path) -> Numbers:
    """The file's only array, or the one that is named as the labels."""
    with _loaded(path) as loaded:
        if not isinstance(loaded, NpzFile):
            return np.asarray(loaded)
        names = [name for name in loaded.files if name.lower() in LABEL_NAMES] or loaded.files
        if len(names) != 1:
            raise InputError.in_file(path, f"holds the arrays {loaded.files}; call one `labels`")
        return np.asarray(loaded[names[0]])


def as_stored(name: str | Path, array: Numbers, labels: Numbers | None) -> Stored:
    if array.dtype.kind not in "buif":
        raise InputError.in_file(name, f"holds values of type {array.dtype}, and not real numbers")
    return Stored(array, labels, 255 if array.dtype == np.uint8 else None)


@contextmanager
def _loaded(path: Path) -> Iterator[Any]:
    """An archive unpacks its arrays only when asked, so the block's failures are the file's too."""
    content = io.BytesIO(read_bytes(path, MOST_BYTES))
    try:
        # NumPy warns about old files that it reads correctly.
        with warnings.catch_warnings(action="ignore"):
            loaded = np.load(content, allow_pickle=False)
            members = loaded.zip.infolist() if isinstance(loaded, NpzFile) and loaded.zip else []
            if sum(member.file_size for member in members) > MOST_BYTES:
                message = f"unpacks to more than the limit of {MOST_BYTES:,} bytes"
                raise InputError.in_file(path, message)
            yield loaded
    except StarverifyError:
        raise
    except Exception:  # Each parser of headers, archives and compression has its own errors.
        message = "not a NumPy file of numbers: it is damaged, or holds pickled objects"
        raise InputError.in_file(path, message) from None
