"""Choose the groups of neurons that get a cut in one subdomain."""

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.bounds.crown import Crown
from starverify.bounds.cuts import Cuts, limit_of
from starverify.kernel.batched import LANES, Kind
from starverify.verification.beta_crown.subdomains import Relaxation

# The costliest neurons will be split anyway, which does more than a cut.
_LEFT_OUT = 16
# The cheapest are not worth a cut.
_MOST_NEURONS, _SHARE_OF_COST = 840, 0.85
# A group takes a bound for each pattern of its neurons, and larger ones gain little more.
_GROUP = 6
# A cut must remove this share of its neurons' cost.
_LEAST_GAIN = 0.02


def cuts_for(relaxation: Relaxation, coefficients: Vector) -> Cuts | None:
    """For the ReLUs whose coefficient is negative, since only their relaxation costs the bound."""
    crown, lines = relaxation.crown, relaxation.crown.lines[relaxation.rows]
    costs = -coefficients * (lines["center"] + lines["radius"])
    chosen = np.flatnonzero(
        (crown.kinds[relaxation.rows] == Kind.RELU) & (costs > 0) & (costs < np.inf)
    )
    chosen = chosen[np.argsort(-costs[chosen])][_LEFT_OUT:][:_MOST_NEURONS]
    chosen = chosen[costs[chosen].cumsum() <= _SHARE_OF_COST * costs[chosen].sum()]
    if len(chosen) < _GROUP:
        return None
    overlaps = _overlaps(crown, relaxation.rows[chosen])
    groups = chosen[_groups(overlaps * np.minimum.outer(costs[chosen], costs[chosen]))]
    limits = np.array(
        [limit_of(crown, relaxation.bounds, relaxation.rows[g], -coefficients[g]) for g in groups]
    )
    relaxation.activate()
    is_useful = limits < (1 - _LEAST_GAIN) * costs[groups].sum(axis=1)
    groups, limits = groups[is_useful], limits[is_useful]
    return Cuts(groups, -coefficients[groups], lines["slope"][groups], costs[groups], limits)


def _overlaps(crown: Crown, rows: Indices) -> Matrix:
    """How far each two neurons depend on the same inputs, apart from being correlated."""
    inputs, order = crown.stages[0].span, np.argsort(rows)
    gradients = np.empty((len(rows), inputs.stop), np.float32)
    for places in np.split(order, range(LANES, len(rows), LANES)):
        crown.focus(rows[places])
        crown.optimiser.values[inputs] = 0
        crown.start(rows[places], np.ones(len(places)))
        crown.optimiser.optimise(0, 0, 0, np.zeros(0, np.float32))
        gradients[places] = crown.optimiser.values[inputs, : len(places)].T
    sizes = np.sqrt(np.abs(gradients) / np.abs(gradients).sum(axis=1, keepdims=True))
    signed = np.copysign(sizes, gradients)
    return np.asarray(np.nan_to_num(sizes @ sizes.T - np.abs(signed @ signed.T)))


def _groups(affinities: Matrix) -> Indices:
    """Greedily, each from the first neuron that is left."""
    is_free, groups = np.ones(len(affinities), bool), []
    for _ in range(len(affinities) // _GROUP):
        group, pull = [], np.zeros(len(affinities))
        for _ in range(_GROUP):
            group.append(np.where(is_free, pull, -np.inf).argmax())
            is_free[group[-1]] = False
            pull += affinities[group[-1]]
        groups.append(group)
    return np.array(groups)
