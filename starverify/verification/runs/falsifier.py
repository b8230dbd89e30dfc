"""Look for an input on which the file fails in its runtime, where only rounding can make it fail.

Rounding has no gradient, so this is a random search on the runtime's own outputs: the given points,
corners and samples first, and then steps of all lengths from the best point so far.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Vector
from starverify.frozen import frozen
from starverify.methods.problem import Findings
from starverify.options import Options
from starverify.parallel.work import Budget
from starverify.sets.convex import Box
from starverify.verification.counterexample.replay import Replay

_ROUNDS, _POINTS_A_ROUND, _MOST_SECONDS = 64, 48, 2.0
# Steps are as short as this share of the region, which is a few float32 numbers.
_SHORTEST_STEP = 2.0**-22


class _Progress(NamedTuple):
    """The one node of the search."""

    rounds: int = 0
    seconds: float = 0.0
    margin: float = np.inf
    best: Vector | None = None


@frozen
class RunFalsifier:
    """It proves nothing, so it ends undecided, with its best point as a candidate.

    Without `options.falsify` it tries only `starts` and two corners.
    """

    replay: Replay
    box: Box
    starts: tuple[Vector, ...]
    options: Options

    def roots(self) -> list[_Progress]:
        return [_Progress()]

    def advance(self, nodes: list[_Progress], budget: Budget) -> tuple[Findings, list[_Progress]]:
        [(rounds, seconds, least, best)], start = nodes, monotonic()
        random = np.random.default_rng([self.options.seed, rounds])
        candidates: list[Vector] = []
        for point in islice(self._points(rounds, best, random), _POINTS_A_ROUND):
            if (margin := self.replay.margin_in_runs(point)) <= least:
                least, best = margin, point
                candidates = [point] * (margin <= 0)
            if margin < 0 or monotonic() > min(budget.deadline, start + _MOST_SECONDS - seconds):
                break
        spent = monotonic() - start
        if self.options.falsify and rounds + 1 < _ROUNDS and seconds + spent < _MOST_SECONDS:
            rest = [_Progress(rounds + 1, seconds + spent, least, best)]
            return Findings(seconds=spent, candidates=tuple(candidates)), rest
        closest = () if best is None else (best,)
        return Findings(seconds=spent, undecided=True, candidates=closest), []

    def _points(
        self, rounds: int, best: Vector | None, random: np.random.Generator
    ) -> Iterator[Vector]:
        lower, upper = self.box.lower, self.box.upper
        if not rounds:
            yield from (*self.starts, lower, upper)
        while self.options.falsify:
            # Stretching puts some coordinates on the faces, where extremes tend to lie.
            center, step = self.box.center, random.choice([1, 2, 1e9])
            if best is not None and rounds % 4:
                center, step = best, _SHORTEST_STEP ** random.random()
            moves = step * self._radius * random.uniform(-1, 1, len(lower))
            yield np.clip(center + moves, lower, upper)

    @cached_property
    def _radius(self) -> Vector:
        return self.box.radius
