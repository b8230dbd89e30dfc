"""The complete counter-input set of Theorem 3.2: every input of the region that is unsafe."""

from collections.abc import Sequence
from dataclasses import field
from typing import NamedTuple

import numpy as np

from starverify.analysis.reach.projections import Plane, project
from starverify.analysis.reach.reach_analysis import ReachAnalysis, ReachSettings, RegionProblem
from starverify.analysis.reach.sampling import Reservoir, WeightedPolytope, best_of_batch
from starverify.analysis.reach.volumes import (
    Share,
    estimated_share,
    exact_share,
    has_exact_volumes,
    piece_volumes,
)
from starverify.arithmetic import UNDERFLOW, Indices, Matrix
from starverify.formats.sets.saved_sets import SetWriter
from starverify.frozen import frozen
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.kernel.geometry import Polygons
from starverify.methods.safety_check import SafetyCheck
from starverify.options import Arithmetic
from starverify.sets.convex import Star, Zonotope
from starverify.sets.stars import Polytopes, Stars
from starverify.verification.result import Counterexample, Statistics

# A strict constraint that never holds by this share of its size cannot be told from an equality.
_STRICTLY = 1e-9


@frozen
class CounterInputs:
    """There is a polytope for each star and each alternative of the unsafe set that it meets.

    `share` is None where the region has no volume. `stars` holds each polytope as a star of
    inputs, if they were to be kept.
    """

    effort: Statistics
    unsafe_stars: int
    polytopes: int
    share: Share | None
    samples: list[Counterexample]
    polygons: dict[Plane, list[Polygons]] = field(repr=False)
    warnings: tuple[str, ...]
    arithmetic: Arithmetic
    stars: tuple[Star, ...] | None = field(default=None, repr=False)


def counter_inputs(
    network: Network,
    unsafe: Property,
    settings: ReachSettings,
    *,
    samples: int = 0,
    planes: Sequence[Plane] = (),
    keep_stars: bool = False,
    writer: SetWriter | None = None,
) -> CounterInputs:
    """The unsafe inputs, up to rounding. Raises UnfinishedError."""
    if not settings.method.is_complete:
        raise ValueError("only exact stars give the counter-input set")
    analysis = ReachAnalysis(network, unsafe, settings)
    regions, is_exact = analysis.regions, has_exact_volumes(analysis.regions)
    polygons: dict[Plane, list[Polygons]] = {plane: [] for plane in planes}
    reservoir, volumes = Reservoir(regions, samples), np.zeros(len(regions))
    stars: list[Star] = []
    unsafe_stars = polytopes = borderline = 0

    def record(index: int, found: _BatchSummary | None) -> None:
        nonlocal unsafe_stars, polytopes, borderline
        if found:
            unsafe_stars += found.unsafe_stars
            polytopes += found.polytopes
            borderline += found.borderline
            volumes[index] += found.volume
            reservoir.add(index, found.picks)
            for plane, pieces in found.polygons.items():
                polygons[plane].append(pieces)
            inputs = regions[index].reachable.inputs
            if writer and found.kept:
                writer.add_polytopes(index, _over_inputs(found.kept, inputs))
            if keep_stars and found.kept:
                stars.extend(Star(inputs, found.kept[k]) for k in range(len(found.kept)))

    consumers = []
    for region in regions:
        consumers.append(
            _Consumer.of(region, is_exact, samples, planes, keep_stars or bool(writer))
        )
        if writer:
            writer.add_region(region.case.region, region.reachable.inputs)
    analysis.stream(consumers, record)

    if not polytopes:
        share: Share | None = Share(0.0)
    else:
        share = exact_share(regions, volumes) if is_exact else estimated_share(analysis)
    effort, warnings = analysis.effort(is_finished=True), list(analysis.warnings)
    drawn = reservoir.draw(network, analysis.arithmetic, analysis.seconds_left)
    if borderline:
        warnings.append(
            f"left out {borderline} polytope(s) on which a strict constraint is within rounding of "
            "an equality"
        )
    if polytopes and len(drawn) < samples:
        cause = "in the time" if analysis.seconds_left <= 0 else "that differ and replay"
        warnings.append(f"found only {len(drawn)} of {samples} samples {cause}")
    kept = tuple(stars) if keep_stars else None
    return CounterInputs(
        effort,
        unsafe_stars,
        polytopes,
        share,
        drawn,
        polygons,
        tuple(warnings),
        analysis.arithmetic,
        kept,
    )


