"""One validated step of an ordinary differential equation, for a batch of zonotopes.

The plant is enclosed by a linear differential inclusion on a region that the step cannot leave.
This is the conservative linearisation of Althoff, Stursberg and Buss, "Reachability analysis of
nonlinear systems with uncertain parameters using conservative linearization". docs/soundness.md
has the formulas. The states come first among the coordinates, and the others are held constant.
"""

from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, Vector, rounding_error
from starverify.graph.graph import Graph
from starverify.verification.loop.generators import diagonal, extent, times
from starverify.verification.loop.linearisation import Linearised, linearise
from starverify.verification.loop.zonotopes import Affine, Zonotopes

_ATTEMPTS, _INFLATION, _PADDING = 6, 1.15, 0.02
HIGHEST_ORDER = 20


class Enclosure(NamedTuple):
    """A region that holds every run throughout a step, and the plant on it. NaN if none was found.

    `drift` bounds how far a run strays from the straight line along which the region was drawn.
    """

    region: Zonotopes
    plant: Linearised
    drift: Matrix


class Advance(NamedTuple):
    """The states after a step. A run stays within `deviation` of the chord between its ends."""

    states: Zonotopes
    deviation: Matrix


def enclose(
    plant: Graph, start: Zonotopes, step: float, wobble: Vector, drift: Matrix, kept: int
) -> Enclosure:
    """The coordinates after the states may vary by `wobble` at any time. `drift` is a guess.

    The causes of the blame are each of the first `kept` generators, and the length of the step.
    """
    size, count = plant.output_size, start.generators.shape[1]
    center = start.center.copy()
    center[:, :size] += step / 2 * plant.evaluate(start.center)
    velocity = plant.evaluate(center)
    center[:, :size] = start.center[:, :size] + step / 2 * velocity
    varying = np.eye(size + len(wobble))[size:][None] * wobble[:, None]
    causes = np.eye(kept + 1, count + 1 + size + len(wobble))
    causes[kept] = 0
    causes[kept, count : count + 1 + size] = 1
    padding = _PADDING * (extent(start.generators)[:, :size] + step * np.abs(velocity))
    for _ in range(_ATTEMPTS):
        allowed = _INFLATION * drift + padding
        sweep = step / 2 * velocity[:, None], diagonal(allowed), varying
        region = Zonotopes(center, start.generators).widened(*sweep)
        linear = linearise(plant, region, causes)
        drift = step * (np.abs(linear.affine.value - velocity) + linear.radius)
        drift += rounding_error(drift + np.abs(center[:, :size]) + step * np.abs(velocity), 6)
        # A run that is strictly inside up to any time cannot reach the border first at that time.
        may_leave = np.asarray(~(drift < allowed).all(axis=1))
        if not (may_leave & np.isfinite(drift).all(axis=1)).any():
            break
        drift = np.where(may_leave[:, None], drift + (drift - allowed).clip(0) / 4, drift)
    linear.affine.value[may_leave] = region.center[may_leave] = np.nan
    return Enclosure(region, linear, drift)


def advance(
    start: Zonotopes, plant: Linearised, step: float, wobble: Vector, order: int = HIGHEST_ORDER
) -> Advance:
    """Solve the inclusion by a Taylor series of at most this order, with its remainder."""
    origin, value, jacobian, noise, error = plant.affine
    (batch, width, size), identity = jacobian.shape, np.eye(value.shape[1])
    matrix = step * jacobian[:, :size]
    absolute = np.abs(matrix)
    speed, error = np.abs(value) + plant.radius, extent(noise) + error
    pushes = wobble[:, None] * jacobian[:, size : size + len(wobble)]
    push = extent(pushes)
    reach = np.abs(start.center - origin) + extent(start.generators)
    largest = np.abs(value) + times(reach, np.abs(jacobian))

    # With M = `matrix`, the k-th terms are M^k / (k + 1)!, and these vectors times |M|^k / (k + 1)!
    series = term = np.broadcast_to(identity, matrix.shape)
    sums = bounds = np.stack([error, push, largest + push, speed], axis=1)
    negligible = 1e-3 * error + 1e-13 * speed
    for k in range(1, order + 1):
        bounds = bounds @ absolute / (k + 1)
        if k == order or not (bounds[:, 3] > negligible).any():
            break
        term = term @ matrix / (k + 1)
        series, sums = series + term, sums + bounds
    remainder = bounds[:, 3]

    # A push is taken at the middle of the step, and this bounds what that misses.
    first = times(push, absolute) / 2
    missed = sums[:, 1] - push - first / 2 if k > 1 else first
    loss = step * (sums[:, 0] + missed + remainder)
    magnitude = np.abs(origin[:, :size]) + reach[:, :size] + step * (sums[:, 2] + first) + loss
    loss += rounding_error(magnitude, (k + 1) * (size + 4) + width)
    flow = Affine(
        origin,
        origin[:, :size] + step * times(value, series),
        np.eye(width, size) + step * jacobian @ series,
        np.zeros((batch, 0, size)),
        loss,
    )
    states = flow.image(start)
    if len(wobble):
        states = states.widened(step * (pushes + pushes @ matrix / 2))
    deviation = step / 4 * (times(speed, absolute) + 2 * (error + push))
    return Advance(states, deviation + rounding_error(deviation, size + 8))
