"""One process's copy of a network, relaxed over some bounds on its neurons."""

from collections.abc import Callable, Sequence
from dataclasses import field
from time import monotonic
from typing import Any
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

import numpy as np

from starverify.arithmetic import UNDERFLOW, Indices, Matrix, Vector
from starverify.bounds.relaxation import corner_count, lines_of, noise_of, polygons_of
from starverify.bounds.stages import Stage
from starverify.bounds.tables import tables_of
from starverify.frozen import frozen
from starverify.graph.operators.operator import Interval
from starverify.kernel.batched import (
    LANES,
    LINE,
    Integers,
    Kind,
    Optimiser,
    Plan,
    Singles,
    new_certificate,
    new_optimiser,
    new_plan,
)

_ALPHA_RATE = 0.4
# A plan that is this many times too large costs as much as making a new one.
_SHARED_PLAN = 1.25


@frozen
class NeuronBounds:
    """For each row, the range of the activation's argument, and its noise.

    Once it has been pickled it must not change: thousands of subdomains refer to it, and in each
    process they share one copy.
    """

    lower: Vector
    upper: Vector
    noise: Vector
    token: UUID = field(default_factory=uuid4)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.lower, self.upper, self.noise, self.token)

    @property
    def arrays(self) -> tuple[Vector, Vector, Vector]:
        return self.lower, self.upper, self.noise

    def copy(self) -> "NeuronBounds":
        return NeuronBounds(self.lower.copy(), self.upper.copy(), self.noise.copy())

    def of(self, rows: Indices | slice) -> Interval:
        return Interval(self.lower[rows], self.upper[rows])

    def narrow(self, rows: Indices, lower: Vector, upper: Vector) -> None:
        self.lower[rows] = np.fmax(self.lower[rows], lower)
        self.upper[rows] = np.fmin(self.upper[rows], upper)


_received: WeakValueDictionary[UUID, NeuronBounds] = WeakValueDictionary()


def _shared(lower: Vector, upper: Vector, noise: Vector, token: UUID) -> NeuronBounds:
    return _received.setdefault(token, NeuronBounds(lower, upper, noise, token))


