"""Bound neurons by a small branch and bound for each, over the unstable neurons before it.

In a deep dense network the looseness of each layer's bounds multiplies that of the next. Others
solve a MILP for each neuron of the early layers. Here each search simply stops at its budget.
"""

from heapq import heappop, heappush
from itertools import count
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.batched import LANES, Singles
from starverify.verification.beta_crown.branching import best_halves
from starverify.verification.beta_crown.subdomains import SCALE, Batch, Relaxation

_STEPS, _FIRST_STEPS, _ALPHA_RATE, _BETA_RATE = 6, 12, 0.2, 0.25


class _Leaf(NamedTuple):
    """`halves` is None if there is nothing left to split. `number` breaks ties in a heap."""

    bound: float
    number: int
    splits: Matrix
    alphas: Singles
    halves: Matrix | None


def refined_bounds(
    relaxation: Relaxation, rows: Indices, signs: Vector, splits: int, deadline: float
) -> Vector:
    """Lower bounds on up to a batch of `signs * z`, after this many splits each on average.

    Each objective's leaves cover the region, and the one with the least bound is split next.
    """
    goals = relaxation.crown.goals(rows)
    heaps: list[list[_Leaf]] = [[] for _ in rows]
    whole = np.zeros((0, SCALE + 1)), relaxation.first_alphas(), -np.inf
    lanes = [(objective, *whole) for objective in range(len(rows))]
    numbers, steps, turn, splits_left = count(), _FIRST_STEPS, 0, splits * len(rows)
    while lanes:
        objectives, own_splits, alphas, known = map(list, zip(*lanes, strict=True))
        batch = Batch(relaxation, rows[objectives], signs[objectives], own_splits, alphas)
        bounds = np.maximum(batch.bound(steps, _ALPHA_RATE, _BETA_RATE, goals[objectives]), known)
        neurons, scores = batch.rank(1)
        leaves = zip(
            bounds.tolist(), batch.alphas(), best_halves(batch, neurons, scores), strict=True
        )
        for lane, (bound, own_alphas, halves) in enumerate(leaves):
            two = halves if scores[lane, 0] > 0 else None
            leaf = _Leaf(bound, next(numbers), batch.splits_of(lane), own_alphas, two)
            heappush(heaps[objectives[lane]], leaf)

        lanes, steps, idle = [], _STEPS, 0
        while len(lanes) < LANES and idle < len(rows) and splits_left and monotonic() < deadline:
            turn = (turn + 1) % len(rows)
            heap = heaps[turn]
            if not heap or heap[0].bound > goals[turn] or heap[0].halves is None:
                idle += 1
                continue
            bound, _, parent, own_alphas, two = heappop(heap)
            assert two is not None
            lanes += [
                (turn, np.concatenate([parent, half]), own_alphas, bound) for half in two[:, None]
            ]
            idle, splits_left = 0, splits_left - 1
    return np.array([heap[0].bound for heap in heaps])
