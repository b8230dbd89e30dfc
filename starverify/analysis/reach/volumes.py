"""The share of an input region that is unsafe: exact in few dimensions, and else estimated."""

from collections.abc import Sequence
from math import sqrt
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from starverify.analysis.reach.reach_analysis import ReachAnalysis, RegionProblem
from starverify.arithmetic import Indices, Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.property import Case
from starverify.kernel.geometry import MAX_VERTEX_VARIABLES, VertexPolytope
from starverify.methods.problem import Problem
from starverify.parallel.work import Budget
from starverify.sets.convex import Box
from starverify.sets.stars import Polytopes

_DRAWS, _POINTS_PER_DRAW = 100, 1000
# Standard deviations for a confidence of 95%.
_DEVIATIONS = 1.96


@frozen(eq=True)
class Share:
    """An estimate from `points` random inputs is within `error` of the truth, 95 times in 100."""

    fraction: float
    error: float = 0.0
    points: int = 0


def has_exact_volumes(regions: Sequence[RegionProblem]) -> bool:
    """Whether the regions have few dimensions, and no input is counted twice."""
    boxes = [region.problem.box for region in regions]
    return all(
        region.reachable.inputs.variables <= MAX_VERTEX_VARIABLES for region in regions
    ) and not any(_overlap(box, other) for k, box in enumerate(boxes) for other in boxes[:k])


def piece_volumes(
    predicates: Polytopes, owners: Indices, cuts: Sequence[Matrix], deadline: float
) -> Vector:
    """The volume of each `predicates[owners[k]]` cut by `cuts[k]`, less its earlier pieces."""
    volumes = np.zeros(len(owners))
    pieces: dict[int, list[int]] = {}
    for piece, owner in enumerate(owners.tolist()):
        pieces.setdefault(owner, []).append(piece)
    for owner, own in pieces.items():
        rest = [_solid(predicates, owner)]
        for piece in own:
            if monotonic() > deadline:
                raise TimeoutError
            volumes[piece] = sum(solid.cut(cuts[piece]).volume() for solid in rest)
            if piece != own[-1]:
                rest = [part for solid in rest for part in _outside(solid, cuts[piece])]
    return volumes


def exact_share(regions: Sequence[RegionProblem], unsafe_volumes: Vector) -> Share | None:
    """The volumes are over each region's own variables."""
    weights = box_weights(regions)
    wholes = [
        _solid(Polytopes.of(region.problem.inputs.predicate), 0).volume() for region in regions
    ]
    whole = float(weights @ wholes)
    return Share(min(float(weights @ unsafe_volumes) / whole, 1.0)) if whole else None


def estimated_share(analysis: ReachAnalysis) -> Share | None:
    """Run the network on random inputs. The error is the wider side of Wilson's interval."""
    regions, draws = analysis.regions, []
    search = _Draws([(region.case, region.problem) for region in regions], box_weights(regions))
    analysis.run([search], lambda _, counts: draws.append(counts))
    points, unsafe = np.sum(draws, axis=0).tolist()
    if not points:
        return None
    fraction, spread = unsafe / points, _DEVIATIONS**2 / points
    middle = (fraction + spread / 2) / (1 + spread)
    radius = sqrt(spread * fraction * (1 - fraction) + spread**2 / 4) / (1 + spread)
    return Share(fraction, abs(middle - fraction) + radius, points)


def box_weights(regions: Sequence[RegionProblem]) -> Vector:
    """Each box's share of their summed volumes. One with fewer dimensions than another has none."""
    radii = [radius[radius > 0] for radius in (region.problem.box.radius for region in regions)]
    most = max(map(len, radii))
    logarithms = np.array([np.log(each).sum() if len(each) == most else -np.inf for each in radii])
    weights = np.exp(logarithms - logarithms.max())
    return np.asarray(weights / weights.sum())


def _overlap(box: Box, other: Box) -> bool:
    is_wide = np.maximum(box.lower, other.lower) < np.minimum(box.upper, other.upper)
    return bool((is_wide | ((box.lower == other.lower) & (box.upper == other.upper))).all())


def _solid(polytopes: Polytopes, index: int) -> VertexPolytope:
    return VertexPolytope.box(*polytopes.boxes[index]).cut(polytopes.rows_of(index))


def _outside(solid: VertexPolytope, rows: Matrix) -> list[VertexPolytope]:
    """What fails some row, in parts that do not overlap."""
    if solid.cut(rows).is_empty():
        return [solid]
    parts = (solid.cut(np.vstack([rows[:k], -row])) for k, row in enumerate(rows))
    return [part for part in parts if not part.is_empty()]


@frozen
class _Draws:
    """A node is a seed, and its findings are the counts of points and of unsafe points."""

    regions: list[tuple[Case, Problem]]
    weights: Vector

    def roots(self) -> list[int]:
        return list(range(_DRAWS))

    def advance(self, nodes: list[int], budget: Budget) -> tuple[tuple[int, int], list[int]]:
        rng = np.random.default_rng(nodes[-1])
        homes = rng.choice(len(self.regions), _POINTS_PER_DRAW, p=self.weights)
        boxes = np.array([(problem.box.lower, problem.box.upper) for _, problem in self.regions])
        points = rng.uniform(boxes[homes, 0], boxes[homes, 1])
        first_home, is_unsafe = np.full(len(points), -1), np.zeros(len(points), bool)
        for index, (case, problem) in enumerate(self.regions):
            is_inside = _lie_in(problem, points)
            first_home[is_inside & (first_home < 0)] = index
            is_unsafe[is_inside] |= _are_unsafe(case, problem, points[is_inside])
        # Where regions overlap, only the first one's points count, so all inputs are as likely.
        counts = first_home == homes
        return (int(counts.sum()), int(is_unsafe[counts].sum())), nodes[:-1]


def _lie_in(problem: Problem, points: Matrix) -> NDArray[np.bool]:
    in_box = ((problem.box.lower <= points) & (points <= problem.box.upper)).all(axis=1)
    return np.asarray(in_box & (problem.cuts.affine([points]) <= 0).all(axis=1))


def _are_unsafe(case: Case, problem: Problem, points: Matrix) -> NDArray[np.bool]:
    margins, is_unsafe = problem.network.evaluate(points), np.zeros(len(points), bool)
    for constraints, rows in zip(case.alternatives, problem.alternatives, strict=True):
        is_strict = [constraint.strict for constraint in constraints]
        is_unsafe |= np.where(is_strict, margins[:, rows] < 0, margins[:, rows] <= 0).all(axis=1)
    return is_unsafe
