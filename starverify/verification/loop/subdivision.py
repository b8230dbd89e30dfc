"""A tighter affine enclosure of a graph, from its enclosures on the cells of a grid.

Disturbances keep a set wide however the initial set is split. On a wide set, most of a network's
noise comes from its relaxations, and on small cells only its true curvature is left.
"""

from itertools import product

import numpy as np

from starverify.arithmetic import Indices, rounding_error
from starverify.graph.graph import Graph
from starverify.verification.loop.generators import diagonal, extent, times
from starverify.verification.loop.linearisation import Linearised, linearise
from starverify.verification.loop.reduction import principal_box
from starverify.verification.loop.zonotopes import Affine, Zonotopes


def tightened(graph: Graph, region: Zonotopes, plain: Linearised, cuts: int) -> Linearised:
    """Each output keeps its `plain` enclosure, unless `2**cuts` cells give it less noise."""
    cells = _cells(graph, region, cuts)
    local, batch = linearise(graph, cells).affine, len(region.center)
    jacobian = local.jacobian.reshape(batch, 2**cuts, *local.jacobian.shape[1:]).mean(axis=1)

    # On each cell, bound the graph less this linear function.
    slopes = jacobian.repeat(2**cuts, axis=0)
    shift = cells.center - region.center.repeat(2**cuts, axis=0)
    reach = np.abs(shift) + extent(cells.generators)
    size = np.abs(local.value) + times(reach, np.abs(slopes) + np.abs(local.jacobian))
    error = local.error + rounding_error(size + local.error, shift.shape[1] + 2)
    value = local.value - times(shift, slopes)
    rest = Affine(cells.center, value, local.jacobian - slopes, local.noise, error)
    lower, upper = (each.reshape(batch, 2**cuts, -1) for each in rest.bounds(cells))
    lower, upper = lower.min(axis=1), upper.max(axis=1)
    error = (upper - lower) / 2 + rounding_error(np.abs(lower) + np.abs(upper), terms=2)

    old = plain.affine
    share = error / (extent(old.noise) + old.error)
    is_better = share < 1
    affine = Affine(
        old.origin,
        np.where(is_better, (lower + upper) / 2, old.value),
        np.where(is_better[:, None], jacobian, old.jacobian),
        old.noise * ~is_better[:, None],
        np.where(is_better, error, old.error),
    )
    radius = plain.radius + np.abs(affine.value - old.value)
    radius += rounding_error(radius, terms=2)
    return Linearised(affine, radius, plain.blame * np.fmin(share, 1)[:, None])


def _cells(graph: Graph, region: Zonotopes, cuts: int) -> Zonotopes:
    """For each zonotope in turn, cells that cover the box along its principal axes."""
    axes, residual = principal_box(region.generators)
    parts = _parts(graph, Zonotopes(region.center, axes), cuts)
    places = np.array(list(product(*((2 * np.arange(n) + 1) / n - 1 for n in parts))))
    centers = region.center[:, None] + places @ axes
    residual += rounding_error(np.abs(region.center) + extent(axes), len(parts) + 2)
    generators = np.concatenate([axes / parts[:, None], diagonal(residual)], axis=1)
    return Zonotopes(centers.reshape(-1, len(parts)), generators.repeat(2**cuts, axis=0))


def _parts(graph: Graph, box: Zonotopes, cuts: int) -> Indices:
    """Into how many parts to cut each axis. Those that cause the most noise get the most."""
    size = box.center.shape[1]
    _, radius, blame = linearise(graph, box, np.eye(size))
    scores, parts = np.nansum(blame / radius[:, None], axis=(0, 2)), np.ones(size, np.intp)
    for _ in range(cuts):
        parts[(scores / parts).argmax()] *= 2
    return parts
