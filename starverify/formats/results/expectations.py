"""The verdicts that a batch is expected to give: rows of `network,property,verdict`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from starverify.errors import InputError
from starverify.formats.results.verdict_tables import ANY_ANSWER, parse_answer, result_rows
from starverify.frozen import frozen

Names: TypeAlias = tuple[str, str]

_USAGE = "expected a header with network, property and verdict, or rows of just those three"
_ALL = ("SAFE", "UNSAFE", "UNKNOWN")


@frozen(eq=True)
class Expectation:
    """Any one of `verdicts` will do."""

    line: int
    verdicts: tuple[str, ...]

    def admits(self, verdict: str) -> bool:
        """A proof where there was none is no regression. `UNSAFE|UNKNOWN` does exclude it."""
        return verdict in self.verdicts or (self.verdicts, verdict) == (("UNKNOWN",), "SAFE")

    def __str__(self) -> str:
        return " or ".join(self.verdicts)


@frozen(eq=True)
class Expectations:
    """`dropped` has the rows whose instance is not in the list, by the file's own names."""

    listed: dict[Names, Expectation]
    dropped: dict[Names, Expectation]


def read_expectations(path: Path, instances: Sequence[Names], folder: Path) -> Expectations:
    """The instances' names are relative to `folder`.

    So are the file's names, unless only its own folder makes them fit.
    """
    places = {names: _place(names, folder) for names in instances}
    wanted = set(places.values())
    found: dict[Names, Expectation] = {}
    dropped: dict[Names, Expectation] = {}
    for line, fields in result_rows(path, ("network", "property", "verdict"), _USAGE):
        names = fields["network"], fields["property"]
        try:
            if not all(names):
                raise ValueError("the name of the network or of the property is missing")
            expectation = Expectation(line, _verdicts(fields.get("expected", fields["verdict"])))
            readings = (_place(names, start) for start in (folder, path.parent))
            if place := next((place for place in readings if place in wanted), None):
                found[place] = _joined(found.get(place, expectation), expectation)
            else:
                dropped.setdefault(names, expectation)
        except ValueError as error:
            raise InputError.in_file(path, str(error), line) from None
    if not found:
        example = ",".join(instances[0])
        message = f"no row names an instance as the list does, such as {example}"
        raise InputError.in_file(path, message)
    listed = {names: found[place] for names, place in places.items() if place in found}
    return Expectations(listed, dropped)


def _verdicts(cell: str) -> tuple[str, ...]:
    if re.fullmatch(ANY_ANSWER, cell, re.I):
        return _ALL
    return tuple(dict.fromkeys(parse_answer(word.strip())[0] for word in cell.split("|")))


def _joined(first: Expectation, second: Expectation) -> Expectation:
    """A list may repeat an instance with a longer timeout, and so UNKNOWN goes with any verdict."""
    one, other = (set(each.verdicts) - {"UNKNOWN"} for each in (first, second))
    if one and other and one != other:
        raise ValueError(f"line {first.line} expects {first} of the same instance; keep one")
    return Expectation(first.line, tuple(dict.fromkeys(first.verdicts + second.verdicts)))


def _place(names: Names, folder: Path) -> Names:
    """One spelling for `./a/b.onnx`, `a\\b.onnx` and `a/b.onnx.gz`."""
    network, unsafe = (
        os.path.abspath(folder / name.replace("\\", "/").removesuffix(".gz"))  # noqa: PTH100
        for name in names
    )
    return network, unsafe
