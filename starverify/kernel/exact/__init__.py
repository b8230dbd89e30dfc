"""The exact star method's walk over the linear regions, and the safety check of finished stars."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.base import Inputs, Layer, compile_layers, flat
from starverify.kernel.exact import affine_forms, intersections, unsafe, walk
from starverify.kernel.geometry import Predicates, compile_predicates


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
    """Stars in the layout of `kernel.geometry`."""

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
            _compile_forms(layers, inputs),
            unsafe.UnsafeSet(alternatives, self._variables),
            prefilter,
        )

    def root(
        self, matrix: Matrix, bound: Vector, lower: Vector, upper: Vector, share: float
    ) -> bytes:
        return bytes(self._walk.root(matrix, bound, lower, upper, share))

    def run(self, nodes: list[bytes], until: float, deadline: float, pause: Pause) -> bool:
        """Process the stack `nodes` until the time `until`. True if it paused."""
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


class Intersections(NamedTuple):
    """Each star and alternative that are not proved to be apart, and the deepest point there."""

    stars: Indices
    alternatives: Indices
    depths: Vector
    points: Matrix
    lps: int


class Margins:
    """`layers` are a stand-in for a star's outputs, and the margins of an unsafe set."""

    def __init__(self, layers: tuple[Layer, Layer], inputs: Inputs) -> None:
        self._shape = len(layers[0].bias), inputs.basis.shape[1] + 2
        self._margins = intersections.Margins(_compile_forms(layers, inputs))

    def intersections(
        self, outputs: Matrix, within: Predicates, alternatives: Sequence[Indices], deadline: float
    ) -> Intersections:
        unsafe_set = unsafe.UnsafeSet(alternatives, self._shape[1] - 2)
        found = self._margins.intersections(
            self._checked(outputs), compile_predicates(within, outputs, deadline), unsafe_set
        )
        stars, which = found[:, :2].astype(np.intp).T
        return Intersections(stars, which, found[:, 2], found[:, 3:], unsafe_set.simplex.solves)

    def forms(self, outputs: Matrix, margins: Indices) -> Matrix:
        """The forms of these margins in each star. Their errors cover the rounding of a row."""
        return np.asarray(self._margins.forms_in(self._checked(outputs), len(outputs), margins))

    def _checked(self, outputs: Matrix) -> Vector:
        if outputs.shape[1:] != self._shape:
            raise ValueError("the stars do not fit the margins")
        return flat(outputs)


def _compile_forms(network: Sequence[Layer], inputs: Inputs) -> Any:
    """The kernel's copy of a network, with the inputs' forms in place."""
    compiled = compile_layers(network, len(inputs.center))
    return affine_forms.AffineForms(compiled, inputs.center, inputs.basis, inputs.error)
