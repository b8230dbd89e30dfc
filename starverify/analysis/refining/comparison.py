"""The largest difference between two networks' outputs over a box."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from starverify.analysis import arguments
from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reach.reach_analysis import UnfinishedError
from starverify.analysis.reach.set_building import read_within
from starverify.analysis.reading import InputRanges
from starverify.analysis.refining import running
from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.formats.networks import NetworkSource
from starverify.formats.queries import PropertySource, Query, name_of
from starverify.frozen import frozen
from starverify.graph.network import Network
from starverify.graph.operators.operator import Interval
from starverify.graph.property import Case, Region
from starverify.options import DEFAULT_OPTIONS, Arithmetic, Options
from starverify.sets.convex import Box
from starverify.verification.bab.variables import ScaledProblem
from starverify.verification.refining import difference
from starverify.verification.refining.balance import balanced_problem
from starverify.verification.refining.extremes import Extremes
from starverify.verification.refining.search import Leaves
from starverify.verification.result import Progress, Reason, Statistics, Verdict
from starverify.verification.runs.question import arithmetic_of, covering, with_input_cast

if TYPE_CHECKING:
    from distributed import Client


@frozen
class Comparison:
    """No output differs by more than `upper`, and at `input`, `output` differs by `lower` or more.

    `reason` says why the bounds are further apart than was asked, if they are.
    """

    effort: Statistics
    reason: Reason | None
    verdict: Verdict | None
    arithmetic: Arithmetic
    lower: float = 0.0
    upper: float = inf
    input: tuple[float, ...] | None = None
    output: int | None = None
    warnings: tuple[str, ...] = ()


def compare(
    first: NetworkSource,
    second: NetworkSource,
    box: Box | InputRanges | PropertySource,
    *,
    within: float | Fraction | None = None,
    tolerance: float | str | None = None,
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Comparison:
    """Bound the largest difference in any output, over a box or that of a property.

    It refines until `upper` is within `tolerance` of `lower`, by default "10%", or else until the
    verdict on `within` is known. A limit that is reached gives the bounds so far, and no error.
    """
    limit = None if within is None else running.exactly("within", within)
    allowed = running.Tolerance.of("10%" if tolerance is None else tolerance)
    budget = ResourceBudget(
        arguments.seconds(timeout), arguments.resources(jobs, max_memory, client)
    )
    try:
        queries = [read_within(budget, each, box, options) for each in (first, second)]
        check_sizes(*queries)
        return _compare(queries, limit, allowed, options, budget, on_progress)
    except UnfinishedError as error:
        verdict = None if limit is None else Verdict.UNKNOWN
        return Comparison(error.effort, error.reason, verdict, options.arithmetic)


def check_sizes(one: Query, other: Query) -> None:
    sizes = [(each.network.input_size, each.network.output_size) for each in (one, other)]
    if sizes[0] != sizes[1]:
        names = name_of(one.file, "the first network"), name_of(other.file, "the second")
        counts = (f"{n} has {x} and {y}" for n, (x, y) in zip(names, sizes, strict=True))
        raise InputError(f"the numbers of inputs and outputs differ: {', but '.join(counts)}")


def _compare(
    queries: list[Query],
    limit: Fraction | None,
    allowed: running.Tolerance,
    options: Options,
    budget: ResourceBudget,
    on_progress: Callable[[Progress], None] | None,
) -> Comparison:
    networks, region = [q.network for q in queries], running.only_region(queries[0], is_box=True)
    asked = {arithmetic_of(q.network, q.property, options.arithmetic) for q in queries}
    arithmetic: Arithmetic = "float" if "float" in asked else "real"

    def targets(attained: Vector) -> Vector | None:
        lower = np.full_like(attained, max(-attained.min(), 0))
        if limit is None:
            return -lower - allowed.at(lower)
        below = float(limit) if float(limit) <= limit else np.nextafter(float(limit), 0)
        return None if float(lower[0]) > limit else np.full_like(lower, -below)

    def make_goal() -> Extremes:
        for query in queries:
            running.check_file(query)
        one, other = _scaled_pair(networks, region, arithmetic)
        input_at, pair = running.input_finder(one, region), (one.network, other.network)

        def confirm(variables: Vector) -> tuple[Vector, Vector]:
            point = input_at(variables)
            return point, _differences_at(networks, point, arithmetic, limit is not None)

        layerwise = difference.LayerwiseDifference(*pair)
        return Extremes(
            difference.subtracted(*pair),
            confirm,
            targets,
            is_pooled=True,
            other_bounds=layerwise if difference.have_one_shape(*pair) else None,
        )

    def answer(
        goal: Extremes, leaves: Leaves, reason: Reason | None, effort: Statistics
    ) -> Comparison:
        bounds, best = leaves.values.min(axis=0), int(goal.attained.argmin())
        lower, upper = max(0.0, -float(goal.attained[best])), max(0.0, -float(bounds.min()))
        wanted, verdict = targets(goal.attained), None
        missed = None if wanted is None else running.shortfall(bounds, wanted)
        if limit is not None:
            verdict = Verdict.UNKNOWN if missed else Verdict.SAFE
            verdict = Verdict.UNSAFE if lower > limit else verdict
        warnings = tuple(dict.fromkeys(each for network in networks for each in network.warnings))
        found = Comparison(effort, missed and (reason or missed), verdict, arithmetic, lower, upper)
        if goal.inputs is not None:
            point, output = tuple(goal.inputs[best].tolist()), best % networks[0].output_size
            found = replace(found, input=point, output=output)
        return replace(found, warnings=warnings)

    return running.refine(make_goal, answer, budget, on_progress)


def _scaled_pair(
    networks: list[Network], region: Region, arithmetic: Arithmetic
) -> list[ScaledProblem]:
    """Both over the same variables. With inputs of different types, each rounds its own."""
    kinds = [each.runtime.input_type if each.runtime else None for each in networks]
    is_mixed = arithmetic != "real" and str(kinds[0]) != str(kinds[1])
    covered = []
    for network, kind in zip(networks, kinds, strict=True):
        graph = with_input_cast(network.graph, kind) if is_mixed and kind else network.graph
        case = running.outputs_both_ways(region, network)
        covered.append(covering(replace(network, graph=graph), case, arithmetic))
    one, other = (case.region for _, case in covered)
    both = Region(tuple(map(min, one.lower, other.lower)), tuple(map(max, one.upper, other.upper)))
    return [balanced_problem(g, Case(both, c.alternatives)) for g, c in covered]


def _differences_at(
    networks: list[Network], point: Vector, arithmetic: Arithmetic, is_verdict: bool
) -> Vector:
    """Upper bounds on the second's outputs less the first's, and then on the negatives.

    As for any counterexample, one run in onnxruntime is enough in the arithmetic "float".
    Otherwise the real function counts and, for a verdict, every run too.
    """
    ways = []
    for network in networks:
        real = running.real_output(network, point)
        needs_runs = is_verdict or arithmetic != "real"
        runs = network.runtime.runs(point) if network.runtime and needs_runs else None
        ways.append([real, *(Interval(runs[k], runs[k]) if runs else real for k in (0, -1))])
    gaps = [
        np.concatenate([b.upper - a.lower, a.upper - b.lower]) for a, b in zip(*ways, strict=True)
    ]
    bounds = np.where(np.isfinite(gaps), np.nextafter(gaps, inf), inf)
    if arithmetic != "real" and all(n.runtime and n.runtime.is_onnxruntime for n in networks):
        return np.asarray(bounds[1:].min(axis=0))
    return np.asarray(bounds.max(axis=0))
