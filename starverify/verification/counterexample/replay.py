"""Confirm a search's candidate as a counterexample, or reject it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import islice
from math import inf
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.network import Network
from starverify.graph.property import Case, Constraint
from starverify.methods.problem import Problem
from starverify.options import Arithmetic
from starverify.verification.counterexample import real_outputs
from starverify.verification.counterexample.candidates import Attempt, Attempts, is_within
from starverify.verification.counterexample.digits import printable_input
from starverify.verification.counterexample.real_outputs import ClockCheck
from starverify.verification.counterexample.screen import Screen
from starverify.verification.result import Counterexample


class Violation(NamedTuple):
    """If `only_in_run`, the function over the real numbers is proved to hold at this input."""

    counterexample: Counterexample
    only_in_run: bool


class Replay:
    """Confirms points of one case by running the network's own file.

    In the arithmetic "float", one run that fails is enough. In "real", every way of running the
    file must fail, and so must the function over the real numbers.
    `network` and `case` are as the user gave them, and `problem` is what is searched.
    """

    def __init__(
        self, network: Network, case: Case, problem: Problem, arithmetic: Arithmetic
    ) -> None:
        self._network, self._case, self._problem = network, case, problem
        self._in_floats = arithmetic != "real"

    def confirm(self, point: Vector, deadline: float = inf) -> Violation | None:
        """A counterexample at or next to this point, and if possible one that is real too.

        Raises TimeoutError after `deadline`, a time of `time.monotonic`, and InputError if the
        user's file cannot be run.
        """
        replay = partial(self._replay, check_clock=partial(_check_clock, deadline))
        first = None
        for violation in filter(None, map(replay, self._attempts_near(point))):
            if not violation.only_in_run:
                return violation
            first = first or violation
        return first

    def margin_in_runs(self, point: Vector) -> float:
        """How far the runs near this point are from failing. It only guides a search."""
        least = inf
        for attempt in islice(self._attempts_near(point), 2):
            if self._case.region.is_box or self._is_in_region(attempt.real()):
                outputs = self._runs(attempt)
                least = min(least, *(self._screen.margin_at(attempt.nearest, y) for y in outputs))
        return least

    def input_near(self, point: Vector) -> Vector:
        """The point within the box, with each input that must equal another set to it."""
        return next((attempt.nearest for attempt in self._attempts.near(point)), point)

    def _attempts_near(self, point: Vector) -> Iterator[Attempt]:
        for attempt in self._attempts.near(point):
            yield attempt
            if self._in_floats and (outer := self._attempts.on_bounds(attempt)):
                yield outer

    def _runs(self, attempt: Attempt) -> list[Vector]:
        # Not `typed`, which is in the narrowest of the inputs' types.
        runtime, point = self._network.runtime, attempt.nearest
        return runtime.runs(point) if runtime else [self._network.evaluate(point)]

    def _replay(self, attempt: Attempt, check_clock: ClockCheck) -> Violation | None:
        """The tests run cheapest first, so a clearly safe point needs no exact arithmetic."""
        check_clock()
        runtime, outputs = self._network.runtime, self._runs(attempt)
        screened = [
            (output, alternatives)
            for output in outputs
            if (alternatives := self._screen.possible_at(attempt.nearest, output, output))
            and np.isfinite(output).all()
        ]
        if not screened:
            return None
        point = attempt.real()
        failing = [
            (output, alternatives)
            for output, alternatives in screened
            if _meets_any(alternatives, point, *[_fractions(output)] * 2)
        ]
        is_run_enough = self._in_floats and runtime is not None and runtime.is_onnxruntime
        if len(failing) < (1 if is_run_enough else len(outputs)) or not self._is_in_region(point):
            return None
        fails_over_reals = self._fails_over_reals(point, attempt.nearest, check_clock)
        output, alternatives = failing[0]
        if not (fails_over_reals or (is_run_enough and _fails_as_run(attempt, *failing[0]))):
            return None
        printed = self._printable(point, attempt.nearest, alternatives, _fractions(output))
        return Violation(Counterexample(printed, tuple(output.tolist())), fails_over_reals is False)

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
        is_box = region.is_box and not any(c.inputs for each in alternatives for c in each)
        return printable_input(point, nearest, region, None if is_box else is_counterexample)

    def _is_in_region(self, point: Sequence[Fraction]) -> bool:
        """Exactly, as the user stated it. Every attempt is in a region that is only a box."""
        region = self._case.region
        return region.is_box or (
            region.cuts_hold(point)
            and all(is_within(region, index, value) for index, value in enumerate(point))
        )

    def _fails_over_reals(
        self, point: Sequence[Fraction], nearest: Vector, check_clock: ClockCheck
    ) -> bool | None:
        """None if the enclosure of the output shows neither that it does nor that it does not."""
        try:
            box = real_outputs.in_floats(self._network.graph, nearest, check_clock)
            alternatives = self._screen.possible_at(nearest, box.lower, box.upper)
            if not alternatives:
                return False
            if _meets_any(alternatives, point, _fractions(box.lower), _fractions(box.upper)):
                return True
            lowest, highest = real_outputs.in_fractions(self._network.graph, point, check_clock)
        except (OverflowError, ValueError):  # A bound is infinite, or NaN.
            return None
        if _meets_any(alternatives, point, lowest, highest):
            return True
        # With the ends swapped, each constraint is tested at the output that suits it best.
        return None if _meets_any(alternatives, point, highest, lowest) else False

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


def _fails_as_run(
    attempt: Attempt, output: Vector, alternatives: Sequence[Sequence[Constraint]]
) -> bool:
    """Whether the conditions that join inputs and outputs hold for the rounded input too."""
    if not any(c.inputs and c.outputs for each in alternatives for c in each):
        return True
    stated, rounded, exact = attempt.real(), _fractions(attempt.typed), _fractions(output)
    met = [each for each in alternatives if _meets_any([each], stated, exact, exact)]
    return _meets_any([[c for c in each if c.outputs] for each in met], rounded, exact, exact)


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
