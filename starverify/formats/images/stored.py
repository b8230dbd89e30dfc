"""What a file holds, before it is fitted to a network."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[Any]

MOST_BYTES = 2**30
LABEL_NAMES = ("label", "labels", "class", "target", "y", "y_test")


@dataclass(frozen=True, eq=False)
class Stored:
    """One image or a stack of them. `white` is the brightest value, where the format tells it."""

    array: Numbers
    labels: Numbers | None = None
    white: int | None = None
