"""The errors that the package raises."""

from os import PathLike


class StarverifyError(Exception):
    """The base of the package's own errors."""


class InputError(StarverifyError):
    """A file or an argument that cannot be used. The message is complete as it stands."""

    @classmethod
    def in_file(
        cls, path: str | PathLike[str], message: str, line: int | None = None
    ) -> "InputError":
        place = f"{path}" if line is None else f"{path}, line {line}"
        return cls(f"{place}: {message}")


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
