"""Plain simulation in float64, which proposes counterexamples and draws sample runs."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from math import inf
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, Vector
from starverify.errors import OutOfTimeError
from starverify.verification.loop.system import System


class Runs(NamedTuple):
    """For each run, its first state, and the disturbances' values in each period."""

    initial: Matrix
    signals: Matrix


def random_runs(system: System, lower: Matrix, upper: Matrix, random: np.random.Generator) -> Runs:
    """A run from each box. Failures are most often at corners, so many values are extreme."""
    count, box = len(lower), system.disturbances
    spread = np.where(random.random((count, 1)) < 0.5, 1e9, 1.5)
    shares = (random.uniform(-0.5, 0.5, lower.shape) * spread + 0.5).clip(0, 1)
    # Each disturbance jumps between its ends: never in some runs, and often in others.
    rates = random.choice([0, 1 / (system.periods + 1), 0.1, 0.5], (count, 1, 1))
    jumps = random.random((count, system.periods, len(box.center))) < rates
    is_high = (jumps.cumsum(axis=1) + random.integers(2, size=(count, 1, len(box.center)))) % 2
    return Runs(lower * (1 - shares) + upper * shares, np.where(is_high, box.upper, box.lower))


def simulate(
    system: System, runs: Runs, level: int, deadline: float = inf
) -> Iterator[tuple[Fraction, Matrix]]:
    """The states at each time of the grid, by the classical Runge-Kutta method."""
    states = runs.initial
    yield Fraction(0), states
    for period, times in enumerate(system.grid(level)):
        measured = np.hstack([states, runs.signals[:, period]])
        point = np.hstack([measured, system.control.evaluate(measured)])

        def plant(states: Matrix, point: Matrix = point) -> Matrix:
            point[:, : system.size] = states
            return system.plant.evaluate(point)

        for start, end in pairwise(times):
            if monotonic() > deadline:
                raise OutOfTimeError
            step, first = float(end - start), plant(states)
            if system.is_discrete:
                states = first
            else:
                second = plant(states + step / 2 * first)
                third = plant(states + step / 2 * second)
                last = plant(states + step * third)
                states = states + step / 6 * (first + 2 * (second + third) + last)
            yield end, states


def least_margins(system: System, runs: Runs, level: int, deadline: float) -> Vector:
    """For each run, over all the requirements and the times of the grid."""
    least = np.full(len(runs.initial), inf)
    for time, states in simulate(system, runs, level, deadline):
        for requirement, graph in zip(system.requirements, system.margins, strict=True):
            if requirement.start <= time <= requirement.end:
                least = np.fmin(least, requirement.margin(graph.evaluate(states)))
    return least
