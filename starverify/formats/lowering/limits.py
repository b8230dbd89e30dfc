"""How a model is refused, and the limits that it has to keep."""

import math
from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]

# A gigabyte of float64, so that a few bytes of shape cannot ask for all of the memory.
MOST_ELEMENTS = 2**27
# In one tensor that depends on the input, where each element takes several numbers.
MOST_NEURONS = 2**23
# In all of a network's layers together.
MOST_NUMBERS = 2**28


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


def checked_width(shape: Shape) -> int:
    """The same for a tensor that depends on the input."""
    size = checked_size(shape)
    if size > MOST_NEURONS:
        raise ModelError(f"a tensor has {size:,} neurons; the limit is {MOST_NEURONS:,}")
    return size
