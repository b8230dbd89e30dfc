"""CROWN over an L1 or L2 ball: back-substitution, and then the dual norm at the input.

Zhang et al., "Efficient Neural Network Robustness Certification with General Activation
Functions". It is sound and incomplete, and works on the graph, so convolutions stay as they are.

Over an L1 ball, a concave sum of first-layer neurons is least at a vertex, and needs no chords.
"""

from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.graph import Node
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.linear import Linear, zeros
from starverify.graph.operators.maps import identity
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import RELU
from starverify.methods.problem import Findings, Problem
from starverify.parallel.work import Budget

# The most coefficients that a batch of objectives has at one node.
_BATCH_ENTRIES = 500_000
# An input that the box lets move by less than this share of the radius is bounded by the box.
_BLOCKED = 1e-3
# The most values of one layer at the vertices of an L1 ball.
_VERTEX_ENTRIES = 4_000_000


class _Relaxed(NamedTuple):
    """A node's range, and the `noise` of each element: its own error and float64's rounding.

    An activation lies between two lines, each a pair of slopes and offsets. At each vertex of
    an L1 ball, a convex one of the first layer is at most that row of `at_vertices`.
    """

    range: Interval
    noise: Vector
    below: tuple[Vector, Vector] | None = None
    above: tuple[Vector, Vector] | None = None
    at_vertices: Matrix | None = None


