"""Bounds on the probability of an unsafe input, from the share of each box that may be unsafe.

A leaf's doubt is the probability that its bounds leave open. The search makes passes, each with a
lower *fineness*, and in each the kernel cuts every leaf into parts that have at most that doubt.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, log

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.layers import LayeredNetwork
from starverify.kernel.probability import Descent, Gaussians, new_descent
from starverify.verification.refining.boxes import Bounded, BoxBounder, Marks
from starverify.verification.refining.search import Assessed, Assessor, Leaves

# A slab that is this thin beside its box is not what the doubt comes from.
_THIN_SLAB = 0.02
# The search ends when splitting can remove only this share of the doubt.
_FUTILE = 0.05
# A pass lowers the fineness by a factor between these.
_LONGEST_STEP, _SHORTEST_STEP = 1 / 32, 1 / 3
# With four or five variables, the open doubt goes with this root of the fineness.
_ROOT = 2.6
# After a leaf's four bounds come the doubt that splitting can remove, and the most of it in a part.
_OPEN, _LARGEST = 4, 5


@frozen
class Event:
    """The network's outputs are some margins, and then their negatives.

    An input is unsafe if the margins of some alternative are at most zero, and is in the region if
    those of `region` are. Each alternative includes those. A leaf's values begin with bounds from
    below and above on the probability that an input is in it and unsafe, and on that of the region.
    The variables are uniform if there are no `gaussians`.
    """

    alternatives: Sequence[Indices]
    region: Indices
    gaussians: Gaussians | None
    fineness: float = 1.0

    def assessor(self, bounder: BoxBounder) -> Assessor:
        given = self.gaussians, self.alternatives, self.region
        descent = new_descent(bounder.subdomain, bounder.pad, *given)
        return partial(self._assess, bounder, descent)

    def priorities(self, values: Matrix) -> Vector:
        return np.where(values[:, _LARGEST] > self.fineness, values[:, _LARGEST], 0)

    def _assess(
        self,
        bounder: BoxBounder,
        descent: Descent,
        bounded: Bounded,
        inherited: Matrix,
        probed: Matrix,
    ) -> Assessed:
        before = descent.boxes
        values, marked, skews = descent.assess(bounded, self.fineness)
        # No split decides a margin that is zero but for rounding in the whole box.
        spans, noise = (-sum(np.split(each, 2, axis=1)) for each in (bounded.least, probed))
        marked &= (spans > 2 * noise) | (spans == np.inf) & (noise < np.inf)
        variables = _choose(bounder, bounded, skews, np.tile(marked, 2))
        values[variables < 0, _OPEN:] = 0
        return Assessed(variables, values, None, descent.boxes - before)


def _choose(bounder: BoxBounder, bounded: Bounded, skews: Matrix, marked: Marks) -> Indices:
    """Split for the relaxation, unless more is lost to the density's slope or to several planes."""
    moves = (np.abs(bounded.slopes) * marked[..., None]).sum(axis=1) * bounded.widths
    skews = moves * skews
    centers = (bounded.boxes.lower + bounded.boxes.upper) / 2
    at_centers = (bounded.slopes @ centers[..., None])[..., 0] + bounded.offsets
    slabs = -2 * np.where(marked, at_centers, 0).sum(axis=1)
    is_loose = slabs > np.maximum(skews.sum(axis=1), _THIN_SLAB * moves.sum(axis=1))
    return bounder.choose(bounded, marked, skews + _THIN_SLAB * moves, is_loose)


class Violations:
    """The goal of bounds on the event's probability for which `is_enough` holds.

    `width` is how far apart those are likely to be, or zero if that is not known.
    """

    def __init__(
        self,
        network: LayeredNetwork,
        pad: Vector,
        is_free: Marks,
        event: Event,
        is_enough: Callable[[float, float], bool],
        width: float,
    ) -> None:
        self.network, self.pad, self._event = network, pad, event
        self._is_enough, self._width, self._best = is_enough, width, (0.0, 1.0)
        ends, values = is_free[None].astype(np.float64), np.array([[0.0, 1, 0, 1, 2, 2]])
        self.root = Leaves(-ends, ends, np.zeros(1, np.intp), values)

    def note(self, note: None) -> None:
        pass

    def next_rule(self, leaves: Leaves) -> tuple[Event | None, float]:
        lower, upper = self.bounds(leaves)
        sums, largest = leaves.values.sum(axis=0), float(leaves.values[:, _LARGEST].max())
        doubt = sums[1] - sums[0] + sums[3] - sums[2]
        open_share = float(sums[_OPEN] / doubt) if doubt > 0 else 0.0
        if open_share <= _FUTILE or self._is_enough(lower, upper):
            return None, 1 - (upper - lower)
        if largest <= self._event.fineness:
            step = self._step(upper - lower, open_share)
            self._event = replace(self._event, fineness=largest * step)
        return self._event, 1 - (upper - lower)

    def bounds(self, leaves: Leaves) -> tuple[float, float]:
        """On the probability of an unsafe input, given that it is in the region."""
        sums = leaves.values.sum(axis=0)
        error = rounding_error(sums, len(leaves.values) + 4)
        below, above = sums - error, sums + error
        least, most = (below[2], above[3]) if len(self._event.region) else (1.0, 1.0)
        upper = 0.0 if not sums[1] else above[1] / least if least > 0 else 1.0
        # In the middle of a pass, a leaf's halves may have wider bounds than its parts had.
        self._best = max(self._best[0], float(below[0] / most)), min(self._best[1], float(upper))
        return self._best

    def _step(self, width: float, open_share: float) -> float:
        """A pass repeats the earlier ones' work, so the last is to be long and just far enough."""
        left = (0.97 * self._width / width - (1 - open_share)) / open_share
        if (needed := max(left, 0) ** _ROOT) <= _LONGEST_STEP**3:
            return _LONGEST_STEP
        later = max(ceil(log(needed) / log(_LONGEST_STEP)) - 1, 0)
        return min(float(needed / _LONGEST_STEP**later), _SHORTEST_STEP)