class _BatchSummary(NamedTuple):
    unsafe_stars: int
    polytopes: int
    borderline: int
    volume: float
    picks: list[WeightedPolytope]
    polygons: dict[Plane, Polygons]
    kept: Polytopes | None


@frozen
class _Consumer:
    """`strict` lists the places of each alternative's strict constraints."""

    check: SafetyCheck
    strict: list[list[int]]
    measures: bool
    samples: int
    planes: Sequence[Plane]
    keeps: bool

    @classmethod
    def of(
        cls,
        region: RegionProblem,
        measures: bool,
        samples: int,
        planes: Sequence[Plane],
        keeps: bool,
    ) -> "_Consumer":
        strict = [
            [k for k, row in enumerate(rows) if row.strict] for rows in region.case.alternatives
        ]
        check = SafetyCheck.of(region.problem, region.reachable.inputs)
        return cls(check, strict, measures, samples, planes, keeps)

    def __call__(self, stars: Stars, deadline: float) -> _BatchSummary | None:
        check, margins = self.check, self.check.margins(stars.variables)
        met = margins.intersections(stars.forms, stars.predicates, check.alternatives, deadline)
        if not len(met.stars):
            return None
        groups: list[tuple[Indices, Matrix]] = []
        for alternative in sorted(set(met.alternatives.tolist())):
            chosen = met.alternatives == alternative
            indices = met.stars[chosen]
            forms = margins.forms(stars.forms[indices], check.alternatives[alternative])
            kept = _holds_strictly(
                stars.predicates.take(indices), forms, self.strict[alternative], met.points[chosen]
            )
            groups.append((indices[kept], _rows(forms[kept])))
        owners = np.concatenate([indices for indices, _ in groups])
        polytopes = Polytopes.joined(
            [stars.predicates.take(k).with_rows(rows) for k, rows in groups]
        )
        volumes = np.ones(len(owners))
        if self.measures:
            cuts = [each for _, rows in groups for each in rows]
            volumes = piece_volumes(stars.predicates, owners, cuts, deadline)
        pieces = Stars(stars.forms[owners], polytopes)
        return _BatchSummary(
            unsafe_stars=len(set(owners.tolist())),
            polytopes=len(owners),
            borderline=len(met.stars) - len(owners),
            volume=volumes.sum(),
            picks=best_of_batch(polytopes, volumes, self.samples),
            polygons={each: project(pieces, check.inputs, each, deadline) for each in self.planes},
            kept=polytopes if self.keeps else None,
        )


def _rows(margins: Matrix) -> Matrix:
    """The rows that hold wherever these forms may be at most zero."""
    return np.concatenate([margins[..., :-2], margins[..., -1:] - margins[..., -2:-1]], axis=-1)


def _holds_strictly(
    predicates: Polytopes, margins: Matrix, strict: list[int], deepest: Matrix
) -> Indices:
    """The predicates with a point that meets all their margins, and the strict ones clearly."""
    rows = _rows(margins)
    size = np.abs(margins[:, strict]).sum(axis=-1)
    rows[:, strict, -1] -= 2 * margins[:, strict, -1] + _STRICTLY * size + UNDERFLOW / _STRICTLY
    reached = np.einsum("krv,kv->kr", rows[:, strict, :-1], deepest)
    is_kept = (reached <= rows[:, strict, -1]).all(axis=1)
    for k in np.flatnonzero(~is_kept).tolist():
        is_kept[k] = not predicates[k].with_rows(rows[k, :, :-1], rows[k, :, -1]).is_empty()
    return np.flatnonzero(is_kept)


def _over_inputs(polytopes: Polytopes, inputs: Zonotope) -> Polytopes:
    """Put the inputs in the place of the variables, each of which moves one of them."""
    moved, variables = inputs.basis.nonzero()
    matrix = np.zeros((len(polytopes.rows), inputs.dimension))
    matrix[:, moved] = polytopes.rows[:, variables] / inputs.radius[moved]
    rows = np.column_stack([matrix, polytopes.rows[:, -1] + matrix @ inputs.center])
    return Polytopes(inputs.center + polytopes.boxes @ inputs.basis.T, polytopes.counts, rows)
