"""From files to rows of pixels, in the order of a network's input."""

import os
import re
from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import Indices
from starverify.errors import InputError
from starverify.formats.files import format_suffix
from starverify.formats.images.arrays import as_stored, read_arrays, read_label_array
from starverify.formats.images.png import read_png
from starverify.formats.images.stored import Numbers, Stored
from starverify.formats.images.tables import read_label_table, read_table
from starverify.frozen import frozen

Shape = tuple[int, ...]
# A file, or what stands for an array in messages.
Name = str | Path

ARRAY_NAME = "the array"

_ARRAY_SUFFIXES = (".npy", ".npz")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# Resizing in float32 can take a scaled pixel a little past 1.
_NEARLY_ONE = 1.0001


@frozen
class Images:
    """An image a row, with the files' own values. `white` is the brightest, if they all tell it."""

    pixels: Numbers
    labels: Indices | None = None
    white: int | None = None
    # Why the files may hold labels, although `labels` is None.
    label_doubt: str | None = None

    @property
    def evident_scale(self) -> int | None:
        """What the pixels are to be divided by, or None if their type and values leave it open."""
        lowest, highest = self.pixels.min(), self.pixels.max()
        if self.white:
            # Bytes of only 0 and 1 may be a binary image, or a nearly black one.
            return None if highest == 1 else self.white
        # Negative fractions come from a normalisation that has already been applied.
        is_scaled = highest <= _NEARLY_ONE or (lowest < 0 and (self.pixels % 1).any())
        return 1 if is_scaled else None


def read_images(paths: Sequence[Path], shape: Shape, labels: Path | None = None) -> Images:
    """The images of files, and of folders' PNG files by name, for a network's input of `shape`.

    `labels` is a file with a number for each image, or the name of the files' own array or column.
    """
    if not paths:
        raise InputError("no image was given")
    is_name = labels is not None and not format_suffix(labels) and not os.access(labels, os.F_OK)
    label_name, labels = (str(labels), None) if is_name else (None, labels)
    files = [file for path in paths for file in _files_of(path)]
    parts = [_fitted(file, _stored(file, shape, label_name), shape) for file in files]
    for file, part in zip(files, parts, strict=True):
        if part.white != parts[0].white:
            raise InputError.in_file(file, f"its pixels are of another type than {files[0]}'s")
        if label_name and part.labels is None:
            message = f"has no array or column of numbers {label_name!r}, and no file has that name"
            raise InputError.in_file(file, message)
        if not labels and (part.labels is None) != (parts[0].labels is None):
            raise InputError.in_file(file, f"only one of it and {files[0]} has labels")
    pixels, white = np.concatenate([part.pixels for part in parts]), parts[0].white
    if labels:
        is_array = format_suffix(labels) in _ARRAY_SUFFIXES
        numbers = read_label_array(labels) if is_array else read_label_table(labels)
        return Images(pixels, _as_labels(labels, numbers, len(pixels)), white)
    own = [part.labels for part in parts if part.labels is not None]
    doubt = next((part.label_doubt for part in parts if part.label_doubt), None)
    return Images(pixels, np.concatenate(own) if own else None, white, doubt)


def images_from(array: ArrayLike, shape: Shape, labels: ArrayLike | None = None) -> Images:
    """One image or a stack of them, taken as from a `.npy` file."""
    try:
        pixels, numbers = np.asarray(array), None if labels is None else np.asarray(labels)
    except ValueError:
        raise InputError.in_file(ARRAY_NAME, "its rows differ in length") from None
    return _fitted(ARRAY_NAME, as_stored(ARRAY_NAME, pixels, numbers), shape)


def _files_of(path: Path) -> list[Path]:
    try:
        if not path.is_dir():
            return [path]
        files = [file for file in path.iterdir() if format_suffix(file) == ".png"]
    except OSError as error:
        raise InputError.in_file(path, f"cannot be read: {error.strerror}") from None
    if not (visible := [file for file in files if not file.name.startswith(".")]):
        raise InputError.in_file(path, "the folder holds no PNG file")
    return sorted(visible, key=_with_padded_numbers)


def _with_padded_numbers(path: Path) -> str:
    """A key by which 2.png comes before 10.png."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path.name)


def _fitted(path: Name, stored: Stored, shape: Shape) -> Images:
    pixels = _as_rows(path, stored.array, shape)
    if not np.isfinite(pixels).all():
        image, pixel = np.argwhere(~np.isfinite(pixels))[0]
        raise InputError.in_file(path, f"pixel {pixel} of image {image} is NaN or infinite")
    labels = None if stored.labels is None else _as_labels(path, stored.labels, len(pixels))
    return Images(pixels, labels, stored.white, stored.label_doubt)


def _stored(path: Path, shape: Shape, label_name: str | None) -> Stored:
    suffix = format_suffix(path)
    if suffix in _ARRAY_SUFFIXES:
        return read_arrays(path, label_name)
    if suffix in _TABLE_SUFFIXES:
        return read_table(path, prod(shape), label_name)
    if suffix != ".png":
        raise InputError.in_file(path, "the name of an image must end in .npy, .npz, .csv or .png")
    stored = read_png(path, prod(shape))
    if stored.array.ndim == 3 and len(_squeezed(shape)) == 1:
        message = "the network's input is flat, so the order of the colours is not known; use .npy"
        raise InputError.in_file(path, message)
    return stored


def _as_rows(path: Name, array: Numbers, shape: Shape) -> Numbers:
    """Colours move to the axis on which the network has them. Nothing else is rearranged."""
    size, wanted = prod(shape), _squeezed(shape)
    stack = array[np.newaxis] if array.size == size or array.ndim < 2 else array
    if not stack.size:
        raise InputError.in_file(path, "holds no image")
    found = _squeezed(stack.shape[1:])
    stack = stack.reshape(len(stack), *found)
    if prod(found) == size:
        if found == wanted or min(len(found), len(wanted)) <= 1:
            return stack.reshape(-1, size)
        for moved in (np.moveaxis(stack, -1, 1), np.moveaxis(stack, 1, -1)):
            if len(found) == 3 and moved.shape[1:] == wanted:
                return moved.reshape(-1, size)
    held, taken = _shape_text(_squeezed(array.shape)), _shape_text(wanted)
    raise InputError.in_file(path, f"holds {held} values, but the network takes images of {taken}")


def _as_labels(path: Name, array: Numbers, count: int) -> Indices:
    labels = array.ravel()
    if len(labels) != count:
        raise InputError.in_file(path, f"has {len(labels):,} labels for {count:,} images")
    is_numeric = labels.dtype.kind in "buif"
    for label in labels.tolist():
        if not (is_numeric and 0 <= label < 2**31 and label == int(label)):
            raise InputError.in_file(path, f"the label {label!r} is not the number of an output")
    return labels.astype(np.intp)


def _squeezed(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _shape_text(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "1"
