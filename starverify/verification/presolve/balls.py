"""An L1 ball: first by its dual norm, and else as a condition on its inputs' distances."""

from dataclasses import replace
from fractions import Fraction
from math import inf, nextafter

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.building.builder import GraphBuilder
from starverify.graph.building.tensors import activated, concatenated
from starverify.graph.graph import Graph
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Selection
from starverify.graph.operators.piecewise_linear import ABS
from starverify.graph.property import Ball, Case, Constraint
from starverify.methods.problem import Problem
from starverify.parallel.work import Budget


def with_balls_as_outputs(graph: Graph, case: Case) -> tuple[Graph, Case]:
    """A question with every counterexample of this one, whose region has no ball."""
    if not case.region.balls:
        return graph, case
    if any(_is_safe_by_dual_norm(graph, case, ball) for ball in case.region.balls):
        return graph, Case(replace(case.region, balls=()), ())
    builder, size = GraphBuilder(graph.input_size), graph.output_size
    outputs, limits = [builder.include(graph, builder.input).reshape((size,))], []
    for ball in case.region.balls:
        positions, weights, _ = zip(*ball.distances, strict=True)
        nearest, radius = _around_floats(ball)
        picked = Selection(np.ones(len(nearest)), np.array(positions, np.intp), graph.input_size)
        offsets = builder.add(Linear((picked,), -nearest), [builder.input], nearest.shape, None)
        outputs.append(builder.as_signal(activated(offsets, ABS)))
        limits.append(Constraint((), tuple(enumerate(weights, size)), radius))
        size += len(nearest)
    alternatives = tuple((*each, *limits) for each in case.alternatives)
    joined = builder.finish(concatenated([replace(each, element_type=None) for each in outputs], 0))
    return joined, Case(replace(case.region, balls=()), alternatives)


def _around_floats(ball: Ball) -> tuple[Vector, Fraction]:
    """The centres as floats, and a radius around those that holds the whole ball."""
    nearest = [float(each.center) for each in ball.distances]
    pairs = zip(ball.distances, map(Fraction, nearest), strict=True)
    moved = sum(each.weight * abs(each.center - rounded) for each, rounded in pairs)
    return np.array(nearest), ball.radius + moved


def _is_safe_by_dual_norm(graph: Graph, case: Case, ball: Ball) -> bool:
    """A search takes the neurons' ranges from the box, which is far larger than the ball."""
    from starverify.methods.ball_crown import BallCrown

    positions, weights, _ = zip(*ball.distances, strict=True)
    if sorted(positions) != list(range(graph.input_size)) or not any(case.alternatives):
        return False
    nearest, radius = _around_floats(ball)
    center, reach = nearest[np.argsort(positions)], nextafter(float(radius / min(weights)), inf)
    search = BallCrown(Problem.from_case(graph, case), center, reach, 1, np.zeros(len(center)))
    return not search.advance(search.roots(), Budget(inf, inf))[0].undecided
