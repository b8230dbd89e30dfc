"""Branch and bound on the initial set, with a step size for each node."""

from dataclasses import replace
from math import inf
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix
from starverify.errors import OutOfTimeError
from starverify.parallel.work import Budget
from starverify.verification.loop.attempt import Attempt
from starverify.verification.loop.falsifier import FailingRun, failure_of, worst_run
from starverify.verification.loop.pieces import Pieces
from starverify.verification.loop.system import System
from starverify.verification.loop.tube import Slices

_MOST_PIECES, _MOST_COEFFICIENTS = 64, 2**21
# Up to about this many pieces, a batch costs little more than one piece.
_CHEAP_PIECES = 8
# Halving a piece is exact far beyond this radius.
_SMALLEST_RADIUS = 2.0**-30
_MOST_RETRIES, _MORE_CUTS, _MOST_CUTS = 4, 5, 8
_FALSIFIER_SHARE = 0.15
# The worst run that is known gets a node of its own once in this many depths.
_SUSPECT_DEPTHS = 4
# Work stops this long before its deadline, so that what it has proved is still reported.
_SECONDS_TO_REPORT = 0.05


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
        self._falsifier_credit, self._next_suspect = 0.0, 2 * _SUSPECT_DEPTHS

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
        suspects: list[Pieces] = []
        is_due = is_stuck or not pieces.depth or self._falsifier_credit > 0
        if self._seed is not None and (is_due or pieces.depth >= self._next_suspect):
            try:
                failure, suspects = self._falsify(pieces[failed], self._seed, deadline)
            except OutOfTimeError:
                return findings, [pieces[failed]]
            findings = findings._replace(failure=failure)
        rest = self._retried(pieces[failed], is_stuck)
        if rest is None and is_stuck:
            findings, level = (
                findings._replace(is_hopeless=True),
                pieces.level - (pieces.retries or 0),
            )
            pieces = replace(pieces, level=level, retries=None, cuts=0)
        if (rest := rest or self._refined(pieces[failed], attempt, failed)) is None:
            return findings._replace(given_up=pieces[failed].bound, is_hopeless=True), []
        return findings, [rest, *suspects]

    def _retried(self, pieces: Pieces, is_stuck: bool) -> Pieces | None:
        """The same pieces with more cells or shorter steps, if that comes before a split."""
        if pieces.retries is None:
            return None
        if pieces.cuts < self._most_cuts and (is_stuck or not pieces.cuts):
            return replace(pieces, cuts=min(pieces.cuts + _MORE_CUTS, self._most_cuts))
        if is_stuck and pieces.retries < _MOST_RETRIES and pieces.level < self._system.last_level:
            return replace(pieces, level=pieces.level + 1, retries=pieces.retries + 1)
        return None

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

    def _falsify(
        self, pieces: Pieces, seed: int, deadline: float
    ) -> tuple[FailingRun | None, list[Pieces]]:
        """A failing run, and now and then a node for the worst run's initial state alone.

        If a requirement is only touched, that node is given up long before the splits would end.
        """
        start, system, box = monotonic(), self._system, self._system.initial
        axes = np.diag(box.radius)[box.free]
        ends = (box.center + (pieces.center + side * pieces.radius) @ axes for side in (-1, 1))
        lower, upper = (each.clip(box.lower, box.upper) for each in ends)
        seed += 1000 * pieces.depth + pieces.level
        run = worst_run(system, lower, upper, pieces.level, seed, deadline)
        failure = failure_of(system, run, pieces.level, deadline)
        self._falsifier_credit -= monotonic() - start
        if pieces.depth < self._next_suspect:
            return failure, []
        self._next_suspect = pieces.depth + _SUSPECT_DEPTHS
        center = ((run.initial - box.center) / box.radius)[:, box.free]
        reached = np.array([pieces.bound])
        return failure, [
            replace(pieces, center=center, radius=0 * center, reached=reached, depth=1)
        ]
