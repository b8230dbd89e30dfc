"""An L1 ball as a condition on more outputs, one for each input's distance from its centre."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from starverify.graph.building.builder import GraphBuilder
from starverify.graph.building.tensors import activated, concatenated
from starverify.graph.graph import Graph
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Selection
from starverify.graph.operators.piecewise_linear import ABS
from starverify.graph.property import Case, Constraint


def with_balls_as_outputs(graph: Graph, case: Case) -> tuple[Graph, Case]:
    """A question with every counterexample of this one, whose region has no ball."""
    if not case.region.balls:
        return graph, case
    builder, size = GraphBuilder(graph.input_size), graph.output_size
    outputs, limits = [builder.include(graph, builder.input).reshape((size,))], []
    for ball in case.region.balls:
        positions, weights, centers = zip(*ball.distances, strict=True)
        nearest = np.array(centers, np.float64)
        picked = Selection(np.ones(len(nearest)), np.array(positions, np.intp), graph.input_size)
        offsets = builder.add(Linear((picked,), -nearest), [builder.input], nearest.shape, None)
        outputs.append(builder.as_signal(activated(offsets, ABS)))
        moved = sum(
            weight * abs(center - Fraction(rounded))
            for weight, center, rounded in zip(weights, centers, nearest.tolist(), strict=True)
        )
        limits.append(Constraint((), tuple(enumerate(weights, size)), ball.radius + moved))
        size += len(nearest)
    alternatives = tuple((*each, *limits) for each in case.alternatives)
    joined = builder.finish(concatenated([replace(each, element_type=None) for each in outputs], 0))
    return joined, Case(replace(case.region, balls=()), alternatives)
