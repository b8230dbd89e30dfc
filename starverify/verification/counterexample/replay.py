"""Confirm a search's candidate as a counterexample, or reject it."""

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
from starverify.verification.counterexample.digits import printable_input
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
        """The tests run cheapest first, so a clearly safe point needs no exact arithmetic."""
        check_clock()
        runtime = self._network.runtime
        output = (runtime.run if runtime else self._network.evaluate)(attempt.typed)
        alternatives = self._screen.possible_at(attempt.nearest, output, output)
        if not (alternatives and np.isfinite(output).all()):
            return None
        point, observed = attempt.real(), _fractions(output)
        if (
            _meets_any(alternatives, point, observed, observed)
            and self._is_in_region(point)
            and self._is_unsafe_over_reals(point, attempt.nearest, check_clock)
        ):
            printed = self._printable(point, attempt.nearest, alternatives, observed)
            return Counterexample(printed, tuple(output.tolist()))
        return None

    def _printable(
        self,
        point: Sequence[Fraction],
        nearest: Vector,
        alternatives: Sequence[Sequence[Constraint]],
        observed: Sequence[Fraction],
    ) -> tuple[float, ...]:
        def is_counterexample(other: Sequence[Fraction]) -> bool:
            return self._is_in_region(other) and _meets_any(alternatives, other, observed, observed)

        region = self._case.region
        is_box = not (region.constraints or any(c.inputs for each in alternatives for c in each))
        return printable_input(point, nearest, region, None if is_box else is_counterexample)

    def _is_in_region(self, point: Sequence[Fraction]) -> bool:
        """Exactly, as the user stated it. Every attempt is in a region that is only a box."""
        region = self._case.region
        return not region.constraints or (
            all(constraint.holds(point, (), ()) for constraint in region.constraints)
            and all(is_within(region, index, value) for index, value in enumerate(point))
        )

    def _is_unsafe_over_reals(
        self, point: Sequence[Fraction], nearest: Vector, check_clock: ClockCheck
    ) -> bool:
        try:
            box = real_outputs.in_floats(self._network.graph, nearest, check_clock)
            alternatives = self._screen.possible_at(nearest, box.lower, box.upper)
            if not alternatives:
                return False
            return _meets_any(
                alternatives, point, _fractions(box.lower), _fractions(box.upper)
            ) or _meets_any(
                alternatives,
                point,
                *real_outputs.in_fractions(self._network.graph, point, check_clock),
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
