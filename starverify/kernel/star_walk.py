"""The compiled walk over a network's linear regions."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.compiled import unsafe, walk
from starverify.kernel.shapes import Inputs, Layer, compile_forms


class Pause(IntEnum):
    """When the walk hands back control early, in the order of the kernel's enum."""

    NEVER = 0
    AT_SUSPECT = 1


class Tally(NamedTuple):
    """`suspects` has a point for each star and alternative that may meet, the deepest first.

    `lowers` and `uppers` have the boxes of those stars.
    """

    stars: int
    lps: int
    settled: float
    check_seconds: float
    suspects: Matrix
    lowers: Matrix
    uppers: Matrix


class StarArrays(NamedTuple):
    """Stars in the layout of `kernel.star_batches`."""

    forms: Matrix
    boxes: Matrix
    counts: Indices
    rows: Matrix


class StarWalk:
    """The last of `layers` gives margins, and `alternatives` lists those that must all be <= 0."""

    def __init__(
        self,
        layers: Sequence[Layer],
        inputs: Inputs,
        alternatives: Sequence[Indices],
        prefilter: bool,
    ) -> None:
        self._outputs, self._variables = len(layers[-2].bias), inputs.basis.shape[1]
        self._walk = walk.Walk(
            compile_forms(layers, inputs),
            unsafe.UnsafeSet(alternatives, self._variables),
            prefilter,
        )

    def root(
        self, matrix: Matrix, bound: Vector, lower: Vector, upper: Vector, share: float
    ) -> bytes:
        return bytes(self._walk.root(matrix, bound, lower, upper, share))

    def run(self, nodes: list[bytes], until: float, deadline: float, pause: Pause) -> bool:
        """Work off `nodes`, leaving in it what is unfinished at `until`. True if it paused."""
        return bool(self._walk.run(nodes, until, deadline, pause))

    def collect(self, nodes: list[bytes], until: float, deadline: float, most: int) -> StarArrays:
        """As `run`, but keep the stars, and stop too once they take up `most` numbers."""
        forms, boxes, counts, rows = self._walk.collect(nodes, until, deadline, most)
        return StarArrays(
            forms.reshape(len(counts), self._outputs, self._variables + 2),
            boxes.reshape(len(counts), 2, self._variables),
            counts.astype(np.intp),
            rows.reshape(-1, self._variables + 1),
        )

    def take_tally(self) -> Tally:
        """What the walk has done since the last call."""
        stars, lps, settled, check_seconds, suspects = self._walk.take_tally()
        ordered = suspects[suspects[:, 0].argsort(), 1:].reshape(len(suspects), 3, self._variables)
        return Tally(stars, lps, settled, check_seconds, *ordered.swapaxes(0, 1))
