"""The range of each output over a box, refined until it is close to values that are attained."""

from typing import Any

import numpy as np

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reach.ranges import Reach
from starverify.analysis.reach.reach_analysis import ReachSettings
from starverify.analysis.refining import running
from starverify.arithmetic import Vector
from starverify.formats.queries import Query
from starverify.sets.convex import Box
from starverify.verification.refining.balance import balanced_problem
from starverify.verification.refining.extremes import Extremes
from starverify.verification.refining.search import Leaves
from starverify.verification.result import Reason, Statistics
from starverify.verification.runs.question import arithmetic_of, covering


def refined_reach(query: Query, settings: ReachSettings, tolerance: Any) -> Reach:
    """A relative tolerance is a share of each output's attained range."""
    network, region = query.network, running.only_region(query, is_box=True)
    allowed = running.Tolerance.of("1%" if tolerance is None else tolerance)
    arithmetic = arithmetic_of(network, query.property, settings.options.arithmetic)

    def targets(attained: Vector) -> Vector:
        return attained - allowed.at(-attained - np.roll(attained, network.output_size))

    def make_goal() -> Extremes:
        running.check_file(query)
        case = running.outputs_both_ways(region, network)
        scaled = balanced_problem(*covering(network, case, arithmetic))
        input_at = running.input_finder(scaled, region)

        def confirm(variables: Vector) -> tuple[Vector, Vector]:
            lower, upper = running.real_output(network, point := input_at(variables))
            return point, np.concatenate([upper, -lower])

        return Extremes(scaled.network, confirm, targets)

    def answer(goal: Extremes, leaves: Leaves, reason: Reason | None, effort: Statistics) -> Reach:
        bounds = leaves.values.min(axis=0)
        missed = running.shortfall(bounds, targets(goal.attained))
        reason = missed and (reason or missed)
        lower, negated = np.split(bounds, 2)
        ranges, attained, lowest_at, highest_at = Box(lower, -negated), None, None, None
        if goal.inputs is not None and np.isfinite(goal.attained).all():
            lowest, highest = np.split(goal.attained, 2)
            attained, (lowest_at, highest_at) = (
                np.array([lowest, -highest]),
                np.split(goal.inputs, 2),
            )
        said = network.warnings, arithmetic
        return Reach(effort, ranges, lowest_at, highest_at, {}, *said, None, attained, reason)

    budget = ResourceBudget(settings.timeout, settings.resources)
    return running.refine(make_goal, answer, budget, settings.on_progress)
