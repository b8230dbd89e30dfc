"""Choose a neuron to split in each lane.

This is filtered smart branching (De Palma et al., "Improved Branch and Bound for Neural Network
Verification via Lagrangian Decomposition"). A neuron's score is what its relaxation costs the
bound, and the best few are tried by one pass back for each half.
"""

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.graph.operators.operator import Interval
from starverify.kernel.batched import Singles
from starverify.verification.beta_crown.subdomains import LOWER, NEURON, SCALE, UPPER, Batch

# A split wins back about this share of its neuron's score.
_RECOVERED = 0.4


def levels_left(scores: Singles, bounds: Vector) -> Indices:
    """A guess at the depth of each lane's subtree: how many of the best splits close the gap."""
    return np.asarray((_RECOVERED * scores.cumsum(axis=1) < -bounds[:, None]).sum(axis=1))


def best_halves(batch: Batch, neurons: Indices, scores: Singles) -> Matrix:
    """For each lane and half, the split of one of that lane's neurons, as in `Subdomain.splits`."""
    relaxation, (lanes, count) = batch.relaxation, neurons.shape
    lower, upper = (ends.T for ends in batch.ranges(neurons))
    rows, ranges = relaxation.rows[neurons.T.ravel()], Interval(lower.ravel(), upper.ravel())
    points = relaxation.crown.split_points(rows, ranges).reshape(count, lanes)
    halves = np.zeros((2, count, lanes, SCALE + 1))
    halves[..., NEURON], halves[..., SCALE] = neurons.T, np.abs(batch.coefficients(neurons)).T
    halves[..., LOWER], halves[..., UPPER] = (lower, points), (points, upper)
    if count == 1:
        return halves[:, 0].swapaxes(0, 1)

    tried = halves.reshape(-1, SCALE + 1)
    chosen = tried[:, NEURON].astype(np.intp)
    polygons = relaxation.polygons(chosen, tried[:, LOWER], tried[:, UPPER])
    trials = (slice(start, start + lanes) for start in range(0, len(tried), lanes))
    estimates = [batch.optimiser.trial(chosen[each], polygons[each])[:lanes] for each in trials]
    merits = np.reshape(estimates, (2, count, lanes)).sum(axis=0)
    best = np.where((scores.T > 0) & np.isfinite(merits), merits, -np.inf).argmax(axis=0)
    return np.asarray(halves[:, best, np.arange(lanes)].swapaxes(0, 1))
