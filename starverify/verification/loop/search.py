"""Branch and bound on the initial set, with a step size for each node."""

from dataclasses import replace
from math import inf
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.errors import OutOfTimeError
from starverify.frozen import frozen
from starverify.parallel.work import Budget
from starverify.verification.loop.attempt import Attempt
from starverify.verification.loop.falsifier import FailingRun, falsify
from starverify.verification.loop.system import System
from starverify.verification.loop.tube import Slices

_MOST_PIECES, _MOST_COEFFICIENTS = 64, 2**21
# Up to about this many pieces, a batch costs little more than one piece.
_CHEAP_PIECES = 8
# Halving a piece is exact far beyond this radius.
_SMALLEST_RADIUS = 2.0**-30
_MOST_RETRIES, _MORE_CUTS, _MOST_CUTS = 4, 5, 8
_FALSIFIER_SHARE = 0.15
# Work stops this long before its deadline, so that what it has proved is still reported.
_SECONDS_TO_REPORT = 0.05


@frozen
class Pieces:
    """Boxes within [-1, 1] for each free state, each proved before its time in `reached`.

    A period takes `2**level` steps, and the controller is enclosed on `2**cuts` cells. `retries`
    counts the levels added since even a single run could not be proved, and is None once that has
    been given up.
    """

    center: Matrix
    radius: Matrix
    reached: Vector
    level: int
    depth: int = 0
    retries: int | None = 0
    cuts: int = 0

    @property
    def queue(self) -> tuple[int | None, ...]:
        return self.depth, self.level, self.retries, self.cuts

    @property
    def bound(self) -> float:
        return float(self.reached.min())

    def __len__(self) -> int:
        return len(self.center)

    def __getitem__(self, rows: Indices | slice) -> "Pieces":
        center, radius, reached = self.center[rows], self.radius[rows], self.reached[rows]
        return replace(self, center=center, radius=radius, reached=reached)

    def __add__(self, other: "Pieces") -> "Pieces":
        arrays = ("center", "radius", "reached")
        both = {name: np.concatenate([vars(self)[name], vars(other)[name]]) for name in arrays}
        return replace(self, **both)  # type: ignore[arg-type]

    def halved(self, states: Indices) -> "Pieces":
        """The lower halves along each piece's own state, and then the upper ones."""
        shift = self.radius * np.eye(self.radius.shape[1])[states] / 2
        lower = replace(self, center=self.center - shift, radius=self.radius - shift)
        return lower + replace(lower, center=self.center + shift)


class Findings(NamedTuple):
    """`settled` is the share of the initial set that was proved, and `tube` holds its runs.

    Pieces that were given up are proved only before the time `given_up`. `is_hopeless` says that
    a single run could be neither proved nor refuted, so that splitting will hardly lead to SAFE.
    """

    pieces: int = 0
    settled: float = 0.0
    tube: Matrix | None = None
    failure: FailingRun | None = None
    given_up: float = inf
    is_hopeless: bool = False


