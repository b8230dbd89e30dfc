"""Figures by matplotlib, which is an extra. They need no display, and no pyplot."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from starverify.errors import InputError, printable
from starverify.formats.output_files import PLOT, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")
_DOTS_PER_INCH = 200


def check_plot(path: Path) -> None:
    """Raise InputError, before the work starts, if no figure can be drawn to such a file."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError.in_file(path, "the name of a plot must end in .png, .svg or .pdf")
    _require_matplotlib()


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure of this many inches, which lays itself out."""
    _require_matplotlib()
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: "Figure", path: Path) -> None:
    with replacing(path, PLOT) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=_DOTS_PER_INCH)


def plain(text: str) -> str:
    """A user's text as a label. matplotlib would read what lies between dollar signs as TeX."""
    return printable(text).encode(errors="backslashreplace").decode().replace("$", r"\$")


def _require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise InputError(
            "plots need matplotlib, which is in the extra `plot`: run `pip install matplotlib`"
        )
