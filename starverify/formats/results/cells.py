"""What single cells of the lists and tables mean. The command line takes the same words."""

import math
import re
from pathlib import Path

from starverify.errors import InputError

# The verdict of an instance that could not be read.
ERROR = "ERROR"

_QUOTED = r"""\s*+('[^']++'|"[^"]++")\s*+"""
_PAIR = rf"\({_QUOTED},{_QUOTED}\)"
_PAIRS = re.compile(rf"\[(?:\s*+{_PAIR}\s*+,?+)++\s*+\]")


def is_loop(name: str) -> bool:
    """A closed loop's problem file stands for both the network and the property."""
    return name.lower().endswith(".toml")


def parse_seconds(text: str) -> float:
    """Read a time limit, or raise a ValueError that says what is wrong with it."""
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ValueError(f"the timeout must be a positive number of seconds, not {text!r}")
    return seconds


def locate_networks(cell: str, folder: Path) -> Path | dict[str, Path]:
    """The file that a cell names, or the files by network if it lists pairs as VNN-COMP does.

    >>> locate_networks("[('f', 'a.onnx'), ('g', 'b.onnx')]", Path("nets"))["g"].as_posix()
    'nets/b.onnx'
    """
    if not _PAIRS.fullmatch(cell):
        return folder / cell
    pairs = [(name[1:-1], folder / path[1:-1]) for name, path in re.findall(_PAIR, cell)]
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"{cell} names a network twice")
    return dict(pairs)
