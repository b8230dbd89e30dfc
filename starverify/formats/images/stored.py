"""What a file holds, before it is fitted to a network."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

from starverify.frozen import frozen

Numbers: TypeAlias = NDArray[Any]

MOST_BYTES = 2**30
LABEL_NAMES = ("label", "labels", "class", "target", "targets", "y", "y_test", "test_labels")


@frozen
class Stored:
    """One image or a stack of them. `white` is the brightest value, where the format tells it.

    `label_doubt` says why the file may hold labels, although `labels` is None.
    """

    array: Numbers
    labels: Numbers | None = None
    white: int | None = None
    label_doubt: str | None = None
