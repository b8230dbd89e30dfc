"""Sample counterexamples from a counter-input set, which need not fit in memory.

Polytopes are kept by priority sampling (Duffield, Lund and Thorup, "Priority Sampling for
Estimation of Arbitrary Subset Sums"). A polytope's random number is its own checksum, so the
samples do not depend on the order in which the workers answer.
"""

from collections.abc import Sequence
from heapq import nlargest
from time import monotonic
from typing import NamedTuple
from zlib import crc32

import numpy as np

from starverify.analysis.reach.reach_analysis import RegionProblem
from starverify.analysis.reach.volumes import box_weights
from starverify.arithmetic import Matrix, Vector
from starverify.graph.network import Network
from starverify.options import Arithmetic
from starverify.sets.convex import Polytope
from starverify.sets.stars import Polytopes
from starverify.verification.counterexample.replay import Replay
from starverify.verification.result import Counterexample

# A flat polytope is sampled only if all are flat.
_LEAST_WEIGHT = 1e-100
# Rounding to the network's input type can spoil a point, so those that are missing are drawn again.
_ROUNDS = 4
_STEPS = 200


class WeightedPolytope(NamedTuple):
    priority: float
    weight: float
    polytope: Polytope
    region: int = 0


def best_of_batch(polytopes: Polytopes, weights: Vector, count: int) -> list[WeightedPolytope]:
    """The polytopes of one batch that may be among those kept for `count` samples."""
    if not count:
        return []
    weights = np.maximum(weights, _LEAST_WEIGHT)
    checksums = [crc32(polytopes.rows_of(k).tobytes()) + 1 for k in range(len(polytopes))]
    priorities = weights * 2**32 / checksums
    best = np.argsort(-priorities)[: count + 1]
    # Copies, so that the rest of the batch can be freed.
    return [
        WeightedPolytope(priorities[k], weights[k], polytopes.take(np.array([k]))[0]) for k in best
    ]


class Reservoir:
    def __init__(self, regions: Sequence[RegionProblem], count: int) -> None:
        self._regions, self._count = regions, count
        self._scales = np.maximum(box_weights(regions), _LEAST_WEIGHT) if regions else np.empty(0)
        self._picks: list[WeightedPolytope] = []

    def add(self, region: int, picks: list[WeightedPolytope]) -> None:
        scale = self._scales[region]
        more = [
            WeightedPolytope(scale * each.priority, scale * each.weight, each.polytope, region)
            for each in picks
        ]
        self._picks = nlargest(self._count + 1, self._picks + more, key=lambda pick: pick.priority)

    def draw(
        self, network: Network, arithmetic: Arithmetic, seconds: float
    ) -> list[Counterexample]:
        """Distinct counterexamples, each replayed like that of a verdict."""
        if not self._picks:
            return []
        deadline, rng = monotonic() + seconds, np.random.default_rng(0)
        picks, beyond = self._picks[: self._count], self._picks[self._count :]
        weights = np.maximum([pick.weight for pick in picks], beyond[0].priority if beyond else 0)
        replays = [Replay(network, each.case, each.problem, arithmetic) for each in self._regions]
        found: dict[Counterexample, None] = {}
        for _ in range(_ROUNDS):
            counts = rng.multinomial(self._count - len(found), weights / weights.sum())
            for index in np.flatnonzero(counts):
                pick = picks[index]
                for point in _hit_and_run(pick.polytope, counts[index], rng):
                    inputs = self._regions[pick.region].reachable.inputs
                    try:
                        if violation := replays[pick.region].confirm(inputs.at(point), deadline):
                            found[violation.counterexample] = None
                    except TimeoutError:
                        return list(found)
        return list(found)


def _hit_and_run(polytope: Polytope, count: int, rng: np.random.Generator) -> Matrix:
    """Points of the polytope, by coordinate hit-and-run."""
    points = np.tile(polytope.inner_point(), (count, 1))
    room = polytope.bound - points @ polytope.matrix.T
    box, variables = polytope.box, polytope.variables
    for step in range(max(_STEPS, 2 * variables) if variables else 0):
        j = step % variables
        column = polytope.matrix[:, j]
        with np.errstate(all="ignore"):
            reach = np.maximum(room, 0) / column
        least = reach.max(axis=1, where=column < 0, initial=-np.inf)
        most = reach.min(axis=1, where=column > 0, initial=np.inf)
        least = np.maximum(least, box.lower[j] - points[:, j])
        most = np.minimum(most, box.upper[j] - points[:, j])
        moves = least + (most - least) * rng.random(count)
        points[:, j] += moves
        room -= np.outer(moves, column)
    return points
