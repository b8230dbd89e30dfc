"""Find that the unsafe set confines each input to the two ends of its range.

With one hidden layer, a margin is a sum of terms: one for each input, from the neurons that read
only that input, and one for each other neuron. No term can pass its own least value by more than
the whole margin has to spare. That may cut the middle out of an input's range, and it bounds the
other neurons. All of it is worked out in fractions.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, as_dense, rounding_error
from starverify.graph.layers import Layer
from starverify.graph.operators.piecewise_linear import PiecewiseLinear
from starverify.graph.passes.lower import to_layers, unrolled_size
from starverify.methods.problem import Problem

Span: TypeAlias = tuple[Fraction, Fraction]
# The corners of a piecewise-linear function, from left to right.
Corners: TypeAlias = list[tuple[Fraction, Fraction]]

_MOST_WEIGHTS = 2_000_000
# An input is two-valued if each of its two parts is at most this share of its range.
_WIDEST_PART = Fraction(1, 8)


class TwoValued(NamedTuple):
    """An unsafe input has `matrix @ x <= bound`, and each `x[i]` in `parts[i, 0]` or `parts[i, 1]`.

    A part is its lower and its upper end.
    """

    parts: Matrix
    matrix: Matrix
    bound: Vector


def two_valued(problem: Problem) -> TwoValued | None:
    """For a problem with one activation node and one alternative. None if it is of another kind."""
    if unrolled_size(problem.body) > _MOST_WEIGHTS:
        return None
    first = problem.network.layers[0]
    if not isinstance(activation := first.activation, PiecewiseLinear):
        return None
    # Most networks have no neuron that reads a single input, and are spared the merge below.
    if not ((first.weights[0] != 0).sum(axis=1) == 1).any():
        return None
    hidden, *rest = to_layers(problem.graph).layers
    if len(rest) != 1 or set(rest[0].weights) != {1}:
        return None
    return _confined(problem, hidden, activation, rest[0], problem.alternatives[0])


def _confined(
    problem: Problem, hidden: Layer, activation: PiecewiseLinear, margins: Layer, rows: Indices
) -> TwoValued | None:
    weights, factors = as_dense(hidden.weights[0]), as_dense(margins.weights[1])[rows]
    box = np.array(problem.outer_box)
    is_single = np.count_nonzero(weights, axis=1) == 1
    readers = [np.flatnonzero(is_single & (column != 0)) for column in weights.T]
    if not all(map(len, readers)):
        return None
    others = np.flatnonzero(~is_single).tolist()

    size = np.abs(weights) @ np.abs(box).max(axis=0) + np.abs(hidden.bias)
    noise = _noise(hidden, weights, np.abs(box).max(axis=0))
    values = activation.lipschitz * (size + noise) + activation.largest_constant
    room = _noise(margins, as_dense(margins.weights[1]), values)[rows]
    room += activation.lipschitz * np.abs(factors) @ noise
    room += rounding_error(room, hidden.width + 4)

    def of_input(index: int, row: Vector) -> Corners:
        lines = [
            (Fraction(row[k]), Fraction(weights[k, index]), Fraction(hidden.bias[k]))
            for k in readers[index]
        ]
        turns = [(Fraction(z) - b) / w for _, w, b in lines for z in activation.breakpoints]
        return _corners(
            lambda x: (
                sum(c * activation.evaluate_exactly(w * x + b) for c, w, b in lines) or Fraction(0)
            ),
            box[:, index],
            turns,
        )

    def of_neuron(k: int, row: Vector) -> Corners:
        reach, turns = 2 * size[k] + 1, map(Fraction, activation.breakpoints)
        factor = Fraction(row[k])
        return _corners(
            lambda z: factor * activation.evaluate_exactly(z), [-reach, reach], [*turns]
        )

    parts: dict[int, tuple[Span, Span]] = {}
    limits: list[tuple[Vector, Fraction]] = []
    for row, bias, allowance in zip(factors, margins.bias[rows], room, strict=True):
        inputs = [of_input(index, row) for index in range(len(readers))]
        neurons = {k: of_neuron(k, row) for k in others if row[k]}
        least = sum(min(y for _, y in term) for term in (*inputs, *neurons.values()))
        spare = max(Fraction(allowance) - Fraction(bias) - least, Fraction(0))
        for index, term in enumerate(inputs):
            spans = list(_within(term, spare))
            widest = _WIDEST_PART * (term[-1][0] - term[0][0])
            if len(spans) <= 2 and all(high - low <= widest for low, high in spans):
                parts[index] = spans[0], spans[-1]
        for k, term in neurons.items():
            spans, offset = list(_within(term, spare)), Fraction(hidden.bias[k])
            limits += [(weights[k], spans[-1][1] - offset), (-weights[k], offset - spans[0][0])]
    if len(parts) < len(readers) or not limits:
        return None
    ends = np.array([parts[index] for index in range(len(readers))], np.float64)
    bound = np.array([limit for _, limit in limits], np.float64)
    matrix = np.array([row for row, _ in limits])
    return TwoValued(np.nextafter(ends, [-np.inf, np.inf]), matrix, np.nextafter(bound, np.inf))


def _noise(layer: Layer, weights: Matrix, magnitudes: Vector) -> Vector:
    noise = layer.relative_error * (np.abs(weights) @ magnitudes)
    noise += layer.weight_error * magnitudes.max() + layer.bias_error
    return np.asarray(noise + rounding_error(noise, 2 * layer.fan_in + 8))


def _corners(
    function: Callable[[Fraction], Fraction], ends: Vector | list[float], turns: Sequence[Fraction]
) -> Corners:
    low, high = map(Fraction, ends)
    return [(x, function(x)) for x in sorted({low, high, *(t for t in turns if low < t < high)})]


def _within(term: Corners, spare: Fraction) -> Iterator[Span]:
    """The stretches on which the term is at most `spare` above its least value."""
    limit = min(y for _, y in term) + spare
    start = term[0][0] if term[0][1] <= limit else None
    for (x, y), (next_x, next_y) in pairwise(term):
        if (y <= limit) != (next_y <= limit):
            crossing = x + (limit - y) * (next_x - x) / (next_y - y)
            if start is not None:
                yield start, crossing
            start = crossing if start is None else None
    if start is not None:
        yield start, term[-1][0]
