"""How a model is refused, and the limits that it has to keep."""

import math
from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]

# A gigabyte of float64, so that a few bytes of shape cannot ask for all of the memory.
MOST_ELEMENTS = 2**27


class ModelError(ValueError):
    """A fault of the model. The node and the file are added to the message on the way out."""


def checked_size(shape: Shape) -> int:
    """The number of elements in a tensor that is about to be built."""
    if min(shape, default=0) < 0:
        raise ModelError(f"the shape {list(shape)} has a negative length")
    size = math.prod(shape)
    if size > MOST_ELEMENTS:
        raise ModelError(f"{size:,} elements are needed at once; the limit is {MOST_ELEMENTS:,}")
    return size