class LoopSearch:
    def __init__(self, system: System, slices: Slices | None, seed: int | None) -> None:
        """Without a seed, it looks for no counterexample."""
        self._system, self._slices, self._seed = system, slices, seed
        self._room = max(_MOST_COEFFICIENTS // system.coefficients, 1)
        most_cuts = _MOST_CUTS if len(system.disturbances.free) else 0
        self._most_cuts = min(self._room.bit_length() - 1, most_cuts)
        self._falsifier_credit = 0.0

    def roots(self) -> list[Pieces]:
        shape = 1, len(self._system.initial.free)
        with np.errstate(all="ignore"):
            level = max(self._system.first_level(), self._slices.level if self._slices else 0)
        return [Pieces(np.zeros(shape), np.ones(shape), np.zeros(1), level)]

    def advance(self, nodes: list[Pieces], budget: Budget) -> tuple[Findings, list[Pieces]]:
        pieces = nodes.pop()
        while (
            nodes
            and nodes[-1].queue == pieces.queue
            and len(nodes[-1]) + len(pieces) <= self._batch(pieces)
        ):
            pieces += nodes.pop()
        with np.errstate(all="ignore"):
            findings, rest = self._work(pieces, budget.deadline - _SECONDS_TO_REPORT)
        for each in filter(len, rest):
            count = max(-(-len(each) // self._batch(each)), 1 + (len(each) > 2 * _CHEAP_PIECES))
            nodes += [each[rows] for rows in np.array_split(np.arange(len(each)), count)]
        return findings, nodes

    def _batch(self, pieces: Pieces) -> int:
        return min(max(self._room >> pieces.cuts, 1), _MOST_PIECES)

    def _work(self, pieces: Pieces, deadline: float) -> tuple[Findings, list[Pieces]]:
        start, system = monotonic(), self._system
        # The first piece's center goes along: if it fails too, no split can help.
        probe = replace(pieces[:1], radius=0 * pieces.radius[:1])
        both = pieces + probe
        attempt = Attempt(system, both.center, both.radius, pieces.level, pieces.cuts, self._slices)
        is_finished = attempt.run(deadline)
        pieces = replace(pieces, reached=np.maximum(pieces.reached, attempt.reached[:-1]))
        if not is_finished:
            return Findings(), [pieces]
        self._falsifier_credit += _FALSIFIER_SHARE * (monotonic() - start)
        proved, failed = (np.flatnonzero(attempt.is_proved[:-1] == side) for side in (True, False))
        tube = attempt.tubes[proved].max(axis=0, initial=-inf) if self._slices else None
        findings = Findings(len(pieces), float(pieces.radius[proved].prod(axis=1).sum()), tube)
        if not len(failed):
            return findings, []

        is_stuck = pieces.retries is not None and not attempt.is_proved[[0, -1]].any()
        try:
            if is_stuck or not pieces.depth or self._falsifier_credit > 0:
                findings = findings._replace(failure=self._falsify(pieces[failed], deadline))
        except OutOfTimeError:
            return findings, [pieces[failed]]
        rest: Pieces | None
        if (
            pieces.retries is not None
            and pieces.cuts < self._most_cuts
            and (is_stuck or not pieces.cuts)
        ):
            rest = replace(pieces[failed], cuts=min(pieces.cuts + _MORE_CUTS, self._most_cuts))
        elif not is_stuck:
            rest = self._refined(pieces[failed], attempt, failed)
        elif (retries := pieces.retries or 0) < _MOST_RETRIES and pieces.level < system.last_level:
            rest = replace(pieces[failed], level=pieces.level + 1, retries=retries + 1)
        else:
            findings = findings._replace(is_hopeless=True)
            rest = replace(pieces[failed], level=pieces.level - retries, retries=None, cuts=0)
            rest = self._refined(rest, attempt, failed)
        if rest is None:
            return findings._replace(given_up=pieces[failed].bound, is_hopeless=True), []
        return findings, [rest]

    def _refined(self, pieces: Pieces, attempt: Attempt, rows: Indices) -> Pieces | None:
        """With shorter steps if most of the pieces ask for that, and otherwise split."""
        blame, retries = attempt.blame[rows], None if pieces.retries is None else 0
        pieces = replace(pieces, depth=pieces.depth + 1, retries=retries)
        # Shorter steps always double the cost, while splitting a few pieces is nearly free.
        gain = blame[:, :-1].max(axis=1, initial=0) * (1 + 2 * (len(pieces) < _CHEAP_PIECES))
        needs_steps = attempt.needs_steps[rows] | (blame[:, -1] > gain)
        if retries == 0 and pieces.level < self._system.last_level and needs_steps.mean() > 0.5:
            return replace(pieces, level=pieces.level + 1)
        # Where nothing is to blame, as on a linear loop, the widest state is split.
        scores = (blame[:, :-1] + 1e-6 * pieces.radius) * (pieces.radius > _SMALLEST_RADIUS)
        if not scores.any(axis=1).all():
            return None
        while True:
            states = scores.argmax(axis=1)
            pieces = pieces.halved(states)
            if len(pieces) > min(_CHEAP_PIECES, self._batch(pieces)) / 2:
                return pieces
            scores[np.arange(len(states)), states] /= 2
            scores = np.tile(scores, (2, 1))

    def _falsify(self, pieces: Pieces, deadline: float) -> FailingRun | None:
        if self._seed is None:
            return None
        start, box = monotonic(), self._system.initial
        axes = np.diag(box.radius)[box.free]
        ends = (box.center + (pieces.center + side * pieces.radius) @ axes for side in (-1, 1))
        lower, upper = (each.clip(box.lower, box.upper) for each in ends)
        seed = self._seed + 1000 * pieces.depth + pieces.level
        failure = falsify(self._system, lower, upper, pieces.level, seed, deadline)
        self._falsifier_credit -= monotonic() - start
        return failure
