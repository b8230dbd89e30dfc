"""The steps that one slice of work adds to a proof, as the blocks of its file."""

import os
import zlib
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from starverify_checker.maps import Array
from starverify_checker.proof_file import KINDS, TYPES, Assume, Close, Narrow, Split, Step, Sweep
from starverify_checker.question import Region
from starverify_checker.subdomains import Multipliers
from starverify_checker.tree import LARGEST_STEP

ROOT = 0
# More subdomains in a step would not make the checker faster.
_WIDEST_STEP = 256


class Steps(NamedTuple):
    """A slice's findings. `settled` is the share of its region that they close."""

    blocks: bytes
    settled: float
    has_given_up: bool


class StepLog:
    """Tables have a row for each neuron, and a column for each name."""

    def __init__(self, number: int, region: Region) -> None:
        self._number, self._region = number, region
        self._blocks: list[bytes] = []
        # Workers do not talk to each other, so each counts its names from a random start.
        self._names = count(int.from_bytes(os.urandom(8)) // 4 + 1)
        self.width = min(max(LARGEST_STEP // region.network.neurons, 1), _WIDEST_STEP)

    def new_name(self) -> int:
        return next(self._names)

    def take(self) -> bytes:
        blocks, self._blocks = self._blocks, []
        return b"".join(blocks)

    def sweep(self, names: ArrayLike, slopes: Array, flags: Array) -> None:
        for part in self._parts(names := np.asarray(names)):
            self._add(Sweep(names[part], slopes[:, part], flags[:, part]))

    def narrow(self, names: ArrayLike, goals: Array, slopes: Array, terms: Multipliers) -> None:
        """All of one subdomain's goals hold, whether or not they share a step."""
        for part in self._parts(names := np.asarray(names)):
            chosen = (part.start <= terms.goals) & (terms.goals < part.stop)
            own = terms.goals[chosen] - part.start, terms.ends[chosen], terms.values[chosen]
            self._add(Narrow(names[part], goals[part], slopes[:, part], *own))

    def split(self, splits: list[tuple[int, int, float, int]]) -> None:
        """Each is a name, an end, a point and the name of the part beyond that."""
        for part in self._parts(splits):
            self._add(Split(*map(np.array, zip(*splits[part], strict=True))))

    def assume(self) -> list[int]:
        """Returns the name of the root's child for each alternative."""
        children = [self.new_name() for _ in self._region.alternatives]
        self._add(Assume(np.array([ROOT]), np.array(children)))
        return children

    def close(self, names: list[int]) -> None:
        for part in self._parts(names):
            self._add(Close(np.array(names[part])))

    def _parts(self, items: Array | list[int] | list[tuple[int, int, float, int]]) -> list[slice]:
        return [slice(start, start + self.width) for start in range(0, len(items), self.width)]

    def _add(self, step: Step) -> None:
        block = zlib.compress(encode(self._number, step), 1)
        self._blocks += [len(block).to_bytes(4, "little"), block]


def encode(region: int, step: Step) -> bytes:
    parts = [np.array([KINDS.index(type(step)), region], "<u4").tobytes()]
    for field, array in zip(step._fields, step, strict=True):
        parts += [array.size.to_bytes(4, "little"), array.astype(TYPES[field]).tobytes()]
    return b"".join(parts)
