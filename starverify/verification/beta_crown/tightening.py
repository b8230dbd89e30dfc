"""Narrow a subdomain's costliest neurons, given its splits and that its margins are at most zero.

Where the bound is near zero, few inputs can be unsafe, and on them the neurons near the output vary
far less than on the whole region. See Kotha et al., "Provably Bounding Neural Network Preimages".
"""

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Indices, Vector
from starverify.kernel.batched import LANES, Singles
from starverify.verification.beta_crown.subdomains import (
    BETA,
    LOWER,
    NEURON,
    SCALE,
    UPPER,
    Batch,
    Relaxation,
    Subdomain,
)

_STEPS, _ALPHA_RATE, _BETA_RATE = 12, 0.3, 0.35
# The margin's first multiplier, for a neuron whose range is as wide as the margin's.
_FIRST_MULTIPLIER = 2.0
# A range that shrinks by less than this share is not worth a split of its own.
LEAST_GAIN = 0.02
# The record of each stage fades at this rate toward a gain that is worth another try.
_FADING, _HOPED_GAIN = 0.02, 0.2
# The depth of a subtree is only a guess, so tightening also has a budget.
_FREE_BATCHES, _SHARE_OF_BATCHES, _ADJUSTMENT = 50, 0.55, 0.003


class Tightener:
    """It learns in which stages tightening pays, and prefers their neurons."""

    def __init__(self, relaxation: Relaxation) -> None:
        self._relaxation, self._batches, self._least_hardness = relaxation, 0, 0.0
        ends = [stage.span.stop for stage in relaxation.crown.stages]
        self._stage_of = np.searchsorted(ends, relaxation.rows, side="right")
        self._tries, self._gains = np.ones(len(ends)), np.full(len(ends), 0.5)

    @property
    def weights(self) -> Singles:
        """For each neuron, the share of its range that tightening is expected to remove."""
        return np.asarray((self._gains / self._tries)[self._stage_of], np.float32)

    def is_worthwhile(self, hardness: Vector) -> NDArray[np.bool_]:
        """For each lane of a batch. Only the hardest subdomains share the budget."""
        is_spent = self._batches > _FREE_BATCHES + _SHARE_OF_BATCHES * self._relaxation.batches
        step = _ADJUSTMENT if is_spent else -_ADJUSTMENT
        self._least_hardness = max(self._least_hardness + step, 0)
        return hardness >= self._least_hardness

    def tighten(self, subdomain: Subdomain, neurons: Indices, scales: Vector) -> Subdomain | None:
        """None if it is proved to be empty. `scales` are for the neurons' betas."""
        for start in range(0, len(neurons), LANES // 2):
            some = slice(start, start + LANES // 2)
            subdomain = self._tighten(subdomain, neurons[some], scales[some])
            if (subdomain.splits[:, LOWER] > subdomain.splits[:, UPPER]).any():
                return None
        return subdomain

    def _tighten(self, subdomain: Subdomain, neurons: Indices, scales: Vector) -> Subdomain:
        relaxation, splits = self._relaxation, subdomain.splits
        twice, signs = neurons.repeat(2), np.tile([1.0, -1.0], len(neurons))
        rows, widths = relaxation.rows[twice], relaxation.ranges.upper - relaxation.ranges.lower
        # Each lane adds a multiple of the margin to its objective, with the margin's own betas.
        limited = splits[:, NEURON].astype(np.intp)
        is_objective = relaxation.rows[limited] == subdomain.objective
        factors = _FIRST_MULTIPLIER * widths[twice, None] / widths[limited[is_objective][0]]
        own = np.repeat(splits[None], len(twice), axis=0)
        own[..., BETA] = factors * (splits[:, BETA] + is_objective)
        own[..., SCALE] = factors * (splits[:, SCALE] + is_objective)
        batch = Batch(
            relaxation,
            rows,
            signs,
            list(own),
            [subdomain.alphas] * len(twice),
            [subdomain.cuts] * len(twice),
        )
        low, high = (ends[::2, 0] for ends in batch.ranges(twice[:, None]))
        found = self._bound(batch, subdomain, low, high)
        lower, upper = np.maximum(low, found[::2]), np.minimum(high, -found[1::2])
        gains = np.fmin(1 - (upper - lower) / (high - low), 1)
        self._record(neurons, gains)
        self._batches += 1
        new = np.stack([neurons, lower, upper, 0 * scales, scales], axis=1)[gains > LEAST_GAIN]
        kept = splits[~np.isin(splits[:, NEURON], new[:, NEURON])]
        return subdomain._replace(splits=np.concatenate([kept, new]))

    def _bound(self, batch: Batch, subdomain: Subdomain, low: Vector, high: Vector) -> Vector:
        """Lower bounds on each neuron's z and -z, whose range so far is from `low` to `high`."""
        goals = self._relaxation.crown.goals(batch.objectives)
        return batch.bound(_STEPS, _ALPHA_RATE, _BETA_RATE, goals)

    def _record(self, neurons: Indices, gains: Vector) -> None:
        self._tries += _FADING * (0.5 - self._tries)
        self._gains += _FADING * (0.5 * _HOPED_GAIN - self._gains)
        np.add.at(self._tries, self._stage_of[neurons], 1)
        np.add.at(self._gains, self._stage_of[neurons], gains)
