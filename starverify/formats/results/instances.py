"""The list of instances of a benchmark: rows of `network,property[,seconds]`, as in VNN-COMP."""

import csv
import io
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.csv_rows import unpadded
from starverify.formats.text import read_table_text

MAX_BYTES = 20_000_000
_LONGEST_EXCERPT = 200

_QUOTED = r"""\s*+('[^']++'|"[^"]++")\s*+"""
_PAIR = rf"\({_QUOTED},{_QUOTED}\)"
_PAIRS = re.compile(rf"\[(?:\s*+{_PAIR}\s*+,?+)++\s*+\]")


@dataclass(frozen=True)
class Instance:
    """The names are as the list gives them, relative to the list's folder."""

    network: str
    property: str
    timeout: float | None = None


def read_instances(path: Path) -> list[Instance]:
    rows = list(_filled_rows(path))
    if rows and _is_header(rows[0][1], path.parent):
        del rows[0]
    if not rows:
        raise InputError.in_file(path, "no instances; each row is network,property[,seconds]")
    instances = []
    for line, cells in rows:
        try:
            instances.append(_parse_instance(cells))
        except ValueError as error:
            raise InputError.in_file(path, str(error), line) from None
    return instances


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


def _filled_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, without its padding, and the line on which it starts."""
    text = read_table_text(path, MAX_BYTES)
    first_line = text.lstrip().partition("\n")[0]
    delimiter = next((mark for mark in ",;\t" if mark in first_line), ",")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if cells := unpadded(row):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError.in_file(path, f"not CSV: {error}", line) from None


def _is_header(cells: list[str], folder: Path) -> bool:
    """Headers hold bare words. A row that may name a file is kept, so that none is lost unseen."""
    names_a_file = any(Path(cell).suffix or os.access(folder / cell, os.F_OK) for cell in cells[:2])
    return len(cells) >= 2 and not names_a_file


def _parse_instance(cells: list[str]) -> Instance:
    if any("\n" in cell for cell in cells):
        raise ValueError("a quote is not closed on this line")
    if len(cells) not in (2, 3) or not all(cells):
        found = ",".join(cells)[:_LONGEST_EXCERPT]
        raise ValueError(f"expected network,property[,seconds] with commas, but found {found!r}")
    network, property_name, *seconds = cells
    return Instance(network, property_name, parse_seconds(seconds[0]) if seconds else None)
