"""Scale the factors of each product for small boxes.

A product's two squares lose least when both scaled factors move equally far. The fit to a whole
region makes their ranges equal, but a factor such as `1 / norm` may be steep in only a part of it.
"""

from dataclasses import replace

import numpy as np

from starverify.arithmetic import Matrix, Vector, scatter
from starverify.graph.composites.product import Product
from starverify.graph.graph import Graph, Node, evaluate_node
from starverify.graph.operators.bilinear import LARGEST_SCALE
from starverify.graph.property import Case
from starverify.methods.problem import Problem
from starverify.sets.convex import Box
from starverify.verification.bab.variables import ScaledProblem

# With more free inputs than this, the boxes never get small.
_MOST_INPUTS = 16
# The factors are compared on this many steps, each of this share of the box's radius.
_STEPS, _STEP = 128, 0.02
# The steep parts take most of the boxes, so the moves are averaged in this power.
_POWER = 4
# Some errors grow with the squares, so no radius is doubled or halved more often than this.
_MOST_DOUBLINGS = 4
# A radius must stay well above the rounding of a run, so it is at least this share of the values.
_LEAST_SHARE = 2.0**-5


class _Balanced(Product):
    fits_region = False


def balanced_problem(graph: Graph, case: Case) -> ScaledProblem:
    """Raises OverflowError as `Problem.from_case` does."""
    problem = Problem.from_case(graph, case)
    if problem.with_products and np.count_nonzero(problem.box.radius) <= _MOST_INPUTS:
        problem = Problem.from_case(_balanced(problem.with_products, problem.box), case)
    return ScaledProblem.of(problem)


def _balanced(graph: Graph, box: Box) -> Graph:
    starts, steps = np.split(scatter(2 * _STEPS, graph.input_size), 2)
    starts = np.arcsin(starts) * 2 / np.pi * (1 - _STEP)
    points = box.center + box.radius * np.vstack([starts, starts + _STEP * np.sign(steps)])
    new = {}

    def values_of(node: Node, inputs: list[Matrix]) -> Matrix:
        if isinstance(product := node.operator, Product):
            usual = list(map(_radius, inputs, product.centers, product.radii))
            first, second = map(_move, inputs, usual)
            doublings = np.nan_to_num(np.log2(first / second) / 2).round()
            change = np.exp2(doublings.clip(-_MOST_DOUBLINGS, _MOST_DOUBLINGS))
            radii = usual[0] * change, usual[1] / change
            limited = tuple(np.minimum(each, LARGEST_SCALE) for each in radii)
            new[node] = replace(node, operator=_Balanced(product.centers, limited))
        return evaluate_node(node, inputs)

    with np.errstate(all="ignore"):
        graph.output(points, values_of)
    return Graph(tuple(new.get(node, node) for node in graph.nodes))


def _radius(values: Matrix, center: Vector | float, fitted: Vector | float) -> Vector:
    """A power of two. The fit samples only corners, where a cosine may have one value."""
    spread = np.fmax(abs(values - center).max(axis=0), _LEAST_SHARE * (abs(values).max() or 1.0))
    return np.asarray(np.fmax(fitted, np.exp2(np.ceil(np.log2(spread)))))


def _move(values: Matrix, radius: Vector) -> Vector:
    before, after = np.split(np.broadcast_to(values, (2 * _STEPS, values.shape[-1])), 2)
    return np.asarray(((after - before) ** _POWER).mean(axis=0) ** (1 / _POWER) / radius)
