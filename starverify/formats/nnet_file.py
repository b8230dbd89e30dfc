"""Parses an NNet file: a fully connected ReLU network as text, and how its values are scaled.

The format is that of github.com/sisl/NNet. Like its own readers, this one ignores surplus values in
the header. Tools that do not normalise fill the header with zeros, which here mean no scaling.
"""

from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from starverify.errors import InputError
from starverify.formats.text import read_commented_text
from starverify.frozen import frozen

LARGEST_FILE = 2**26
MOST_LINES = 2**18
LONGEST_LINE = 2**20

_HEADER = ("least inputs", "greatest inputs", "means", "ranges")
_WITHOUT_HEADER = "; --units normalised takes the layers alone"


@frozen
class Decimals:
    """The nearest float64 to each decimal, and a bound on the difference: zero if there is none."""

    values: NDArray[np.float64]
    error: NDArray[np.float64]

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        values = np.array(words, np.float64)
        pairs = zip(words, values.tolist(), strict=True)
        is_rounded = np.array([Decimal(word) != value for word, value in pairs])
        with np.errstate(all="ignore"):
            return cls(
                values, np.where(is_rounded & np.isfinite(values), np.spacing(abs(values)), 0)
            )

    @classmethod
    def stack(cls, rows: Sequence[Self]) -> Self:
        return cls(np.array([row.values for row in rows]), np.array([row.error for row in rows]))

    def __getitem__(self, index: Any) -> "Decimals":
        return Decimals(self.values[index], self.error[index])


@frozen
class Normalisation:
    """`means` and `ranges` have a value for each input, and then one for all the outputs."""

    lowest: Decimals
    highest: Decimals
    means: Decimals
    ranges: Decimals


@frozen
class NnetFile:
    """`normalisation` is None if the header has only placeholders, or if it was not asked for."""

    layers: Sequence[tuple[Decimals, Decimals]]
    normalisation: Normalisation | None


def parse_nnet(path: str | Path, *, with_normalisation: bool) -> NnetFile:
    lines = _Lines(path)
    sizes = _read_sizes(lines)
    lines.text("unused flag")
    header = [lines.numbers(subject) for subject in _HEADER]
    layers = [
        (lines.table(height, width, "weights"), lines.table(height, 1, "biases")[:, 0])
        for width, height in pairwise(sizes)
    ]
    lines.check_ended()
    if not with_normalisation or not any(row.values.any() for row in header):
        return NnetFile(layers, None)
    return NnetFile(layers, _normalisation(lines, header, sizes[0]))


class _Lines:
    """The lines that are neither blank nor comments."""

    def __init__(self, path: str | Path) -> None:
        self._path = path
        text = read_commented_text(path, LARGEST_FILE)
        if text.count("\n") > MOST_LINES:
            raise InputError.in_file(path, f"has more than the limit of {MOST_LINES:,} lines")
        stripped = (line.partition("//")[0].strip().rstrip(", \t") for line in text.split("\n"))
        self._lines = ((number, line) for number, line in enumerate(stripped, start=1) if line)
        self._numbers: dict[str, int] = {}

    def error(self, subject: str, message: str) -> InputError:
        """An error at the last line that was read for this subject."""
        return InputError.in_file(self._path, message, self._numbers[subject])

    def text(self, subject: str) -> str:
        self._numbers[subject], line = next(self._lines, (0, ""))
        if not line:
            raise InputError.in_file(self._path, f"the file ends before the {subject}")
        return line

    def numbers(self, subject: str) -> Decimals:
        line = self.text(subject)
        if line.count(",") >= LONGEST_LINE:
            message = f"the line has more than the limit of {LONGEST_LINE:,} numbers"
            raise self.error(subject, message)
        try:
            return Decimals.parse(line.split(","))
        except (ValueError, ArithmeticError):
            message = f"the {subject} must be numbers with commas between them"
            raise self.error(subject, message) from None

    def check_finite(self, subject: str, row: Decimals) -> None:
        if not np.isfinite(row.values).all():
            raise self.error(subject, f"one of the {subject} is NaN or infinite")

    def counts(self, subject: str, most: int) -> list[int]:
        values = self.numbers(subject).values[:most].tolist()
        if not all(value >= 1 and value.is_integer() for value in values):
            raise self.error(subject, f"the {subject} must be positive whole numbers")
        return [int(value) for value in values]

    def table(self, height: int, width: int, subject: str) -> Decimals:
        rows = []
        for _ in range(height):
            rows.append(self.numbers(subject))
            if (found := len(rows[-1].values)) != width:
                raise self.error(subject, f"the {subject} must be {width} to a line, not {found}")
            self.check_finite(subject, rows[-1])
        return Decimals.stack(rows)

    def check_ended(self) -> None:
        number, line = next(self._lines, (0, ""))
        if line:
            raise InputError.in_file(self._path, "the file goes on after the last layer", number)


def _read_sizes(lines: _Lines) -> list[int]:
    """The first line has the number of layers. The rest of it only repeats some of the sizes."""
    [depth] = lines.counts("counts of the header", 1)
    subject = "layer sizes"
    sizes = lines.counts(subject, depth + 1)
    if len(sizes) <= depth:
        raise lines.error(subject, f"the {subject} must be {depth + 1} to a line, not {len(sizes)}")
    return sizes


def _normalisation(lines: _Lines, header: Sequence[Decimals], inputs: int) -> Normalisation:
    # Some writers give one value for all the inputs.
    header = [row[[0] * inputs] if len(row.values) == 1 else row for row in header]
    for subject, row in zip(_HEADER, header, strict=True):
        if (found := len(row.values)) < inputs:
            message = f"the {subject} must be {inputs} or more to a line, not {found}"
            raise lines.error(subject, message + _WITHOUT_HEADER)
    lowest, highest, means, ranges = header
    low, high = lowest.values[:inputs], highest.values[:inputs]
    if not ((low <= high) & (low < np.inf) & (high > -np.inf)).all():
        message = "an input has no value between its least and its greatest"
        raise lines.error("greatest inputs", message + _WITHOUT_HEADER)
    if not (means.values.any() or ranges.values.any()):
        ranges = Decimals.parse(["1"] * len(ranges.values))
    listed = len(lowest.values)
    means = _with_output_value(lines, "means", means, inputs, listed, neutral=0.0)
    ranges = _with_output_value(lines, "ranges", ranges, inputs, listed, neutral=1.0)
    if not ranges.values.all():
        raise lines.error("ranges", "a range is zero" + _WITHOUT_HEADER)
    return Normalisation(lowest[:inputs], highest[:inputs], means, ranges)


def _with_output_value(
    lines: _Lines, subject: str, row: Decimals, inputs: int, listed: int, neutral: float
) -> Decimals:
    """A value for each input, and then one for the outputs: `neutral` if the line has none.

    `listed` inputs have limits. The first ACAS Xu files list seven, though the networks take five.
    """
    lines.check_finite(subject, row)
    if len(row.values) == inputs:
        return Decimals(np.append(row.values, neutral), np.append(row.error, 0.0))
    # The format's Python reader takes the last value, and its C++ reader the one after the inputs'.
    first, last = row.values[[inputs, -1]]
    if first != last and len(row.values) != listed + 1:
        raise lines.error(
            subject,
            f"the outputs' value among the {subject} could be {first:g} or {last:g}; write "
            f"{inputs + 1} values, one for each input and one for all outputs{_WITHOUT_HEADER}",
        )
    return row[[*range(inputs), -1]]
