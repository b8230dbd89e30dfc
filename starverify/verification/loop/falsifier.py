"""Search for a failing run by simulation, and confirm it by an enclosure of that one run."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import product
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, Vector, rounding_error
from starverify.decimals import parse_decimal
from starverify.errors import OutOfTimeError
from starverify.verification.loop.flowpipe import Flowpipe
from starverify.verification.loop.generators import diagonal
from starverify.verification.loop.simulation import Runs, least_margins, random_runs, simulate
from starverify.verification.loop.system import Box, System
from starverify.verification.loop.zonotopes import Zonotopes

_SAMPLES, _SHRINKING, _MOST_REFINEMENTS = 96, 0.4, 4
# A run is searched at about 2 to this power of times.
_CHORD_BITS = 15


class FailingRun(NamedTuple):
    """At `time` the run is near `state`, and fails this requirement by at least `excess`."""

    initial: list[float]
    signal: list[list[float]]
    time: float
    state: list[float]
    requirement: int
    excess: float


def worst_run(
    system: System, lower: Matrix, upper: Matrix, level: int, seed: int, deadline: float
) -> Runs:
    """Sample these boxes of states, and then ever nearer to the worst run, while that gains.

    Raises OutOfTimeError.
    """
    random, box = np.random.default_rng(seed), system.initial
    chosen = random.integers(len(lower), size=_SAMPLES)
    runs = random_runs(system, lower[chosen], upper[chosen], random)
    spread, least = (upper - lower).max(axis=0) / 2, np.inf
    while True:
        margins = least_margins(system, runs, level, deadline)
        best = int(margins.argmin())
        initial, signal = runs.initial[best], runs.signals[best]
        gain, least = least - margins[best], margins[best]
        # Go on only if a few more such gains would matter.
        if not 8 * gain > abs(least) or (least < 0 and gain < np.inf):
            return Runs(initial[None], signal[None])
        moved = initial + spread * random.normal(size=runs.initial.shape) * random.random(
            (_SAMPLES, 1)
        )
        runs = Runs(moved.clip(box.lower, box.upper), _mutated(system, signal, random))
        runs.initial[0], runs.signals[0], spread = initial, signal, spread * _SHRINKING


def failure_of(system: System, run: Runs, level: int, deadline: float) -> FailingRun | None:
    """If one run can be shown to fail. Raises OutOfTimeError."""
    for time, requirement in _failing_times(system, run, level, deadline):
        if failure := _confirm(system, run, time, requirement, level, deadline):
            return failure
    return None


def _failing_times(
    system: System, run: Runs, level: int, deadline: float
) -> Iterator[tuple[Fraction, int]]:
    """Times at which one run seems to fail, each with the index of the requirement.

    The worst comes first, and then the earliest, since the worst may lie past a blow-up. A failure
    that is shorter than a step is looked for on the chords between the steps.
    """
    times, states = zip(*simulate(system, run, level, deadline), strict=True)
    path = np.concatenate(states)
    finest = 1 if system.is_discrete else 2 ** max(_CHORD_BITS - len(times).bit_length(), 0)
    for parts, (index, requirement) in product(sorted({1, finest}), enumerate(system.requirements)):
        first, last = (
            bisect_left(times, requirement.start),
            bisect_right(times, requirement.end) - 1,
        )
        places = np.arange(first * parts, last * parts + 1)
        points = [np.interp(places / parts, np.arange(len(path)), each) for each in path.T]
        margins = requirement.margin(system.margins[index].evaluate(np.column_stack(points)))
        if (fails := margins < 0).any():
            for place in dict.fromkeys(places[[np.nanargmin(margins), fails.argmax()]].tolist()):
                step, part = divmod(place, parts)
                ahead = (times[step + 1] - times[step]) * part / parts if part else 0
                yield times[step] + ahead, index


def _mutated(system: System, signal: Matrix, random: np.random.Generator) -> Matrix:
    """Copies of a signal, each with one stretch of one disturbance set to an end of its range."""
    box, signals = system.disturbances, np.tile(signal, (_SAMPLES, 1, 1))
    for each in signals if signal.size else ():
        start, end = np.sort(random.integers(system.periods, size=2))
        which = random.integers(len(box.center))
        each[start : end + 1, which] = random.choice([box.lower[which], box.upper[which]])
    return signals


def _confirm(
    system: System,
    run: Runs,
    time: Fraction,
    requirement: int,
    level: int,
    deadline: float,
) -> FailingRun | None:
    """Prove that this run fails at this time, however the controller rounds."""
    start = _within(system.initial, run.initial[0])
    values = [_within(system.disturbances, each) for each in run.signals[0]]
    center = np.array([start])
    point = Zonotopes(center, diagonal(rounding_error(np.abs(center), terms=0)))
    last_width = np.inf
    for finer in range(level, min(level + 2 * _MOST_REFINEMENTS, system.last_level + 2) + 1, 2):
        for step in Flowpipe(system, point, 0, finer, np.array(values), until=time):
            if monotonic() > deadline:
                raise OutOfTimeError
            if np.isnan(step.after.center).any():
                break
        ends = step.at_end().bounds(system.margins[requirement]).end
        lower, upper = system.requirements[requirement].margin(ends)[:, 0]
        if upper < 0:
            state, periods = step.after.center[0].tolist(), -(-time // system.period)
            return FailingRun(
                start, values[:periods], _decimal(time), state, requirement, -float(upper)
            )
        if lower > 0 or upper - lower > 0.7 * last_width or system.is_discrete:
            break
        last_width = upper - lower
    return None


def _within(box: Box, point: Vector) -> list[float]:
    """Numbers that lie in the exact ranges as they are printed."""
    pairs = zip(point.tolist(), box.ranges, strict=True)
    return [_decimal(min(max(Fraction(repr(x)), low), high)) for x, (low, high) in pairs]


def _decimal(number: Fraction) -> float:
    """A float that prints as this finite decimal."""
    with localcontext(prec=number.numerator.bit_length() + number.denominator.bit_length() + 1):
        return parse_decimal(str(Decimal(number.numerator) / number.denominator))