class Crown:
    """Back-substitution for a batch of objectives: Zhang et al., "Efficient Neural Network
    Robustness Certification with General Activation Functions"."""

    def __init__(
        self, stages: Sequence[Stage], optimiser: Callable[[Plan], Optimiser] = new_optimiser
    ) -> None:
        self.stages, self.size = stages, stages[-1].span.stop
        # The rows of the margins, and of the constraints between the inputs.
        self.outputs = np.arange(stages[-2].span.start, self.size)
        tables = tables_of(stages)
        # No sum in a bound has more terms than this, even that of one coefficient.
        self.terms = 4 * self.size + len(tables.targets)
        self._activations = list(dict.fromkeys(stage.activation for stage in stages))
        self._activation_of = np.repeat(
            [self._activations.index(stage.activation) for stage in stages], np.diff(tables.starts)
        )
        self._corners = max(map(corner_count, self._activations))
        self.kinds, self.lines = np.zeros(self.size, np.uint8), np.zeros(self.size, LINE)
        self._polygons = np.zeros((self.size, self._corners, 3))
        for stage in stages:
            self.lines["bias"][stage.rows] = stage.linear.bias
        self._loaded = NeuronBounds(*np.full((3, self.size), np.nan))
        self.plan = new_plan(tables, self.kinds, self.lines, self._polygons)
        self.optimiser, self._certificate = optimiser(self.plan), new_certificate(self.plan)

    def unbounded(self, inputs: Interval) -> NeuronBounds:
        bounds = NeuronBounds(*np.repeat([[-np.inf], [np.inf], [0.0]], self.size, axis=1))
        bounds.narrow(self.stages[0].rows, *inputs)
        return bounds

    def propagate(self, bounds: NeuronBounds, index: int) -> None:
        """Narrow one stage's bounds by interval arithmetic on those of its sources."""
        stage = self.stages[index]
        sources = [self.stages[source] for source in stage.sources]
        values = [each.activation.interval(bounds.of(each.rows)) for each in sources]
        bounds.narrow(stage.rows, *stage.linear.interval(*values))
        bounds.noise[stage.rows] = noise_of(stage.linear, values, self.terms)

    def load(self, bounds: NeuronBounds) -> None:
        """Relax the network over these bounds. Only the stages that have changed take time."""
        for index, stage in enumerate(self.stages):
            pairs = [
                (new[stage.span], old[stage.span])
                for new, old in zip(bounds.arrays, self._loaded.arrays, strict=True)
            ]
            if not all(np.array_equal(new, old) for new, old in pairs):
                self._relax(index, bounds)
                for new, old in pairs:
                    old[:] = new

    def focus(self, rows: Indices, first_stage: int = 0) -> None:
        self.plan.focus(rows.astype(np.int32), first_stage)
        self.optimiser.prepare()

    def polygons(self, rows: Indices, ranges: Interval) -> Matrix:
        polygons = np.empty((len(rows), self._corners, 3))
        numbers = self._activation_of[rows]
        for number, activation in enumerate(self._activations):
            if len(chosen := np.flatnonzero(numbers == number)):
                own = Interval(ranges.lower[chosen], ranges.upper[chosen])
                polygons[chosen] = polygons_of(activation, own, self._corners, self.terms)
        return polygons

    def split_points(self, rows: Indices, ranges: Interval) -> Vector:
        """The breakpoint inside each range that is nearest to its middle, or else the middle."""
        middles = ranges.lower / 2 + ranges.upper / 2
        points, numbers = middles.copy(), self._activation_of[rows]
        for number, activation in enumerate(self._activations):
            if activation.breakpoints:
                chosen, breakpoints = numbers == number, np.array(activation.breakpoints)
                points[chosen] = breakpoints[abs(middles[chosen, None] - breakpoints).argmin(1)]
        return np.where((ranges.lower < points) & (points < ranges.upper), points, middles)

    def start(self, rows: Indices, factors: Matrix) -> None:
        """Begin a batch. Each lane bounds `factors * z`, summed over a row or a line of them."""
        self._objectives = self._checked(rows, factors)
        self.optimiser.start(*self._objectives)

    def certify(
        self, splits: tuple[Indices, Indices, Matrix] | None = None, cuts: Matrix | None = None
    ) -> Interval:
        """Proved bounds on the batch's objectives, from the optimiser's multipliers."""
        multipliers = self.optimiser.multipliers()
        return _proved(*self._certificate.bounds(*self._objectives, multipliers, splits, cuts))

    def neuron_bounds(self, rows: Indices, signs: Vector, steps: int, first_stage: int) -> Interval:
        """Bounds on the rows' z. Those on `signs * z` from below are the tight ones."""
        bounds = np.empty((2, len(rows)))
        goals = self.goals(rows)
        is_shared = len(rows) > 4 * LANES and self._focus_on_all(rows, first_stage)
        for start in range(0, len(rows), LANES):
            batch = slice(start, start + LANES)
            if not is_shared:
                self.plan.focus(rows[batch].astype(np.int32), first_stage)
            if steps:
                self.optimiser.prepare()
                self.start(rows[batch], signs[batch])
                self.optimiser.optimise(steps, _ALPHA_RATE, 0, goals[batch])
                bounds[:, batch] = self.certify()
            else:
                objectives = self._checked(rows[batch], signs[batch])
                bounds[:, batch] = _proved(*self._certificate.bounds(*objectives, None, None, None))
        return Interval(*np.where(signs > 0, bounds, -bounds[::-1]))

    def goals(self, rows: Indices) -> Singles:
        """A bound on `sign * z` that is as good as any: above zero, a ReLU is stable."""
        return np.where(self.kinds[rows] == Kind.RELU, 0, np.inf).astype(np.float32)

    def _checked(self, rows: Indices, factors: Matrix) -> tuple[Integers, Matrix]:
        """Objectives as the kernel takes them. Raises TimeoutError past the deadline."""
        if monotonic() > self.optimiser.deadline:
            raise TimeoutError
        lines = np.ascontiguousarray(rows.reshape(len(rows), -1), np.int32)
        return lines, np.ascontiguousarray(factors.reshape(lines.shape))

    def _focus_on_all(self, rows: Indices, first_stage: int) -> bool:
        """Returns whether that plan is so like a single batch's that it can serve them all."""
        self.plan.focus(rows[len(rows) // 2 :][:LANES].astype(np.int32), first_stage)
        products = self.plan.products()
        self.plan.focus(rows.astype(np.int32), first_stage)
        return self.plan.products() < _SHARED_PLAN * products

    def _relax(self, index: int, bounds: NeuronBounds) -> None:
        stage = self.stages[index]
        kinds, lines = lines_of(stage.activation, bounds.of(stage.span), self.terms)
        lines["bias"], lines["noise"] = self.lines["bias"][stage.span], bounds.noise[stage.span]
        if index == 0:
            kinds[:] = Kind.FLAT
        elif index >= len(self.stages) - 2:
            # Margins and constraints are narrowed like neurons, to at most zero.
            kinds[:] = Kind.UNSTABLE
        unstable = np.flatnonzero(kinds >= Kind.RELU)
        rows = stage.span.start + unstable
        self._polygons[rows] = polygons = self.polygons(rows, bounds.of(rows))
        is_relu = kinds[unstable] == Kind.RELU
        lines["alpha"][unstable] = np.where(is_relu, polygons[:, -1, 0] > -polygons[:, 0, 0], 0.5)
        self.kinds[stage.span], self.lines[stage.span] = kinds, lines


def _proved(lower: Vector, upper: Vector) -> Interval:
    """A sum that is not finite proves nothing."""
    lower = np.where(np.isfinite(lower), lower - UNDERFLOW, -np.inf)
    return Interval(lower, np.where(np.isfinite(upper), upper + UNDERFLOW, np.inf))
