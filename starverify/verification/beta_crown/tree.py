"""Expand a batch of subdomains: bound them, and tighten or split those that are left."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Vector
from starverify.kernel.batched import LANES, Singles
from starverify.verification.beta_crown.branching import best_halves, levels_left
from starverify.verification.beta_crown.subdomains import Batch, Relaxation, Subdomain
from starverify.verification.beta_crown.tightening import Tightener

# A subdomain starts from its parent's multipliers, so a few steps do. Near the root it gets more.
_STEPS, _FIRST_STEPS, _ALPHA_RATE, _BETA_RATE = 4, 20, 0.2, 0.25
# One with nothing left to split gets four times the steps, so many times over.
_MOST_RETRIES = 3
# Care pays only above a large subtree. These are the guessed depths from which a split is chosen by
# trials, and from which ranges are tightened.
_TRIAL_DEPTH, _TIGHTENING_DEPTH = 8, 12
_TRIED_NEURONS, _TIGHTENED_NEURONS = 4, 32
# Tightening must promise a share of the best neuron's score. It is done again after so many splits,
# or at once if it has gained a larger share.
_SPLITS_BETWEEN, _WORTH_TRYING, _WORTH_REPEATING = 3, 0.2, 0.5


class Tree:
    def __init__(self, relaxation: Relaxation) -> None:
        self.relaxation, self._tightener = relaxation, Tightener(relaxation)

    def expand(self, subdomains: Sequence[Subdomain]) -> tuple[list[Subdomain], list[Vector]]:
        """The subdomains that replace these, and the worst input of each that is given up."""
        batch = Batch.of(self.relaxation, subdomains)
        bounds = batch.bound(_steps_for(subdomains), _ALPHA_RATE, _BETA_RATE)
        if not len(left := np.flatnonzero(bounds <= 0)):
            return [], []
        neurons, scores = batch.rank(_TIGHTENING_DEPTH)
        levels, alphas = levels_left(scores, bounds), batch.alphas()
        is_due = (levels >= _TIGHTENING_DEPTH) & _may_tighten(subdomains, bounds, scores[:, 0])
        if is_due.any():
            costly, costs = batch.rank(_TIGHTENED_NEURONS, self._tightener.weights)
            is_due &= costs.sum(axis=1) > _WORTH_TRYING * scores[:, 0]
            scales = np.abs(batch.coefficients(costly))
        tried = _TRIED_NEURONS if (levels * ~is_due).max() >= _TRIAL_DEPTH else 1
        halves = best_halves(batch, neurons[:, :tried], scores[:, :tried])

        children, given_up = [], []
        for lane in left.tolist():
            root, objective, _, _, share, bound, wait, retries = subdomains[lane]
            splits, bound = batch.splits_of(lane), max(bound, float(bounds[lane]))
            if is_due[lane] and scores[lane, 0] > 0:
                same = Subdomain(
                    root, objective, splits, alphas[lane], share, bound, _SPLITS_BETWEEN
                )
                real = costs[lane] > 0
                tight = self._tightener.tighten(same, costly[lane, real], scales[lane, real])
                children += [tight] if tight else []
            elif scores[lane, 0] > 0:
                for half in halves[lane, :, None]:
                    more = np.concatenate([splits, half])
                    children.append(
                        Subdomain(root, objective, more, alphas[lane], share / 2, bound, wait - 1)
                    )
            elif retries < _MOST_RETRIES:
                children.append(
                    Subdomain(root, objective, splits, alphas[lane], share, bound, 1, retries + 1)
                )
            else:
                inputs = self.relaxation.crown.stages[0].rows
                given_up.append(self.worst_inputs()[inputs, lane].astype(np.float64))
        return children, given_up

    def worst_inputs(self) -> Singles:
        """For each lane of the last pass back, a column with its corner of the box."""
        crown, span = self.relaxation.crown, self.relaxation.crown.stages[0].span
        lower, upper = (ends[:, None] for ends in self.relaxation.bounds.of(span))
        return np.where(crown.optimiser.values[span] > 0, lower, upper).astype(np.float32)


def _steps_for(subdomains: Sequence[Subdomain]) -> int:
    is_near_root = any(each.share * LANES >= 1 for each in subdomains)
    steps: int = _FIRST_STEPS if is_near_root else _STEPS
    return steps << 2 * max(each.retries for each in subdomains)


def _may_tighten(
    subdomains: Sequence[Subdomain], bounds: Vector, scores: Singles
) -> NDArray[np.bool_]:
    waits = np.array([each.wait for each in subdomains])
    gains = bounds - [each.bound for each in subdomains]
    has_paid = (waits == _SPLITS_BETWEEN) & (gains > _WORTH_REPEATING * scores)
    return np.asarray((waits <= 0) | has_paid)
