"""Bounds on the probability of an unsafe input, from the share of each box that may be unsafe.

A margin's linear bounds cut a box into a part where its constraint fails, a part where it holds,
and a slab between them. So the doubt falls with the square of the boxes' width.
"""

from collections.abc import Callable, Sequence

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.layers import LayeredNetwork
from starverify.verification.refining.boxes import Bounded, BoxBounder, Marks
from starverify.verification.refining.distributions import Masses, Normal, Uniform, share_below
from starverify.verification.refining.search import Leaves

# A slab that is this thin beside its box is not what the doubt comes from.
_THIN_SLAB = 0.02
# The search ends when the leaves that are worth splitting hold only this share of the doubt.
_FUTILE = 0.05


@frozen
class Event:
    """The network's outputs are some margins, and then their negatives.

    An input is unsafe if the margins of some alternative are at most zero, and is in the region if
    those of `region` are. Each alternative includes those. A leaf's values are bounds from below
    and above on the probability that an input is in it and unsafe, and on that of the region.
    """

    alternatives: Sequence[Indices]
    region: Indices
    distribution: Uniform | Normal

    def assess(
        self, bounder: BoxBounder, bounded: Bounded, inherited: Matrix, probed: Matrix
    ) -> tuple[Indices, Matrix, None]:
        masses = self.distribution.masses(bounded.boxes)
        moves = bounded.slopes * bounded.widths[:, None]
        skews = np.abs(moves) * np.where(moves > 0, masses.behind[:, None], masses.ahead[:, None])
        may_hold, may_fail = np.split(_shares(bounded, moves, skews), 2, axis=1)
        count = may_hold.shape[1]
        least, most, marked = *np.zeros((2, len(moves))), np.zeros(may_hold.shape, bool)
        for rows in self.alternatives:
            lower, upper = _all_hold(may_hold[:, rows], may_fail[:, rows])
            least, most = np.maximum(least, lower), most + upper
            marked[:, rows] |= (lower < upper)[:, None] & (may_fail[:, rows] > 0)
        marked[least == 1] = False
        inside = _all_hold(may_hold[:, self.region], may_fail[:, self.region])
        marked[:, self.region] |= (may_hold * may_fail)[:, self.region] > 0
        shares = np.column_stack([least, np.minimum(most, 1), *inside])
        values = shares * np.column_stack([*masses.whole] * 2)
        # No split decides a margin that is zero but for rounding in the whole box.
        spans, noise = (-each[:, :count] - each[:, count:] for each in (bounded.least, probed))
        marked &= (spans > 2 * noise) | (spans == np.inf) & (noise < np.inf)
        return _choose(bounder, bounded, masses, np.tile(marked, 2)), values, None

    def priorities(self, values: Matrix) -> Vector:
        return values[:, 1] - values[:, 0] + values[:, 3] - values[:, 2]


def _shares(bounded: Bounded, moves: Matrix, skews: Matrix) -> Matrix:
    """For each box and output, at least the probability that the output is at most zero."""
    at_lower = (bounded.slopes @ bounded.boxes.lower[..., None])[..., 0] + bounded.offsets
    limits = skews.sum(axis=2) - at_lower - np.minimum(moves, 0).sum(axis=2)
    size = 2 * np.abs(moves).sum(axis=2)
    limits += rounding_error(size + np.abs(at_lower), 2 * moves.shape[2])
    shares = np.where(bounded.least > 0, 0.0, 1.0)
    is_cut = (shares > 0) & (limits < size / 2)
    shares[is_cut] = share_below(np.abs(moves[is_cut]), limits[is_cut])
    return shares


def _all_hold(may_hold: Matrix, may_fail: Matrix) -> tuple[Vector, Vector]:
    """Frechet's bounds on the probability that all of some events occur."""
    failing = may_fail.sum(axis=1)
    lower = 1 - failing - np.where(failing, rounding_error(1 + failing, may_fail.shape[1]), 0)
    return np.maximum(lower, 0), may_hold.min(axis=1, initial=1)


def _choose(bounder: BoxBounder, bounded: Bounded, masses: Masses, marked: Marks) -> Indices:
    """Split for the relaxation, unless more is lost to the density's slope or to several planes."""
    moves = (np.abs(bounded.slopes) * marked[..., None]).sum(axis=1) * bounded.widths
    skews = moves * (masses.behind + masses.ahead)
    centers = (bounded.boxes.lower + bounded.boxes.upper) / 2
    at_centers = (bounded.slopes @ centers[..., None])[..., 0] + bounded.offsets
    slabs = -2 * np.where(marked, at_centers, 0).sum(axis=1)
    is_loose = slabs > np.maximum(skews.sum(axis=1), _THIN_SLAB * moves.sum(axis=1))
    return bounder.choose(bounded, marked, skews + _THIN_SLAB * moves, is_loose)


class Violations:
    """The goal of bounds on the event's probability for which `is_enough` holds."""

    def __init__(
        self,
        network: LayeredNetwork,
        pad: Vector,
        is_free: Marks,
        event: Event,
        is_enough: Callable[[float, float], bool],
    ) -> None:
        self.network, self.pad, self._event, self._is_enough = network, pad, event, is_enough
        ends = is_free[None].astype(np.float64)
        self.root = Leaves(-ends, ends, np.zeros(1, np.intp), np.array([[0.0, 1.0, 0.0, 1.0]]))

    def note(self, note: None) -> None:
        pass

    def next_rule(self, leaves: Leaves) -> tuple[Event | None, float]:
        lower, upper = self.bounds(leaves)
        doubts = self._event.priorities(leaves.values)
        is_futile = doubts[leaves.variables >= 0].sum() <= _FUTILE * doubts.sum()
        is_done = is_futile or self._is_enough(lower, upper)
        return None if is_done else self._event, 1 - (upper - lower)

    def bounds(self, leaves: Leaves) -> tuple[float, float]:
        """On the probability of an unsafe input, given that it is in the region."""
        sums = leaves.values.sum(axis=0)
        terms = len(leaves.values) + len(self._event.alternatives) + 4
        below, above = sums - rounding_error(sums, terms), sums + rounding_error(sums, terms)
        least, most = (below[2], above[3]) if len(self._event.region) else (1.0, 1.0)
        upper = min(above[1] / least, 1.0) if least > 0 else 1.0
        return max(float(below[0] / most), 0.0), float(upper) if sums[1] else 0.0
