"""The range of each output over an input region, and the reachable set that gives it."""

from collections.abc import Sequence
from dataclasses import field
from typing import NamedTuple

import numpy as np

from starverify.analysis.reach.projections import Plane, project
from starverify.analysis.reach.reach_analysis import ReachAnalysis, ReachSettings, RegionProblem
from starverify.arithmetic import Matrix
from starverify.formats.sets.saved_sets import SetWriter
from starverify.frozen import frozen
from starverify.graph.graph import bound_node
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.kernel.geometry import Polygons
from starverify.options import Arithmetic
from starverify.sets.convex import Box, Star, Zonotope
from starverify.sets.stars import Extremes, Stars
from starverify.verification.result import Reason, Statistics


@frozen
class Reach:
    """No output leaves `ranges`, which is None if there is no input.

    With the exact method, row i of `lowest_at` and of `highest_at` is an input at which output i
    attains its bound, but for rounding. `polygons` holds the set's pieces in each plane.
    `stars` is the set itself, if it was to be kept.

    After refining, output i is at most `attained[0, i]` and at least `attained[1, i]` at those
    inputs, and `reason` says why these are not within the tolerance of `ranges`, if they are not.
    """

    effort: Statistics
    ranges: Box | None
    lowest_at: Matrix | None
    highest_at: Matrix | None
    polygons: dict[Plane, list[Polygons]] = field(repr=False)
    warnings: tuple[str, ...]
    arithmetic: Arithmetic
    stars: tuple[Star, ...] | None = field(default=None, repr=False)
    attained: Matrix | None = None
    reason: Reason | None = None


def reach(
    network: Network,
    unsafe: Property,
    settings: ReachSettings,
    *,
    planes: Sequence[Plane] = (),
    keep_stars: bool = False,
    writer: SetWriter | None = None,
) -> Reach:
    """The reachable set over the property's input region. Raises UnfinishedError."""
    analysis = ReachAnalysis(network, unsafe, settings)
    polygons: dict[Plane, list[Polygons]] = {plane: [] for plane in planes}
    extremes: Extremes | None = None
    stars: list[Star] = []

    def record(index: int, found: _BatchSummary) -> None:
        nonlocal extremes
        extremes = extremes.merged(found.extremes) if extremes else found.extremes
        for plane, pieces in found.polygons.items():
            polygons[plane].append(pieces)
        if writer and found.stars:
            writer.add_stars(index, found.stars)
        if keep_stars and found.stars:
            stars.extend(found.stars)

    consumers, needs_stars = [], keep_stars or bool(writer)
    for region in analysis.regions:
        consumers.append(
            _Consumer(region.reachable.inputs, region.problem.box, planes, needs_stars)
        )
        if writer:
            writer.add_region(region.case.region, region.reachable.inputs)
    analysis.stream(consumers, record)

    ranges = lowest_at = highest_at = None
    if extremes and not extremes.ranges.is_empty():
        ranges = _within_limits(extremes.ranges, analysis.regions)
        if settings.method.is_complete and np.isfinite(extremes.values).all():
            lowest_at, highest_at = np.split(extremes.points, 2)
    kept = tuple(stars) if keep_stars else None
    return Reach(
        analysis.effort(is_finished=True),
        ranges,
        lowest_at,
        highest_at,
        polygons,
        analysis.warnings,
        analysis.arithmetic,
        kept,
    )


def _within_limits(ranges: Box, regions: Sequence[RegionProblem]) -> Box:
    """A star's error reaches past the limit of a last ReLU or Clip, and an interval does not."""
    boxes = []
    for problem in (region.problem for region in regions):
        with np.errstate(all="ignore"):
            boxes.append(Box(*problem.body.output(problem.outer_box, bound_node)))
    outer = Box.around(boxes)
    return Box(np.fmax(ranges.lower, outer.lower), np.fmin(ranges.upper, outer.upper))


class _BatchSummary(NamedTuple):
    """The points of `extremes` are inputs."""

    extremes: Extremes
    polygons: dict[Plane, Polygons]
    stars: Stars | None


@frozen
class _Consumer:
    inputs: Zonotope
    box: Box
    planes: Sequence[Plane]
    keeps_stars: bool

    def __call__(self, stars: Stars, deadline: float) -> _BatchSummary:
        extremes, inputs = stars.extremes(deadline), self.inputs
        points = inputs.center + extremes.points[:, : inputs.variables] @ inputs.basis.T
        return _BatchSummary(
            extremes._replace(points=np.clip(points, self.box.lower, self.box.upper)),
            {plane: project(stars, inputs, plane, deadline) for plane in self.planes},
            stars if self.keeps_stars else None,
        )
