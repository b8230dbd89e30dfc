"""Turn a solver's point into a counterexample that holds up, or reject it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from starverify.arithmetic import Vector
from starverify.methods.problem import Problem
from starverify.model.network import Network
from starverify.model.property import Case
from starverify.search import real_outputs
from starverify.search.result import Counterexample
from starverify.sets.box import Box

# A coordinate this close to a bound, as a share of its range, was probably meant to be on it.
_CORNER_SHARE = 1e-6
# How far to step toward the middle of the region, where rounding has pushed a point out of it.
_STEPS_INWARD = (1e-6, 1e-4, 1e-2)


class Replay:
    """Confirms points of one case, both over the real numbers and in the network's own runtime."""

    def __init__(self, network: Network, case: Case, problem: Problem) -> None:
        self._network = network
        self._case = case
        self._problem = problem

    def confirm(self, point: Vector) -> Counterexample | None:
        tried = set()
        for neighbour in self._neighbours(point):
            if neighbour.tobytes() not in tried and (found := self._replay(neighbour)):
                return found
            tried.add(neighbour.tobytes())
        return None

    def _neighbours(self, point: Vector) -> Iterator[Vector]:
        """Inputs of the network's type, in the region's box and near this point."""
        box = self._typed_box
        near = _CORNER_SHARE * 2 * box.radius
        cornered = np.where(point - box.lower <= near, box.lower, point)
        yield self._to_input_type(point)
        yield self._to_input_type(np.where(box.upper - point <= near, box.upper, cornered))
        if self._case.region.constraints:
            for step in _STEPS_INWARD:
                yield self._to_input_type(point + step * (self._middle - point))

    def _replay(self, point: Vector) -> Counterexample | None:
        network, real_point = self._network, self._stands_for(point)
        if not all(rule.holds(real_point, (), ()) for rule in self._case.region.constraints):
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

    def _is_unsafe(
        self, point: Sequence[Fraction], lowest: Sequence[Fraction], highest: Sequence[Fraction]
    ) -> bool:
        return any(
            all(constraint.holds(point, lowest, highest) for constraint in alternative)
            for alternative in self._case.alternatives
        )

    def _stands_for(self, point: Vector) -> list[Fraction]:
        """The point itself, but for each range that holds no number of the input type."""
        region = self._case.region
        return [
            Fraction(value)
            if self._is_above_lower(index, value) and self._is_below_upper(index, value)
            else (region.lower[index] + region.upper[index]) / 2
            for index, value in enumerate(point.tolist())
        ]

    def _is_above_lower(self, index: int, value: float) -> bool:
        region = self._case.region
        bound = region.lower[index]
        return value > bound if index in region.open_below else value >= bound

    def _is_below_upper(self, index: int, value: float) -> bool:
        region = self._case.region
        bound = region.upper[index]
        return value < bound if index in region.open_above else value <= bound

    def _to_input_type(self, point: Vector) -> Vector:
        inside = np.clip(point, self._typed_box.lower, self._typed_box.upper)
        return inside.astype(self._input_type).astype(np.float64)

    @property
    def _input_type(self) -> np.dtype[Any]:
        runtime = self._network.runtime
        return runtime.input_type if runtime else np.dtype(np.float64)

    @cached_property
    def _typed_box(self) -> Box:
        """The least and greatest number of the input type in each range, or else the nearest."""
        region, kind = self._case.region, self._input_type
        largest = np.finfo(kind).max
        wanted = Box(np.array(region.lower, np.float64), np.array(region.upper, np.float64))
        lower, upper, nearest = (
            np.clip(ends, -largest, largest).astype(kind)
            for ends in (wanted.lower, wanted.upper, wanted.center)
        )
        keeps_lower = list(map(self._is_above_lower, range(len(lower)), lower.tolist()))
        keeps_upper = list(map(self._is_below_upper, range(len(upper)), upper.tolist()))
        lower = np.where(keeps_lower, lower, np.nextafter(lower, largest))
        upper = np.where(keeps_upper, upper, np.nextafter(upper, -largest))
        ends = np.where(lower <= upper, [lower, upper], nearest).astype(np.float64)
        return Box(ends[0], ends[1])

    @cached_property
    def _middle(self) -> Vector:
        inputs = self._problem.inputs
        return inputs.zonotope.at(inputs.predicate.inner_point())