@frozen
class BallCrown:
    """A search with one node, over the inputs of the problem's box that are also in the ball.

    Each input may be up to `drift` away from a point of the ball, since a run rounds it.
    """

    problem: Problem
    center: Vector
    radius: float
    norm: int
    drift: Vector

    def roots(self) -> list[None]:
        return [None]

    def advance(self, nodes: list[None], budget: Budget) -> tuple[Findings, list[None]]:
        start = monotonic()
        with np.errstate(all="ignore"):
            margins = self._margins(budget.deadline)
        if margins is None:
            return Findings(seconds=monotonic() - start), nodes
        is_proved = all((margins[rows] > 0).any() for rows in self.problem.alternatives)
        return Findings(1, settled=1.0, seconds=monotonic() - start, undecided=not is_proved), []

    def _margins(self, deadline: float) -> Vector | None:
        """A lower bound on each margin, or None if the time ran out."""
        nodes, box = self.problem.graph.nodes, self.problem.box
        slack = rounding_error(box.magnitude, 0)
        relaxed = [_Relaxed(Interval(box.lower - slack, box.upper + slack), self.drift)]
        # No sum in a bound has more terms than this, even that of one coefficient.
        terms = 4 * sum(node.size * (1 + len(node.inputs)) for node in nodes)
        batch = max(_BATCH_ENTRIES // max(node.size for node in nodes), 1)

        def narrow(index: int, rows: Indices) -> bool:
            lower, upper = relaxed[index].range
            for first in range(0, len(rows), batch):
                if monotonic() > deadline:
                    return False
                some = rows[first : first + batch]
                lower[some] = np.fmax(lower[some], self._least(relaxed, index, some, 1, terms))
                upper[some] = np.fmin(upper[some], -self._least(relaxed, index, some, -1, terms))
            return True

        for node in nodes[1:]:
            ranges = [relaxed[source].range for source in node.inputs]
            if isinstance(operator := node.operator, Activation):
                if not narrow(node.inputs[0], operator.unstable(*ranges[0])):
                    return None
                lines = _relax_activation(operator, ranges[0], terms)
                relaxed.append(lines._replace(at_vertices=self._at_vertices(node, relaxed, terms)))
            else:
                assert isinstance(operator, Linear)
                relaxed.append(_relax_linear(operator, ranges, terms))
            if not np.isfinite([*relaxed[-1].range, relaxed[-1].noise]).all():
                return np.full(nodes[-1].size, -np.inf)
        is_finished = narrow(len(nodes) - 1, np.arange(nodes[-1].size))
        return relaxed[-1].range.lower if is_finished else None

    def _at_vertices(self, node: Node, relaxed: list[_Relaxed], terms: int) -> Matrix | None:
        """Each value is raised by all that the drift and rounding may add to it in the ball."""
        activation, [source], size = node.operator, node.inputs, len(self.center)
        assert isinstance(activation, Activation)
        before = self.problem.graph.nodes[source]
        linear = before.operator if source else Linear((identity(size),), zeros(size))
        is_convex = activation.slopes and list(activation.slopes) == sorted(activation.slopes)
        if not (
            self.norm == 1
            and is_convex
            and isinstance(linear, Linear)
            and (source == 0 or before.inputs == (0,))
            and 2 * size * max(size, node.size) <= _VERTEX_ENTRIES
        ):
            return None
        [weights] = linear.maps
        steps = self.radius * weights.apply(np.eye(size))
        arguments = linear.evaluate(self.center) + np.vstack([steps, -steps])
        largest = weights.abs_apply(np.abs(self.center) + self.radius) + np.abs(linear.bias)
        moved = weights.abs_apply(self.drift) + relaxed[source].noise
        error = activation.lipschitz * (moved + rounding_error(3 * (largest + moved), terms))
        error += rounding_error(np.array(3 * activation.largest_constant), terms)
        return np.asarray(activation.evaluate(arguments) + error)

    def _least(
        self, relaxed: list[_Relaxed], last: int, rows: Indices, sign: int, terms: int
    ) -> Vector:
        """A lower bound on `sign` times each of these elements of a node."""
        factor = np.zeros((len(rows), self.problem.graph.nodes[last].size))
        factor[np.arange(len(rows)), rows] = sign
        return self._substituted(relaxed, {last: factor}, np.zeros(len(rows)), terms)

    def _substituted(
        self,
        relaxed: list[_Relaxed],
        factors: dict[int, Matrix],
        least: Vector,
        terms: int,
        concave: Matrix | None = None,
    ) -> Vector:
        """A lower bound on `least` plus the nodes times their factors. It uses up `factors`.

        `concave` is one more term, by its value at each vertex.
        """
        nodes, other = self.problem.graph.nodes, None
        while index := max(factors, default=0):
            node, (_, noise, below, above, at_vertices) = nodes[index], relaxed[index]
            if at_vertices is not None and concave is None and other is None:
                # The vertices know nothing of the box, so chords may still be tighter.
                other = self._substituted(relaxed, dict(factors), least, terms, np.zeros(1))
            factor = factors.pop(index)
            if at_vertices is not None and concave is not None:
                concave = concave + np.minimum(factor, 0) @ at_vertices.T
                factor = np.maximum(factor, 0)
            least = least - np.abs(factor) @ noise
            if below and above:
                least += np.maximum(factor, 0) @ below[1] + np.minimum(factor, 0) @ above[1]
                earlier: tuple[Matrix, ...] = (factor * np.where(factor > 0, below[0], above[0]),)
            else:
                assert isinstance(node.operator, Linear)
                least += factor @ node.operator.bias
                earlier = node.operator.gradients(factor)
            for source, each in zip(node.inputs, earlier, strict=True):
                factors[source] = factors[source] + each if source in factors else each
        if 0 in factors:
            least = least + self._least_over_ball(factors[0], relaxed[0].range, terms, concave)
        least = np.where(np.isfinite(least), least, -np.inf)
        return least if other is None else np.maximum(least, other)

    def _least_over_ball(
        self, factors: Matrix, box: Interval, terms: int, concave: Matrix | None
    ) -> Vector:
        size = box.magnitude + np.abs(self.center) + self.radius + self.drift
        at_center = factors @ self.center - np.abs(factors) @ rounding_error(3 * size, terms)
        if concave is not None:
            at_vertices = concave + self.radius * np.hstack([factors, -factors])
            return np.asarray(at_center + at_vertices.min(axis=1) - np.abs(factors) @ self.drift)
        # Any split of the inputs between the box and the ball gives a bound.
        moves = np.where(factors > 0, box.lower - self.center, box.upper - self.center)
        by_box, is_blocked = factors * moves, np.abs(moves) < _BLOCKED * self.radius
        free = np.where(is_blocked, 0, np.abs(factors))
        # The squares of smaller numbers could underflow.
        dual = free.max(axis=1) if self.norm == 1 else np.linalg.norm(free + 1e-100, axis=1)
        by_ball = (by_box * is_blocked).sum(axis=1) - self.radius * dual - free @ self.drift
        return np.asarray(at_center + np.maximum(by_ball, by_box.sum(axis=1)))


def _relax_linear(linear: Linear, ranges: list[Interval], terms: int) -> _Relaxed:
    magnitudes = [each.magnitude for each in ranges]
    size = np.abs(linear.bias) + sum(
        each.carry(bound) for each, bound in zip(linear.maps, magnitudes, strict=True)
    )
    deviation = linear.deviation(*magnitudes)
    noise = deviation + rounding_error(3 * (size + deviation), terms)
    return _Relaxed(linear.interval(*ranges), noise)


def _relax_activation(activation: Activation, argument: Interval, terms: int) -> _Relaxed:
    band = activation.band(*argument)
    below, above = (band.slope, band.lower), (band.slope, band.upper)
    if activation == RELU:
        # Of the lines 0 and z, the one that leaves the least area.
        below = (argument.upper > -argument.lower).astype(np.float64), np.zeros(len(band.slope))
    size = sum(np.abs(slope) * argument.magnitude + np.abs(end) for slope, end in (below, above))
    values = Interval(*map(np.array, activation.interval(argument)))
    return _Relaxed(values, rounding_error(3 * np.asarray(size), terms), below, above)
