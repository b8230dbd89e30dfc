"""Turn a solver's point into a counterexample that holds up, or reject it."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from operator import ne
from typing import Any, NamedTuple

import numpy as np

from starverify.arithmetic import Vector
from starverify.methods.problem import Problem
from starverify.model.network import Network
from starverify.model.property import Case, Region
from starverify.search import real_outputs
from starverify.search.equalities import Equalities
from starverify.search.result import Counterexample
from starverify.search.ties import Ties
from starverify.sets.box import Box

# A coordinate this close to a bound, as a share of its range, was probably meant to be on it.
_CORNER_SHARE = 1e-6
# How far to step toward the middle of the region, where rounding has pushed a point out of it.
_STEPS_INWARD = (1e-6, 1e-4, 1e-2)


class _Attempt(NamedTuple):
    """An input of the network's type, and the real input that it stands for."""

    typed: Vector
    real: list[Fraction]

    def count_stand_ins(self) -> int:
        return sum(map(ne, self.typed.tolist(), self.real))


class Replay:
    """Confirms points of one case, both over the real numbers and in the network's own runtime.

    `problem` may have the case's ties merged. Either way, a tied input is taken from its original.
    """

    def __init__(self, network: Network, case: Case, problem: Problem) -> None:
        self._network = network
        self._case = case
        self._problem = problem

    def confirm(self, point: Vector) -> Counterexample | None:
        attempts: Iterable[_Attempt] = self._attempts(point)
        if self._equalities.dependents:
            attempts = sorted(attempts, key=_Attempt.count_stand_ins)
        return next(filter(None, map(self._replay, attempts)), None)

    def _attempts(self, point: Vector) -> Iterator[_Attempt]:
        originals, dependents = self._ties.originals, self._equalities.dependents
        tried = set()
        for typed in self._neighbours(point):
            if typed.tobytes() in tried:
                continue
            tried.add(typed.tobytes())
            real = self._equalities.complete(self._stands_for(typed))
            if all(_is_within(self._region, index, real[index]) for index in dependents):
                typed[dependents] = [real[index] for index in dependents]
                typed = self._to_input_type(typed)[originals]
                yield _Attempt(typed, [real[original] for original in originals])

    def _neighbours(self, point: Vector) -> Iterator[Vector]:
        """Inputs of the network's type, in the region's box and near this point."""
        for near in self._nudges(point):
            yield self._to_input_type(near)
            if self._equalities.dependents:
                yield self._to_input_type(np.round(near / self._grid) * self._grid)

    def _nudges(self, point: Vector) -> Iterator[Vector]:
        box = self._typed_box
        near = _CORNER_SHARE * 2 * box.radius
        cornered = np.where(point - box.lower <= near, box.lower, point)
        yield point
        yield np.where(box.upper - point <= near, box.upper, cornered)
        if self._region.constraints:
            for step in _STEPS_INWARD:
                yield point + step * (self._middle - point)

    def _replay(self, attempt: _Attempt) -> Counterexample | None:
        network, (point, real_point) = self._network, attempt
        if not self._is_in_region(real_point):
            return None
        output = (network.runtime.run if network.runtime else network.evaluate)(point)
        if not np.isfinite(output).all():
            return None
        observed = list(map(Fraction, output.tolist()))
        if self._is_unsafe(real_point, observed, observed) and any(
            self._is_unsafe(real_point, *enclose(network, real_point))
            for enclose in (real_outputs.in_floats, real_outputs.in_fractions)
        ):
            return Counterexample(tuple(point.tolist()), tuple(output.tolist()))
        return None

    def _is_in_region(self, point: Sequence[Fraction]) -> bool:
        """In the region as it was stated. Without constraints, every attempt is."""
        region = self._case.region
        return not region.constraints or (
            all(constraint.holds(point, (), ()) for constraint in region.constraints)
            and all(_is_within(region, index, value) for index, value in enumerate(point))
        )

    def _is_unsafe(
        self, point: Sequence[Fraction], lowest: Sequence[Fraction], highest: Sequence[Fraction]
    ) -> bool:
        return any(
            all(constraint.holds(point, lowest, highest) for constraint in alternative)
            for alternative in self._case.alternatives
        )

    def _stands_for(self, point: Vector) -> list[Fraction]:
        """The point itself, but for each range that holds no number of the input type."""
        region = self._region
        return [
            Fraction(value)
            if _is_within(region, index, value)
            else (region.lower[index] + region.upper[index]) / 2
            for index, value in enumerate(point.tolist())
        ]

    def _to_input_type(self, point: Vector) -> Vector:
        inside = np.clip(point, self._typed_box.lower, self._typed_box.upper)
        return inside.astype(self._input_type).astype(np.float64)

    @property
    def _input_type(self) -> np.dtype[Any]:
        runtime = self._network.runtime
        return runtime.input_type if runtime else np.dtype(np.float64)

    @cached_property
    def _ties(self) -> Ties:
        return Ties(self._case.region)

    @cached_property
    def _region(self) -> Region:
        return self._ties.merged_region()

    @cached_property
    def _equalities(self) -> Equalities:
        return Equalities(self._region)

    @cached_property
    def _grid(self) -> float:
        """A spacing so coarse that sums of the inputs on it are numbers of the input type."""
        exponent = np.frexp(self._typed_box.magnitude.max())[1]
        return float(np.ldexp(float(np.finfo(self._input_type).eps), max(exponent, -900)))

    @cached_property
    def _typed_box(self) -> Box:
        """The least and greatest number of the input type in each range, or else the nearest."""
        region, kind = self._region, self._input_type
        largest = np.finfo(kind).max
        wanted = Box(np.array(region.lower, np.float64), np.array(region.upper, np.float64))
        lower, upper, nearest = (
            np.clip(ends, -largest, largest).astype(kind)
            for ends in (wanted.lower, wanted.upper, wanted.center)
        )
        keeps_lower = [_is_above_lower(region, *end) for end in enumerate(lower.tolist())]
        keeps_upper = [_is_below_upper(region, *end) for end in enumerate(upper.tolist())]
        lower = np.where(keeps_lower, lower, np.nextafter(lower, largest))
        upper = np.where(keeps_upper, upper, np.nextafter(upper, -largest))
        ends = np.where(lower <= upper, [lower, upper], nearest).astype(np.float64)
        return Box(ends[0], ends[1])

    @cached_property
    def _middle(self) -> Vector:
        inputs = self._problem.inputs
        return inputs.zonotope.at(inputs.predicate.inner_point())


def _is_within(region: Region, index: int, value: float | Fraction) -> bool:
    return _is_above_lower(region, index, value) and _is_below_upper(region, index, value)


def _is_above_lower(region: Region, index: int, value: float | Fraction) -> bool:
    bound = region.lower[index]
    return value > bound if index in region.open_below else value >= bound


def _is_below_upper(region: Region, index: int, value: float | Fraction) -> bool:
    bound = region.upper[index]
    return value < bound if index in region.open_above else value <= bound
