"""The errors that the package raises, and how a user's text is shown in any message."""

import re
from os import PathLike

_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    """With control characters spelled out, since they could forge a line or steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


class StarverifyError(Exception):
    """The base of the package's own errors."""


class InputError(StarverifyError):
    """A file or an argument that cannot be used. The message is complete as it stands."""

    def __str__(self) -> str:
        return printable(super().__str__())

    @classmethod
    def in_file(
        cls, path: str | PathLike[str], message: str, line: int | None = None
    ) -> "InputError":
        place = f"{path}" if line is None else f"{path}, line {line}"
        return cls(f"{place}: {message}")


class ShapeError(StarverifyError, ValueError):
    """Arrays that do not fit a set, a network or each other."""


class InternalError(StarverifyError):
    """A failure of the tool or of its installation, and no fault of the input."""


class LimitError(StarverifyError):
    """The work was cut short, and has no answer."""


class OutOfTimeError(LimitError):
    def __str__(self) -> str:
        return "the time ran out"


class OutOfMemoryError(LimitError):
    def __str__(self) -> str:
        return "the memory ran out"
