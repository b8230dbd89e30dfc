"""Turn a solver's point into a counterexample that holds up, or reject it."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial
from math import inf
from time import monotonic

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.network import Network
from starverify.graph.property import Case, Constraint
from starverify.methods.problem import Problem
from starverify.verification.counterexample import real_outputs
from starverify.verification.counterexample.candidates import Attempt, Attempts, is_within
from starverify.verification.counterexample.real_outputs import ClockCheck
from starverify.verification.counterexample.screen import Screen
from starverify.verification.result import Counterexample


class Replay:
    """Confirms points of one case, both over the real numbers and in the network's own runtime.

    `network` and `case` are as the user gave them, and `problem` is what is searched.
    """

    def __init__(self, network: Network, case: Case, problem: Problem) -> None:
        self._network = network
        self._case = case
        self._problem = problem

    def confirm(self, point: Vector, deadline: float = inf) -> Counterexample | None:
        """A counterexample at or next to this point, if there is one.

        Raises TimeoutError after `deadline`, a time of `time.monotonic`, and InputError if the
        user's file cannot be run.
        """
        replay = partial(self._replay, check_clock=partial(_check_clock, deadline))
        return next(filter(None, map(replay, self._attempts.near(point))), None)

    def _replay(self, attempt: Attempt, check_clock: ClockCheck) -> Counterexample | None:
        """The cheapest test comes first, and a point that is plainly safe meets no fraction."""
        check_clock()
        runtime = self._network.runtime
        output = (runtime.run if runtime else self._network.evaluate)(attempt.typed)
        alternatives = self._screen.within_reach(attempt.nearest, output, output)
        if not (alternatives and np.isfinite(output).all()):
            return None
        point, observed = attempt.real(), _fractions(output)
        if (
            _meets_any(alternatives, point, observed, observed)
            and self._is_in_region(point)
            and self._is_really_unsafe(point, attempt.nearest, check_clock)
        ):
            return Counterexample(tuple(attempt.typed.tolist()), tuple(output.tolist()))
        return None

    def _is_in_region(self, point: Sequence[Fraction]) -> bool:
        """In the region as it was stated. Without constraints, every attempt is."""
        region = self._case.region
        return not region.constraints or (
            all(constraint.holds(point, (), ()) for constraint in region.constraints)
            and all(is_within(region, index, value) for index, value in enumerate(point))
        )

    def _is_really_unsafe(
        self, point: Sequence[Fraction], nearest: Vector, check_clock: ClockCheck
    ) -> bool:
        box = real_outputs.in_floats(self._network, nearest, check_clock)
        alternatives = self._screen.within_reach(nearest, box.lower, box.upper)
        if not alternatives:
            return False
        try:
            return _meets_any(
                alternatives, point, _fractions(box.lower), _fractions(box.upper)
            ) or _meets_any(
                alternatives, point, *real_outputs.in_fractions(self._network, point, check_clock)
            )
        except OverflowError:
            return False

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self._case.alternatives, self._network.input_size)

    @cached_property
    def _attempts(self) -> Attempts:
        runtime = self._network.runtime
        input_type = runtime.input_type if runtime else np.dtype(np.float64)
        return Attempts(self._case.region, input_type, partial(_middle, self._problem))


def _middle(problem: Problem) -> Vector:
    return problem.inputs.zonotope.at(problem.inputs.predicate.inner_point())


def _check_clock(deadline: float) -> None:
    if monotonic() > deadline:
        raise TimeoutError


def _fractions(values: Vector) -> list[Fraction]:
    return list(map(Fraction, values.tolist()))


def _meets_any(
    alternatives: Sequence[Sequence[Constraint]],
    point: Sequence[Fraction],
    lowest: Sequence[Fraction],
    highest: Sequence[Fraction],
) -> bool:
    return any(
        all(constraint.holds(point, lowest, highest) for constraint in alternative)
        for alternative in alternatives
    )
