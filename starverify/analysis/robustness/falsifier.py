"""A quick attack on one image, which stays within the attack's own box or ball.

It is the Frank-Wolfe method: each step goes towards the allowed input that the gradient favours
most, so no step needs a projection.
"""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from starverify.analysis.robustness.attacks import Attack, Ball, Goal, regions_of, unsafe_set
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.arithmetic import Matrix, Vector
from starverify.graph.graph import Graph, evaluate_node
from starverify.graph.operators.operator import Primitive
from starverify.graph.property import Region
from starverify.methods.problem import Problem
from starverify.options import Method, Options
from starverify.verification.presolved import presolve
from starverify.verification.result import Result

_STEPS = 24
# The descents, each aimed at one of the margins that are nearest to failing.
_MOST_AIMS = 4
# Aim this far inside a ball, so that rounding does not take a point out of it.
_INSIDE = 1 - 1e-9


def falsify(
    dataset: ImageDataset, index: int, goal: Goal, attack: Attack, options: Options
) -> Result | None:
    """An UNSAFE result whose counterexample the attack can make exactly, if one is found."""
    pixels, scaling = dataset.images.pixels[index], dataset.scaling
    region, point = regions_of(attack, scaling)(pixels), None
    ball = attack if isinstance(attack, Ball) else None
    with suppress(OverflowError), np.errstate(all="ignore"):
        [case] = unsafe_set(dataset.network, goal, region).cases
        problem = presolve(dataset.network, case, "real").problem
        point = _descend(problem, scaling.inputs(pixels), ball)
    if point is None:
        return None
    ends = zip(point.tolist(), region.lower, region.upper, strict=True)
    exact = tuple(min(max(Fraction(repr(value)), lower), upper) for value, lower, upper in ends)
    # The verifier replays the point in the user's file, as it does any counterexample.
    result = dataset.verification(goal, Region(exact, exact), Method.AUTO, options, None).run()
    if not result.counterexample:
        return None
    printed = (Fraction(str(value)) for value in result.counterexample.input)
    moves = (x - scaling.exact_input(y) for x, y in zip(printed, pixels.tolist(), strict=True))
    return result if ball is None or ball.allows(moves) else None


def _descend(problem: Problem, image: Vector, ball: Ball | None) -> Vector | None:
    """The input with the lowest margin that was seen, if that is at most zero."""
    if not (rows := [each[0] for each in problem.alternatives if len(each)]):
        return None
    graph, lower, upper = problem.graph, problem.box.lower, problem.box.upper
    start = np.clip(image, lower, upper)
    aims = sorted(rows, key=graph.evaluate(start).__getitem__)[:_MOST_AIMS]
    upstream = np.zeros((len(aims), graph.output_size))
    upstream[np.arange(len(aims)), aims] = 1
    points, least, best = np.tile(start, (len(aims), 1)), 0.0, None
    for step in range(_STEPS):
        margins, gradients = _margins_and_gradients(graph, points, upstream)
        lowest = np.nan_to_num(margins[:, rows].min(axis=1), nan=np.inf)
        if lowest.min() <= least:
            least, best = lowest.min(), points[lowest.argmin()]
        elif best is not None:
            break
        moves = np.where(gradients > 0, lower - start, upper - start) * (gradients != 0)
        if ball:
            moves = _within(ball, moves, np.abs(gradients))
        points = points + 2 / (step + 2) * (start + moves - points)
    return best


def _margins_and_gradients(graph: Graph, points: Matrix, upstream: Matrix) -> tuple[Matrix, Matrix]:
    values = [value for _, value in graph.walk(points, evaluate_node)]
    gradients = {len(values) - 1: upstream}
    for index in range(len(values) - 1, 0, -1):
        node = graph.nodes[index]
        assert isinstance(node.operator, Primitive)
        if index in gradients:
            parts = node.operator.gradients(gradients.pop(index), *(values[i] for i in node.inputs))
            for source, part in zip(node.inputs, parts, strict=True):
                gradients[source] = gradients.get(source, 0) + part
    margins = np.broadcast_to(values[-1], upstream.shape)
    return margins, np.nan_to_num(gradients.get(0, np.zeros_like(points)))


def _within(ball: Ball, moves: Matrix, gains: Matrix) -> Matrix:
    """Shorten the box's moves to fit the ball, keeping most of those that gain most."""
    radius, room = float(ball.delta) * _INSIDE, np.abs(moves)
    if ball.norm == 1:
        order = np.argsort(-gains, axis=1)
        ordered, lengths = np.take_along_axis(room, order, axis=1), np.empty_like(room)
        left = radius - (ordered.cumsum(axis=1) - ordered)
        np.put_along_axis(lengths, order, np.clip(left, 0, ordered), axis=1)
    else:
        # Each round stretches the moves to the radius, and the box then cuts some of them back.
        lengths = gains * (room > 0)
        for _ in range(4):
            norms = np.linalg.norm(lengths, axis=1, keepdims=True)
            lengths = np.minimum(lengths * (radius / np.where(norms > 0, norms, 1)), room)
    return np.asarray(np.sign(moves) * lengths)
