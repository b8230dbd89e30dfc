"""Enclose all the runs from some pieces of the initial set, step by step.

The states and the controls share their generators, so the feedback's contraction is not lost.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, rounding_error
from starverify.graph.graph import Graph
from starverify.verification.loop.generators import diagonal, extent
from starverify.verification.loop.integration import advance, enclose
from starverify.verification.loop.linearisation import linearise
from starverify.verification.loop.reduction import reduced
from starverify.verification.loop.subdivision import tightened
from starverify.verification.loop.system import System
from starverify.verification.loop.zonotopes import Mask, Zonotopes


class Bounds(NamedTuple):
    """Lower and upper bounds along the first axis: at a step's `end`, and `throughout` it.

    `blame` has the share of each output's range that each cause has added.
    """

    end: Matrix
    throughout: Matrix
    blame: Matrix


class Step(NamedTuple):
    """The runs from time `start` to `end`. A step with no `region` is the single instant `end`."""

    start: Fraction
    end: Fraction
    after: Zonotopes
    causes: int
    before: Zonotopes | None = None
    region: Zonotopes | None = None
    deviation: Matrix | None = None

    def at_end(self) -> "Step":
        return Step(self.end, self.end, self.after, self.causes)

    def bounds(self, graph: Graph, cuts: int = 0) -> Bounds:
        """For a function of the states. They are NaN where the runs are lost."""
        region = self.region or self.after
        causes = np.eye(self.causes, region.generators.shape[1])
        causes[-1] = 0
        if self.before:
            causes[-1, self.before.generators.shape[1]] = 1
        plain = linearise(graph, region, causes)
        affine, radius, blame = tightened(graph, region, plain, cuts) if cuts else plain
        throughout = end = np.array(affine.bounds(self.after))
        if self.before:
            # An affine function is extreme at an end of each run's chord.
            first, last = (affine.bounds(e, self.deviation) for e in (self.before, self.after))
            throughout = np.array([np.minimum(first[0], last[0]), np.maximum(first[1], last[1])])
        return Bounds(end, throughout, blame / radius[:, None])


def initial_sets(system: System, center: Matrix, radius: Matrix) -> Zonotopes:
    """For pieces of the initial box, in which each of its free states runs from -1 to 1."""
    box = system.initial
    axes = np.diag(box.radius)[box.free]
    error = np.broadcast_to(box.error, (len(center), system.size))
    return Zonotopes(box.center + center @ axes, radius[:, :, None] * axes).widened(diagonal(error))


class Flowpipe:
    """Iterate for the steps. The first `kept` generators are never merged with others.

    `signal` has the disturbances' values in each period. Without it, they vary freely.
    The controller is enclosed on `2**cuts` cells of each set.
    `blame` estimates the growth that is due to each kept generator, and last to the step size.
    """

    def __init__(
        self,
        system: System,
        states: Zonotopes,
        kept: int,
        level: int,
        signal: Matrix | None = None,
        until: Fraction | None = None,
        cuts: int = 0,
    ) -> None:
        self.blame = np.zeros((len(states.center), kept + 1))
        self._system, self._kept, self._signal = system, kept, signal
        self._grid = system.grid(level, until)
        self._sets, self._cuts = states, cuts
        self._drift = np.zeros_like(states.center)
        self._control_blame = np.zeros((len(states.center), 0, 0))
        is_varying = signal is None and not system.is_discrete
        self._wobble = system.disturbances.radius if is_varying else np.zeros(0)

    def keep(self, pieces: Mask) -> None:
        """Go on with only these."""
        self._sets, self.blame = self._sets.select(pieces), self.blame[pieces]
        self._drift, self._control_blame = self._drift[pieces], self._control_blame[pieces]

    def __iter__(self) -> Iterator[Step]:
        yield Step(Fraction(0), Fraction(0), self._sets, self._kept + 1)
        for period, times in enumerate(self._grid):
            self._reduce(self._system.size, slack=1.5)
            self._control(period)
            for start, end in pairwise(times):
                yield self._jump(end) if self._system.is_discrete else self._flow(start, end)
                self._reduce(self._sets.center.shape[1], slack=2.5)

    def _reduce(self, size: int, slack: float) -> None:
        center, generators = self._sets = self._sets.first(size)
        count, kept = self._system.generators, self._kept
        if generators.shape[1] > slack * (kept + count + 2 * size):
            absorbs = bool(len(self._system.disturbances.free)) and self._signal is None
            rest = reduced(generators[:, kept:], count, extent(generators), absorbs=absorbs)
            self._sets = Zonotopes(center, np.concatenate([generators[:, :kept], rest], axis=1))

    def _control(self, period: int) -> None:
        system, sets, box = self._system, self._sets, self._system.disturbances
        size, batch, count = system.size, len(sets.center), len(box.center)
        if count:
            center, radius = box.center, box.radius
            if self._signal is not None:
                center, radius = self._signal[period], rounding_error(abs(self._signal[period]), 0)
            values = Zonotopes(np.tile(center, (batch, 1)), np.zeros((batch, 0, count)))
            sets = sets.joined(values).widened(np.eye(size + count)[None, size:] * radius[:, None])
        control = linearise(system.control, sets, self._causes(sets))
        if self._cuts:
            control = tightened(system.control, sets, control, self._cuts)
        controls = control.affine.image(sets)
        controls.center[system.may_overflow(sets)] = np.nan
        self._sets, self._control_blame = sets.joined(controls), control.blame
        # What the sensors saw says nothing of the disturbances at any later time.
        self._sets.generators[:, :, size : size + len(self._wobble)] = 0

    def _causes(self, sets: Zonotopes) -> Matrix:
        causes = np.eye(self._kept + 1, sets.generators.shape[1])
        causes[-1] = 0
        return causes

    def _jump(self, end: Fraction) -> Step:
        plant = linearise(self._system.plant, self._sets, self._causes(self._sets))
        self._sets = plant.affine.image(self._sets)
        self._add_blame(plant.blame, plant.affine.jacobian, 1.0)
        return Step(end, end, self._sets, self._kept + 1)

    def _flow(self, start: Fraction, end: Fraction) -> Step:
        size, sets, step = self._system.size, self._sets, float(end - start)
        region, plant, self._drift = enclose(
            self._system.plant, sets, step, self._wobble, self._drift, self._kept
        )
        states, deviation = advance(sets, plant, step, self._wobble)
        self._sets = states.joined(Zonotopes(sets.center[:, size:], sets.generators[:, :, size:]))
        self._add_blame(plant.blame, plant.affine.jacobian, step)
        before, causes = sets.first(size), self._kept + 1
        return Step(start, end, states, causes, before, region.first(size), deviation)

    def _add_blame(self, blame: Matrix, jacobian: Matrix, step: float) -> None:
        controls = self._control_blame.shape[2]
        added = step * (blame + self._control_blame @ np.abs(jacobian[:, -controls:]))
        widths = extent(self._sets.generators)[:, None, : self._system.size]
        self.blame += np.nan_to_num(added / widths, posinf=0).sum(axis=2)
