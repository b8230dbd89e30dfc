"""Saved reachable sets and counter-input sets, as docs/reachable-sets.md specifies them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from starverify.errors import InputError
from starverify.formats.fingerprints import Fingerprint
from starverify.formats.sets.archives import Archive, ArchiveWriter, damage_named, new_archive
from starverify.frozen import frozen
from starverify.graph.property import Constraint, Region
from starverify.options import Arithmetic
from starverify.sets.convex import Zonotope
from starverify.sets.stars import Polytopes, Stars

REACHABLE_SET, COUNTER_INPUTS = "reachable-set", "counter-inputs"


class SetWriter:
    """Regions are numbered in the order in which they are added."""

    def __init__(self, archive: ArchiveWriter) -> None:
        self._archive = archive
        self._regions: list[dict[str, Any]] = archive.header.setdefault("regions", [])

    def add_region(self, region: Region, inputs: Zonotope) -> None:
        """Each variable of `inputs` moves one input, in their order."""
        free = inputs.basis.argmax(axis=0)
        constraints = [
            {"inputs": [[i, str(factor)] for i, factor in each.inputs], "bound": str(each.bound)}
            for each in region.constraints
        ]
        self._regions.append(
            {
                "lower": list(map(str, region.lower)),
                "upper": list(map(str, region.upper)),
                "constraints": constraints,
                "center": inputs.center.tolist(),
                "error": inputs.error.tolist(),
                "free": free.tolist(),
                "radius": inputs.basis.max(axis=0).tolist(),
                "blocks": [],
            }
        )

    def add_stars(self, region: int, stars: Stars) -> None:
        forms = stars.forms
        arrays = {"center": forms[..., -2], "basis": forms[..., :-2], "error": forms[..., -1]}
        self.add_polytopes(region, stars.predicates, **arrays)

    def add_polytopes(self, region: int, polytopes: Polytopes, **more: NDArray[Any]) -> None:
        if len(polytopes):
            arrays: dict[str, NDArray[Any]] = {
                "lower": polytopes.boxes[:, 0],
                "upper": polytopes.boxes[:, 1],
                "rows": polytopes.counts,
                "matrix": polytopes.rows[:, :-1],
                "bound": polytopes.rows[:, -1],
            }
            self._regions[region]["blocks"].append(self._archive.add_block(arrays | more))


@contextmanager
def new_set(
    path: Path, content: str, method: str, arithmetic: Arithmetic, network: Fingerprint
) -> Iterator[SetWriter]:
    """The file appears only if the block ends well, so a partial set must raise."""
    with new_archive(path) as archive:
        archive.header |= {"content": content, "method": method, "arithmetic": arithmetic}
        archive.header["network"] = asdict(network)
        yield SetWriter(archive)


@frozen
class SavedRegion:
    """The stars in `blocks` cover the region. Their first variables are those of `inputs`."""

    region: Region
    inputs: Zonotope
    blocks: tuple[str, ...]


@frozen
class SavedSet:
    """A reachable set on disk, which is read a block at a time."""

    archive: Archive
    method: str
    arithmetic: Arithmetic
    network: Fingerprint
    regions: tuple[SavedRegion, ...]

    @classmethod
    def open(cls, path: Path) -> Self:
        archive, header = Archive.verified(path)
        with damage_named(path):
            if header["content"] != REACHABLE_SET:
                message = "holds counter-inputs; a reachable set comes from `reach --save`"
                raise InputError.in_file(path, message)
            stored = {"input_shapes": None} | header["network"]
            network = Fingerprint(*(stored[key] for key in Fingerprint.__match_args__))
            # A region has no stars only if it holds no input.
            entries = [entry for entry in header["regions"] if entry["blocks"]]
            regions = tuple(_region(entry, network.input_size) for entry in entries)
            arithmetic: Arithmetic = "float" if header.get("arithmetic") == "float" else "real"
            return cls(archive, header["method"], arithmetic, network, regions)

    @property
    def path(self) -> Path:
        return self.archive.path


def read_stars(archive: Archive, block: str) -> Stars:
    names = "basis", "center", "error", "lower", "upper", "rows", "matrix", "bound"
    with damage_named(archive.path):
        arrays = [archive.array(block, name) for name in names]
        basis, center, error, lower, upper, counts, matrix, bound = arrays
        if not (
            all(np.isfinite(array).all() for array in arrays)
            and (error >= 0).all()
            and ((lower >= -1) & (lower <= upper) & (upper <= 1)).all()
        ):
            raise ValueError
        boxes, rows = np.stack([lower, upper], axis=1), np.column_stack([matrix, bound])
        return Stars(np.dstack([basis, center, error]), Polytopes(boxes, counts, rows))


def _region(entry: dict[str, Any], size: int) -> SavedRegion:
    constraints = tuple(
        Constraint(
            tuple((index, Fraction(factor)) for index, factor in each["inputs"]),
            (),
            Fraction(each["bound"]),
        )
        for each in entry["constraints"]
    )
    lower, upper = (tuple(map(Fraction, entry[end])) for end in ("lower", "upper"))
    if not len(lower) == len(upper) == size:
        raise ValueError
    basis = np.zeros((size, len(entry["free"])))
    basis[entry["free"], range(len(entry["free"]))] = entry["radius"]
    inputs = Zonotope(np.array(entry["center"], float), basis, np.array(entry["error"], float))
    return SavedRegion(Region(lower, upper, constraints), inputs, tuple(entry["blocks"]))
