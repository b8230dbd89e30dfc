"""Expand a batch of subdomains: bound them, and cut, tighten or split those that are left."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Matrix, Vector
from starverify.kernel.batched import LANES, Singles
from starverify.verification.beta_crown.branching import best_halves, levels_left
from starverify.verification.beta_crown.grouping import cuts_for
from starverify.verification.beta_crown.subdomains import Batch, Relaxation, Subdomain
from starverify.verification.beta_crown.tightening import Tightener

# A subdomain starts from its parent's multipliers, so a few steps do. Near the root it gets more.
_STEPS, _FIRST_STEPS, _ALPHA_RATE, _BETA_RATE = 4, 20, 0.2, 0.25
# A split is of no use if all the relaxations together cost less than this share of the gap.
_NEGLIGIBLE = 0.1
# Care pays only above a large subtree. These are the guessed depths from which a split is chosen by
# trials, from which ranges are tightened, and from which cuts are made.
_TRIAL_DEPTH, _TIGHTENING_DEPTH, _CUTTING_DEPTH = 8, 12, 20
_TRIED_NEURONS, _TIGHTENED_NEURONS = 4, 32
# Tightening must promise a share of the best neuron's score. It is done again after so many splits,
# or at once if it has gained enough.
_SPLITS_BETWEEN, _WORTH_TRYING, _WORTH_REPEATING = 3, 0.2, 0.5
# Cuts are made anew only after so many splits, and so many batches since the last were made.
_SPLITS_BETWEEN_CUTS, _BATCHES_BETWEEN_CUTS = 6, 100


class Tree:
    # A subdomain with nothing left to split is retried this often. Each retry has four times the
    # steps, and half the rate, since large steps on the betas jump over a narrow optimum.
    _MOST_RETRIES = 3

    def __init__(self, relaxation: Relaxation, tightener: Tightener | None = None) -> None:
        self.relaxation, self._tightener = relaxation, tightener or Tightener(relaxation)
        self._last_cuts = 0

    def expand(self, subdomains: Sequence[Subdomain]) -> tuple[list[Subdomain], list[Vector]]:
        """The subdomains that replace these, and the worst input of each that is given up."""
        batch = Batch.of(self.relaxation, subdomains)
        bounds = self._bound(batch, subdomains)
        if not len(left := np.flatnonzero(bounds <= 0)):
            return [], []
        neurons, scores = batch.rank(_CUTTING_DEPTH)
        levels, alphas = levels_left(scores, bounds), batch.alphas()
        # The rest of a gap is noise, or a true violation, or a beta that is still too small.
        can_split = scores[:, 0] * len(self.relaxation.rows) > _NEGLIGIBLE * -bounds
        levels *= can_split
        to_cut = self._to_cut(batch, subdomains, levels >= _CUTTING_DEPTH)
        to_tighten = (levels >= _TIGHTENING_DEPTH) & _may_tighten(subdomains, bounds, scores[:, 0])
        to_tighten &= self._tightener.is_worthwhile(-bounds / scores.sum(axis=1))
        if to_tighten.any():
            costly, costs = batch.rank(_TIGHTENED_NEURONS, self._tightener.weights)
            to_tighten &= costs.sum(axis=1) > _WORTH_TRYING * scores[:, 0]
            scales = np.abs(batch.coefficients(costly))
        tried = _TRIED_NEURONS if (levels * ~to_tighten).max() >= _TRIAL_DEPTH else 1
        halves = best_halves(batch, neurons[:, :tried], scores[:, :tried])

        # From here on the batch's lanes are overwritten.
        children, given_up = [], []
        for lane in left.tolist():
            old = subdomains[lane]
            bound, splits = max(old.bound, float(bounds[lane])), batch.splits_of(lane)
            same = old._replace(splits=splits, alphas=alphas[lane], bound=bound, retries=0)
            if lane in to_cut:
                cuts = cuts_for(self.relaxation, to_cut[lane])
                children.append(same._replace(cuts=cuts, cuts_share=old.share))
            elif to_tighten[lane]:
                real = costs[lane] > 0
                tight = self._tightener.tighten(same, costly[lane, real], scales[lane, real])
                children += [tight._replace(wait=_SPLITS_BETWEEN)] if tight else []
            elif can_split[lane]:
                children += self._children(same, halves[lane])
            elif old.retries < self._MOST_RETRIES:
                children.append(same._replace(retries=old.retries + 1))
            else:
                inputs = self.relaxation.crown.stages[0].rows
                given_up.append(self.worst_inputs()[inputs, lane].astype(np.float64))
        return children, given_up

    def worst_inputs(self) -> Singles:
        """For each lane of the last pass back, a column with its corner of the box."""
        crown, span = self.relaxation.crown, self.relaxation.crown.stages[0].span
        lower, upper = (ends[:, None] for ends in self.relaxation.bounds.of(span))
        return np.where(crown.optimiser.values[span] > 0, lower, upper).astype(np.float32)

    def _bound(self, batch: Batch, subdomains: Sequence[Subdomain]) -> Vector:
        is_near_root = any(each.share * LANES >= 1 for each in subdomains)
        steps = _FIRST_STEPS if is_near_root else _STEPS
        retries = max(each.retries for each in subdomains)
        return batch.bound(steps * 4**retries, _ALPHA_RATE, _BETA_RATE / 2**retries)

    def _children(self, parent: Subdomain, halves: Matrix) -> list[Subdomain]:
        child = parent._replace(share=parent.share / 2, wait=parent.wait - 1)
        return [child._replace(splits=np.vstack([parent.splits, half])) for half in halves]

    def _to_cut(
        self, batch: Batch, subdomains: Sequence[Subdomain], is_deep: NDArray[np.bool_]
    ) -> dict[int, Vector]:
        """The lanes that get new cuts, with the coefficients that those are to suit."""
        chosen = {}
        for lane in np.flatnonzero(is_deep).tolist():
            share, last_share = subdomains[lane].share, subdomains[lane].cuts_share
            is_stale = last_share is None or 0 < share * 2**_SPLITS_BETWEEN_CUTS <= last_share
            is_time = self.relaxation.batches >= self._last_cuts + _BATCHES_BETWEEN_CUTS
            # Near the root, the first cuts need not wait.
            if is_stale and (is_time or (last_share is None and share * LANES >= 1)):
                chosen[lane] = batch.unsplit_coefficients(lane)
                self._last_cuts = self.relaxation.batches
        return chosen


def _may_tighten(
    subdomains: Sequence[Subdomain], bounds: Vector, scores: Singles
) -> NDArray[np.bool_]:
    waits = np.array([each.wait for each in subdomains])
    gains = bounds - [each.bound for each in subdomains]
    has_paid = (waits == _SPLITS_BETWEEN) & (gains > _WORTH_REPEATING * scores)
    return np.asarray((waits <= 0) | has_paid)
