"""The least value of each output: a proved bound below it, and an attained value above it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import UNDERFLOW, Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.layers import LayeredNetwork
from starverify.verification.refining.boxes import Bounded, BoxBounder
from starverify.verification.refining.search import Assessed, Assessor, Leaves

# If rounding alone takes up this share of the tolerance, the aim is this many times the rounding.
_TOO_CLOSE, _ROUNDING_FACTOR = 0.9, 1.5


class _Note(NamedTuple):
    """For each output: its least value in float64, the point of that, and its least probe."""

    values: Vector
    points: Matrix
    floor: Vector


@frozen
class _Rule:
    """A leaf's values are its outputs' lower bounds, and it is open while one is below its aim."""

    aims: Vector
    scales: Vector
    other_bounds: Callable[[BoxBounder, Bounded], Matrix] | None

    def assessor(self, bounder: BoxBounder) -> Assessor:
        return partial(self._assess, bounder)

    def _assess(
        self, bounder: BoxBounder, bounded: Bounded, inherited: Matrix, probed: Matrix
    ) -> Assessed:
        values = np.fmax(inherited, bounded.least)
        if self.other_bounds:
            values = np.fmax(values, self.other_bounds(bounder, bounded))
        shortfalls, (lower, upper) = self._shortfalls(values), bounded.boxes
        worst = bounded.slopes[np.arange(len(values)), shortfalls.argmax(axis=1)]
        corners = np.where((worst if len(values) > 1 else bounded.slopes[0]) > 0, lower, upper)
        points = np.vstack([corners, (lower + upper) / 2])
        outputs = np.nan_to_num(bounder.network.evaluate(points), nan=np.inf)
        note = _Note(outputs.min(axis=0), points[outputs.argmin(axis=0)], probed.min(axis=0))
        # Closed leaves get a variable too, since the aims may rise.
        most = shortfalls.max(axis=1)
        marked, is_open = shortfalls >= most[:, None] / 2, most > 0
        influence = np.abs(worst) * bounded.widths
        return Assessed(bounder.choose(bounded, marked, influence, is_open), values, note)

    def priorities(self, values: Matrix) -> Vector:
        return np.asarray(self._shortfalls(values).max(axis=1))

    def _shortfalls(self, values: Matrix) -> Matrix:
        return np.fmax((self.aims - values) / self.scales, 0)


class Extremes:
    """Output i is at most `attained[i]` at `inputs[i]`.

    `confirm` takes a point of the variables, and gives an input near it and upper bounds on the
    outputs there. `targets` takes `attained`, and gives bounds that would be good enough, or None
    if nothing more is wanted. With `is_pooled`, only the least of all the outputs matters.
    """

    def __init__(
        self,
        network: LayeredNetwork,
        confirm: Callable[[Vector], tuple[Vector, Vector]],
        targets: Callable[[Vector], Vector | None],
        *,
        is_pooled: bool = False,
        other_bounds: Callable[[BoxBounder, Bounded], Matrix] | None = None,
    ) -> None:
        ones, count = np.ones((1, network.input_size)), network.output_size
        self.network, self.pad = network, np.zeros(network.input_size)
        self.root = Leaves(-ones, ones, np.zeros(1, np.intp), np.full((1, count), -np.inf))
        self._confirm, self._targets = confirm, targets
        self._is_pooled, self._other_bounds = is_pooled, other_bounds
        self._best_seen, self._floor = np.full((2, count), np.inf)
        self._witnesses: tuple[Vector, Matrix | None] = np.full(count, np.inf), None

    @property
    def attained(self) -> Vector:
        return self._witnesses[0]

    @property
    def inputs(self) -> Matrix | None:
        return self._witnesses[1]

    def note(self, note: _Note) -> None:
        self._floor = np.minimum(self._floor, note.floor)
        for index in np.flatnonzero(note.values < self._best_seen).tolist():
            point, values = self._confirm(note.points[index])
            is_better, (attained, inputs) = values < self.attained, self._witnesses
            inputs = np.where(is_better[:, None], point, point if inputs is None else inputs)
            self._witnesses = np.where(is_better, values, attained), inputs
            self._best_seen[index] = note.values[index]

    def next_rule(self, leaves: Leaves) -> tuple[_Rule | None, float]:
        attained, floor = self.attained, self._floor
        if (targets := self._targets(attained)) is None:
            return None, 1.0
        if self._is_pooled:
            attained, floor = np.full_like(floor, attained.min()), np.full_like(floor, floor.min())
        rounding = attained - floor
        is_too_close = rounding >= _TOO_CLOSE * (attained - targets)
        aims = np.where(is_too_close, attained - _ROUNDING_FACTOR * rounding, targets)
        aims = np.where(attained < np.inf, aims, np.where(floor > -np.inf, np.inf, -np.inf))
        scales = np.where(np.isfinite(aims), np.fmax(attained - aims, UNDERFLOW), 1)
        rule = _Rule(aims, scales, self._other_bounds)
        closed = leaves.take(rule.priorities(leaves.values) <= 0)
        return rule, float(((closed.upper - closed.lower) / 2).prod(axis=1).sum())
