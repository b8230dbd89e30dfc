"""Multi-neuron cuts: ReLUs that share their inputs cannot all be as far off as each can alone.

A ReLU's relaxation lets `relu(z) - slope * z` be as large as at the ends of its range. For a group,
a weighted sum of those terms is the largest of a few linear objectives, one for each pattern of
active neurons. Their bounds give one inequality, in the spirit of Singh et al., "Beyond the Single
Neuron Convex Barrier for Neural Network Certification".
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.bounds.crown import Crown, NeuronBounds
from starverify.kernel.batched import LANES, Singles

_STEPS, _ALPHA_RATE = 2, 0.4


class Cuts(NamedTuple):
    """For each group, `sum(weights * (relu(z) - slopes * z)) <= limit`, even after rounding.

    No neuron is in two groups. Without the cut, each term could reach its `cost`.
    """

    neurons: Indices
    weights: Matrix
    slopes: Matrix
    costs: Matrix
    limits: Vector

    def multipliers(self, coefficients: Singles) -> Matrix:
        """The best for each group and lane, given each neuron's coefficient in each lane."""
        ratios = np.fmax(-coefficients[self.neurons], 0) / self.weights[..., None]
        cancelled = np.minimum(ratios[:, :, None], ratios[:, None])
        gains = (
            np.einsum("gcnl,gn->gcl", cancelled, self.costs) - ratios * self.limits[:, None, None]
        )
        best = np.take_along_axis(ratios, gains.argmax(axis=1)[:, None], axis=1)[:, 0]
        return np.where(gains.max(axis=1) > 0, best, 0)


def cut_terms(cuts: Sequence[Cuts | None], coefficients: Singles) -> tuple[Matrix, Vector]:
    """Each lane's cuts times their multipliers: the terms for the certificate, and their limit."""
    terms, limits = np.zeros((2, len(coefficients), LANES)), np.zeros(len(cuts))
    for own in {id(each): each for each in cuts if each}.values():
        lanes = np.flatnonzero([each is own for each in cuts])
        multipliers = own.multipliers(coefficients[:, lanes])
        weights, places = own.weights[..., None] * multipliers[:, None], own.neurons[..., None]
        terms[0, places, lanes], terms[1, places, lanes] = weights, weights * own.slopes[..., None]
        limits[lanes] = own.limits @ multipliers
    return terms, limits


def limit_of(crown: Crown, bounds: NeuronBounds, rows: Indices, weights: Vector) -> float:
    """The limit of one group's cut, with the chords' slopes. The weights must be positive."""
    patterns = np.array(list(product((0, 1), repeat=len(rows))))
    factors, largest = weights * (crown.lines["slope"][rows] - patterns), 0.0
    crown.focus(rows)
    for batch in np.split(factors, range(LANES, len(factors), LANES)):
        crown.optimiser.prepare()
        crown.start(np.tile(rows, (len(batch), 1)), batch)
        crown.optimiser.optimise(_STEPS, _ALPHA_RATE, 0, np.full(len(batch), np.inf, np.float32))
        largest = max(largest, -float(crown.certify().lower.min()))
    # This pays for the factors above, and for every product of a multiplier with this cut.
    size = 4 * (weights * bounds.of(rows).magnitude).sum() + largest
    return float(largest + rounding_error(size, crown.terms))
