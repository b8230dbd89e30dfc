"""The two sizes that explain why rounding leaves a property undecided."""

from collections.abc import Sequence
from math import inf

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.graph import Graph, evaluate_node
from starverify.graph.operators.deviation import FloatType
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.operator import Primitive
from starverify.methods.problem import Problem
from starverify.verification.result import Rounding

_MOST_MEASURED = 256


def rounding_at(problem: Problem, points: Sequence[Vector], *, may_overflow: bool) -> Rounding:
    """At the point where a run comes nearest to failing. The problem's graph has its rounding."""
    graph = problem.graph
    closest = []
    for point in points:
        margins = graph.evaluate(point)
        places = (each[margins[each].argmax()] for each in problem.alternatives if len(each))
        closest += [(float(margins[place]), int(place), point) for place in places]
    if not closest:
        return Rounding(0.0, inf if may_overflow else 0.0)
    closest.sort(key=lambda each: each[0])
    if may_overflow:
        return Rounding(closest[0][0], inf)
    sizes = (
        Rounding(margin, _first_order_error(graph, point, place))
        for margin, place, point in closest[:_MOST_MEASURED]
    )
    return min(sizes, key=lambda each: each.margin - each.error)


def _first_order_error(graph: Graph, point: Vector, output: int) -> float:
    """Each node's error, times the output's derivative with respect to that node."""
    values = dict(graph.walk(point, evaluate_node))
    gradients = [np.zeros(node.size) for node in graph.nodes]
    gradients[-1][output] = 1
    error = 0.0
    for index, node in reversed(list(enumerate(graph.nodes))[1:]):
        operator, inputs = node.operator, [values[source] for source in node.inputs]
        assert isinstance(operator, Primitive)
        if isinstance(operator, Linear):
            error += np.sum(np.abs(gradients[index]) * operator.deviation(*map(np.abs, inputs)))
        passed = operator.gradients(gradients[index], *inputs)
        for source, gradient in zip(node.inputs, passed, strict=True):
            gradients[source] += gradient
    if kind := graph.nodes[0].element_type:
        error += FloatType.of(kind).unit_roundoff * np.abs(gradients[0] * point).sum()
    return float(error)
