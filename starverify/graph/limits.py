"""How a model is refused, and the limits that it has to keep."""

import math
from typing import TypeAlias

from starverify.errors import InputError

Shape: TypeAlias = tuple[int, ...]

# A gigabyte of float64, so that a few bytes of shape cannot ask for all of the memory.
MOST_ELEMENTS = 2**27
# In one tensor that depends on the input or comes of arithmetic, at several numbers an element.
MOST_NEURONS = 2**23
# In all of a graph's nodes together, and in the tensors that are held at once.
MOST_NUMBERS = 2**28
# It is numpy's limit.
MOST_AXES = 64


class ModelError(InputError, ValueError):
    """A fault of the model. The node and the file are added to the message on the way out."""


class TooLargeError(ModelError):
    """The model is too large, so that no more faults are looked for."""


def checked_size(shape: Shape) -> int:
    """The number of elements in a tensor that is about to be built."""
    if len(shape) > MOST_AXES:
        raise TooLargeError(f"a tensor has {len(shape):,} axes; the limit is {MOST_AXES}")
    if min(shape, default=0) < 0:
        raise ModelError(f"the shape {list(shape)} has a negative length")
    size = math.prod(shape)
    if size > MOST_ELEMENTS:
        raise TooLargeError(f"{size:,} elements are needed at once; the limit is {MOST_ELEMENTS:,}")
    return size


def checked_width(shape: Shape) -> int:
    """The same for a tensor that depends on the input or comes of arithmetic."""
    size = checked_size(shape)
    if size > MOST_NEURONS:
        raise TooLargeError(
            f"a computed tensor has {size:,} elements; the limit is {MOST_NEURONS:,}"
        )
    return size
