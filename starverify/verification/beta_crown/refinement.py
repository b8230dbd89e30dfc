"""Bound neurons by a small branch and bound for each, over the unstable neurons before it.

In a deep dense network the looseness of each layer's bounds multiplies that of the next. Others
solve a MILP for each neuron of the early layers. Here each search simply stops at its budget.
"""

from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.batched import LANES, Singles
from starverify.verification.beta_crown.branching import best_halves
from starverify.verification.beta_crown.subdomains import SCALE, Batch, Relaxation, Subdomain
from starverify.verification.beta_crown.tree import Tree

_STEPS, _FIRST_STEPS, _ALPHA_RATE, _BETA_RATE = 6, 12, 0.2, 0.25
_FEWEST_SPLITS, _GROWTH = 24, 4
# A round is due if the margin's gap is this share of what its costliest neurons cost, since its
# tree would then be too deep. Less will do for a first round with few neurons times multiply-adds.
_COSTLIEST, _HOPELESS_GAP, _HARD_GAP, _CHEAP_ROUND = 64, 0.75, 0.45, 1.5e9
# A round that leaves more than this share of the gap is the last.
_LEAST_PROGRESS = 0.85
_PROBING_SHARE = 0.04


class Leaf(NamedTuple):
    """`halves` is None if there is nothing left to split. `number` breaks ties in a heap."""

    bound: float
    number: int
    splits: Matrix
    alphas: Singles
    halves: Matrix | None


def next_splits(relaxation: Relaxation, hardest: Subdomain, splits: int, former_gap: float) -> int:
    """The splits for each bound in another round, or 0 if the margin's own tree is the better bet.

    The last round had `splits`, and began with `former_gap`.
    """
    gap, neurons = -hardest.bound, len(relaxation.rows)
    batch = Batch.of(relaxation, [hardest])
    gap = min(gap, -batch.bound(2 * _FIRST_STEPS, 2 * _ALPHA_RATE, 2 * _BETA_RATE)[0])
    is_cheap = not splits and neurons * relaxation.crown.plan.products() < _CHEAP_ROUND
    limit = (_HARD_GAP if is_cheap else _HOPELESS_GAP) * batch.rank(_COSTLIEST)[1].sum()
    splits = _GROWTH * splits or _FEWEST_SPLITS
    if not 0 < limit < gap < _LEAST_PROGRESS * former_gap:
        return 0
    # That is only a guess, so the tree gets a try, for a small share of the round's batches.
    tree, stack = Tree(relaxation), [hardest]
    while stack and relaxation.batches < _PROBING_SHARE * neurons * splits * 4 / LANES:
        stack[-LANES:], _ = tree.expand(stack[-LANES:])
    return splits if stack else 0


def refined_leaves(
    relaxation: Relaxation, rows: Indices, signs: Vector, splits: int
) -> list[list[Leaf]]:
    """Lower bounds on up to a batch of `signs * z`, after this many splits each on average.

    Each objective's leaves cover the region. The first has the least bound, and is split next.
    """
    goals = relaxation.crown.goals(rows)
    heaps: list[list[Leaf]] = [[] for _ in rows]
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
            leaf = Leaf(bound, next(numbers), batch.splits_of(lane), own_alphas, two)
            heappush(heaps[objectives[lane]], leaf)

        lanes, steps, idle = [], _STEPS, 0
        while len(lanes) < LANES and idle < len(rows) and splits_left:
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
    return heaps
