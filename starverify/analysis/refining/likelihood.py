"""The probability that a random input of a property's region is unsafe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from starverify.analysis import arguments
from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reach.reach_analysis import UnfinishedError
from starverify.analysis.reach.set_building import read_within
from starverify.analysis.refining import running
from starverify.arithmetic import Indices, Vector, floats, rounding_error
from starverify.errors import InputError
from starverify.formats.queries import Networks, PropertySource, Query
from starverify.frozen import frozen
from starverify.graph.operators.deviation import FloatType
from starverify.graph.property import Case, Constraint, Region
from starverify.kernel.probability import Gaussians
from starverify.options import DEFAULT_OPTIONS, Arithmetic, Options
from starverify.verification.bab.variables import ScaledProblem
from starverify.verification.refining.balance import balanced_problem
from starverify.verification.refining.probability import Event, Violations
from starverify.verification.refining.search import Leaves
from starverify.verification.result import Progress, Reason, Statistics, Verdict
from starverify.verification.runs.question import arithmetic_of, covering, stated_cases

if TYPE_CHECKING:
    from distributed import Client

Numbers: TypeAlias = float | Fraction | Sequence[float | Fraction] | Vector

DEFAULT_PRECISION = 0.001
# Further out in a tail, the probabilities of small boxes would underflow.
_LEAST_MASS = 1e-100


@frozen
class Probability:
    """The probability of an unsafe input lies from `lower` to `upper`.

    `reason` says why they are further apart than was asked, if they are.
    """

    effort: Statistics
    reason: Reason | None
    verdict: Verdict | None
    arithmetic: Arithmetic
    lower: float = 0.0
    upper: float = 1.0
    warnings: tuple[str, ...] = ()


def probability(
    network: Networks,
    property: PropertySource,
    *,
    normal: float | Fraction | None = None,
    mean: Numbers | None = None,
    deviation: Numbers | None = None,
    precision: float | Fraction = DEFAULT_PRECISION,
    at_most: float | Fraction | None = None,
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Probability:
    """Bound the probability of an unsafe input, given that it lies in the property's region.

    The inputs are uniform, or else independent Gaussians. Those have a `deviation` each, or one
    such that the box's half-width is `normal` of them, and their `mean` is by default its centre.
    It refines until the bounds are `precision` apart or, if `at_most` is given, until the verdict
    on that is known. A limit that is reached gives the bounds so far, and no error.
    """
    width = running.exactly("precision", precision, 1)
    limit = None if at_most is None else running.exactly("at_most", at_most, 1)
    budget = ResourceBudget(
        arguments.seconds(timeout), arguments.resources(jobs, max_memory, client)
    )

    def verdict_of(lower: float, upper: float) -> Verdict | None:
        if limit is None:
            return None
        return (
            Verdict.UNSAFE if lower > limit else Verdict.UNKNOWN if upper > limit else Verdict.SAFE
        )

    def is_enough(lower: float, upper: float) -> bool:
        verdict = verdict_of(lower, upper)
        return upper - lower <= width if verdict is None else verdict is not Verdict.UNKNOWN

    def make_goal() -> Violations:
        region = running.only_region(query)
        distribution = _distribution(region, normal, mean, deviation)
        running.check_file(query)
        aim = float(width) if limit is None else 0.0
        return _violations(query, region, arithmetic, distribution, is_enough, aim)

    def answer(
        goal: Violations, leaves: Leaves, reason: Reason | None, effort: Statistics
    ) -> Probability:
        bounds, warnings = goal.bounds(leaves), query.network.warnings
        reason = None if is_enough(*bounds) else reason or Reason.ROUNDING
        return Probability(effort, reason, verdict_of(*bounds), arithmetic, *bounds, warnings)

    try:
        query = read_within(budget, network, property, options)
        arithmetic = arithmetic_of(query.network, query.property, options.arithmetic)
        return running.refine(make_goal, answer, budget, on_progress)
    except UnfinishedError as error:
        verdict = None if limit is None else Verdict.UNKNOWN
        return Probability(error.effort, error.reason, verdict, options.arithmetic)


def _distribution(region: Region, normal: Any, mean: Any, deviation: Any) -> Gaussians | None:
    if normal is not None and deviation is not None:
        raise InputError("give normal or deviation, but not both")
    if normal is None and deviation is None:
        if mean is not None:
            raise InputError("a mean needs normal or deviation")
        return None
    ends = list(zip(region.lower, region.upper, strict=True))
    means = None if mean is None else _for_each_input("mean", mean, len(ends))
    name, given = ("deviation", deviation) if normal is None else ("normal", normal)
    spreads = _for_each_input(name, given, len(ends))
    scales, shifts = np.ones(len(ends)), np.zeros(len(ends))
    for index, ((lower, upper), spread) in enumerate(zip(ends, spreads, strict=True)):
        if radius := (upper - lower) / 2:
            if spread <= 0:
                raise InputError(f"{name} must be above zero, but for X_{index} is {float(spread)}")
            scales[index] = scale = radius / spread if normal is None else spread
            shifts[index] = (lower + radius - means[index]) * scale / radius if means else 0
    with np.errstate(all="ignore"):
        distribution = Gaussians(scales, shifts)
        if len(far := np.flatnonzero(~(distribution.least_totals() > _LEAST_MASS))):
            raise InputError(f"the range of X_{far[0]} has next to no probability")
    return distribution


def _for_each_input(name: str, given: Any, size: int) -> list[Fraction]:
    try:
        numbers = np.array(given, object).ravel().tolist()
        exact = [each if isinstance(each, Fraction) else Fraction(float(each)) for each in numbers]
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be finite numbers, not {given!r}") from None
    if len(exact) not in (1, size):
        raise InputError(
            f"the network has {size:,} inputs, but {name} has {len(exact)} values;"
            " give one for each input, or one for all"
        )
    return exact * (size // len(exact))


def _violations(
    query: Query,
    region: Region,
    arithmetic: Arithmetic,
    distribution: Gaussians | None,
    is_enough: Callable[[float, float], bool],
    width: float,
) -> Violations:
    network, places = query.network, dict[Constraint, int]()

    def rows(constraints: Sequence[Constraint]) -> Indices:
        closed = (replace(each, strict=False) for each in (*constraints, *region.constraints))
        return np.array(sorted({places.setdefault(each, len(places)) for each in closed}), np.intp)

    cases = stated_cases(network, query.property, arithmetic)
    listed = dict.fromkeys(each for case in cases for each in case.alternatives)
    alternatives, inside = list(map(rows, listed)), rows(())
    # The search needs some margin, even if nothing is unsafe.
    constraints = list(places) or [Constraint((), ((0, Fraction(1)),), Fraction(0))]
    graph, wider = covering(network, Case(Region(region.lower, region.upper), ()), arithmetic)
    scaled = balanced_problem(graph, running.both_ways(wider.region, constraints))
    if distribution is not None:
        distribution = Gaussians(distribution.scale[scaled.free], distribution.shift[scaled.free])
    runtime = None if arithmetic == "real" else network.runtime
    pad = _pad(scaled, region, FloatType.of(runtime.input_type if runtime else np.dtype(float)))
    is_free = np.array([region.lower[i] < region.upper[i] for i in scaled.free.tolist()])
    event = Event(alternatives, inside, distribution)
    return Violations(scaled.network, pad, is_free, event, is_enough, width)


def _pad(scaled: ScaledProblem, region: Region, kind: FloatType) -> Vector:
    """How far the network's variables may be from a random input's place in the stated box.

    A run rounds that input, and the network's box is wider so as to hold the rounded ones.
    """
    box, (lower, upper) = scaled.box, np.array([region.lower, region.upper], np.float64)
    moved = np.maximum(abs(box.lower - lower), abs(box.upper - upper))
    moved += kind.after(2) * box.magnitude + kind.smallest_normal
    moved += rounding_error(box.magnitude + moved, 8)
    with np.errstate(divide="ignore", over="ignore"):
        return floats(np.minimum(moved / box.radius, 2)[scaled.free])
