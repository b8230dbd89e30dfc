"""What the refined questions share: their region, their tolerance and their limits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from math import inf
from time import monotonic
from typing import Any, NamedTuple, TypeVar

import numpy as np

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reach.reach_analysis import UnfinishedError
from starverify.arithmetic import Vector
from starverify.errors import InputError, LimitError
from starverify.formats.queries import Query, name_of
from starverify.graph.agreement import check_on_regions
from starverify.graph.limits import ModelError
from starverify.graph.network import Network
from starverify.graph.operators.operator import Interval
from starverify.graph.property import Case, Constraint, Region
from starverify.parallel.job import Ending
from starverify.verification.bab.variables import ScaledProblem
from starverify.verification.counterexample import real_outputs
from starverify.verification.refining.search import Goal, Leaves, Refinement
from starverify.verification.result import Progress, Reason, Seconds, Statistics, reason_for
from starverify.verification.runs.question import RunOverflowError

Answer = TypeVar("Answer")
Made = TypeVar("Made", bound=Goal)


class Tolerance(NamedTuple):
    amount: float
    is_relative: bool

    @classmethod
    def of(cls, given: Any) -> "Tolerance":
        """From a number, or a percentage such as "1%"."""
        with suppress(TypeError, ValueError):
            is_relative = isinstance(given, str) and given.strip().endswith("%")
            amount = float(given.strip()[:-1]) / 100 if is_relative else float(given)
            if 0 < amount < inf:
                return cls(amount, is_relative)
        raise InputError(f"tolerance must be above zero, like 0.001 or 1%, and not {given!r}")

    def at(self, size: Vector) -> Vector:
        return self.amount * (np.maximum(size, 0) if self.is_relative else np.ones_like(size))


def exactly(name: str, given: Any, most: float = inf) -> Fraction:
    """An argument that is a number from zero to `most`."""
    with suppress(TypeError, ValueError, OverflowError):
        number = given if isinstance(given, Fraction) else Fraction(float(given))
        if 0 <= number <= most:
            return number
    limits = "of at least 0" if most == inf else f"from 0 to {most:g}"
    shown = float(given) if isinstance(given, Fraction) else given
    raise InputError(f"{name} must be a number {limits}, not {shown!r}")


def only_region(query: Query, *, is_box: bool = False) -> Region:
    regions = {case.region for case in query.property.cases}
    if len(regions) != 1:
        raise InputError(f"the property must have one input region, but has {len(regions)}")
    if is_box and query.property.cases[0].region.constraints:
        raise InputError("the input region must be a box, with no constraints between inputs")
    return regions.pop()


def check_file(query: Query) -> None:
    """As every verdict does, compare the graph with the file's runs in the region."""
    try:
        check_on_regions(query.network, query.property)
    except ModelError as error:
        raise InputError.in_file(name_of(query.file, "the network"), str(error)) from None


def both_ways(region: Region, constraints: Sequence[Constraint]) -> Case:
    """A case whose margins are those of the constraints, which all differ, and their negatives."""
    # A problem keeps one of equal constraints, so strictness is used to tell the two sets apart.
    rows = [Constraint(each.inputs, each.outputs, each.bound) for each in constraints]
    for each in constraints:
        sides = (tuple((i, -factor) for i, factor in side) for side in (each.inputs, each.outputs))
        rows.append(Constraint(next(sides), next(sides), -each.bound, strict=True))
    return Case(region, (tuple(rows),))


def outputs_both_ways(region: Region, network: Network) -> Case:
    outputs = (((index, Fraction(1)),) for index in range(network.output_size))
    return both_ways(region, [Constraint((), each, Fraction(0)) for each in outputs])


def input_finder(scaled: ScaledProblem, region: Region) -> Callable[[Vector], Vector]:
    """From the variables to an input of the box, which is smaller than that of the runs."""
    lower, upper = np.array([region.lower, region.upper], np.float64)
    for ends, is_open, way in ((lower, region.open_below, inf), (upper, region.open_above, -inf)):
        ends[list(is_open)] = np.nextafter(ends[list(is_open)], way)
    return lambda variables: scaled.input_at(variables).clip(lower, upper)


def real_output(network: Network, point: Vector) -> Interval:
    with np.errstate(all="ignore"):
        return real_outputs.in_floats(network.graph, point, lambda: None)


def refine(
    make_goal: Callable[[], Made],
    answer: Callable[[Made, Leaves, Reason | None, Statistics], Answer],
    budget: ResourceBudget,
    on_progress: Callable[[Progress], None] | None,
) -> Answer:
    """Raises UnfinishedError if the search cannot begin.

    On Ctrl-C, it raises a KeyboardInterrupt whose argument is the answer so far.
    """
    start = monotonic()
    with _unfinished_errors(budget):
        goal = budget.spend(make_goal)
    search = Refinement(goal, on_progress)

    def so_far(reason: Reason | None) -> Answer:
        seconds, settled = Seconds(monotonic() - start, 0.0), search.settled if reason else 1.0
        with np.errstate(all="ignore"):
            return answer(
                goal, search.leaves, reason, Statistics(search.boxes, 0, seconds, settled)
            )

    try:
        return so_far(search.run(budget.seconds_left, budget.resources))
    except KeyboardInterrupt:
        raise KeyboardInterrupt(so_far(Reason.INTERRUPTED)) from None


@contextmanager
def _unfinished_errors(budget: ResourceBudget) -> Iterator[None]:
    try:
        yield
        return
    except ModelError as error:
        raise InputError(str(error)) from None
    except OverflowError as error:
        reason = Reason.ROUNDING if isinstance(error, RunOverflowError) else Reason.NUMERICAL
    except LimitError as error:
        reason = reason_for(Ending.of(error))
    raise UnfinishedError(reason, Statistics(0, 0, Seconds(budget.spent, 0.0), 0.0))


def shortfall(bounds: Vector, targets: Vector) -> Reason | None:
    """Why a search that has ended by itself did not meet its targets, if it did not."""
    if not np.isfinite(bounds).all():
        return Reason.NUMERICAL
    return None if (bounds >= targets).all() else Reason.ROUNDING
