"""Round a search's candidate to nearby inputs of the network's float type."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from starverify.arithmetic import Vector
from starverify.graph.property import Region
from starverify.sets.convex import Box
from starverify.verification.counterexample.equalities import Equalities
from starverify.verification.presolve.equal_inputs import EqualInputs

# A coordinate this close to a bound, as a share of its range, was probably meant to be on it.
_CORNER_SHARE = 1e-6
# How far to step toward the middle of the region, where rounding has pushed a point out of it.
_STEPS_INWARD = (1e-6, 1e-4, 1e-2)


class Attempt(NamedTuple):
    """A real input in the region's box, and `typed`, its rounding to the network's input type.

    The two differ only at the keys of `exceptions`. `nearest` is the real input in float64.
    """

    typed: Vector
    nearest: Vector
    exceptions: Mapping[int, Fraction]

    def real(self) -> list[Fraction]:
        point = list(map(Fraction, self.typed.tolist()))
        for index, value in self.exceptions.items():
            point[index] = value
        return point


class Attempts:
    """Inputs that must be equal copy the first of them. `find_middle` gives an interior point."""

    def __init__(
        self, region: Region, input_type: np.dtype[Any], find_middle: Callable[[], Vector]
    ) -> None:
        equal = EqualInputs(region)
        self._originals = np.array(equal.originals)
        self._region = region = equal.merged_region()
        self._equalities = Equalities(region)
        self._input_type, self._find_middle = input_type, find_middle
        self._box, lacks_number = _typed_box(region, input_type)
        self._near = _CORNER_SHARE * 2 * self._box.radius
        self._interior_values = {
            index: _between(region.lower[original], region.upper[original])
            for index, original in enumerate(equal.originals)
            if lacks_number[original]
        }
        self._lacks_number = lacks_number[self._originals]
        self._interior_floats = np.array(list(self._interior_values.values()), np.float64)

    def near(self, point: Vector) -> Iterator[Attempt]:
        """The attempts that are most likely to succeed come first."""
        attempts = map(self._attempt_at, _distinct(self._neighbours(point)))
        if not self._equalities.dependents:
            return attempts
        solved = filter(None, map(self._meeting_equalities, attempts))
        return iter(sorted(solved, key=lambda attempt: len(attempt.exceptions)))

    def on_bounds(self, attempt: Attempt) -> Attempt | None:
        """With each input that is the outermost of its type moved on to the bound itself.

        A bound such as 0.1 may round to a number outside the region. None if no input changes.
        """
        region, originals = self._region, self._originals
        moved: dict[int, Fraction] = {}
        for ends, bounds, strict in (
            (self._box.lower, region.lower, region.open_below),
            (self._box.upper, region.upper, region.open_above),
        ):
            places = np.flatnonzero(attempt.typed == ends[originals]).tolist()
            moved |= {i: bounds[originals[i]] for i in places if originals[i] not in strict}
        nearest = attempt.nearest.copy()
        nearest[list(moved)] = list(moved.values())
        typed = self._rounded(nearest)
        if (typed == attempt.typed).all():
            return None
        return Attempt(typed, nearest, {**attempt.exceptions, **moved})

    def _neighbours(self, point: Vector) -> Iterator[Vector]:
        for near in self._nudges(point):
            yield self._to_input_type(near)
            if self._equalities.dependents:
                yield self._to_input_type(np.round(near / self._grid) * self._grid)

    def _nudges(self, point: Vector) -> Iterator[Vector]:
        yield point
        cornered = np.where(point - self._box.lower <= self._near, self._box.lower, point)
        yield np.where(self._box.upper - point <= self._near, self._box.upper, cornered)
        if self._region.constraints:
            for step in _STEPS_INWARD:
                yield point + step * (self._middle - point)

    def _attempt_at(self, typed: Vector) -> Attempt:
        """Where a range holds no number of the input type, a short decimal in it is taken."""
        nearest = typed.copy()
        nearest[self._lacks_number] = self._interior_floats
        return Attempt(self._rounded(nearest), nearest, self._interior_values)

    def _meeting_equalities(self, attempt: Attempt) -> Attempt | None:
        solved = self._equalities.complete(attempt.real())
        if not all(is_within(self._region, i, solved[i]) for i in self._equalities.dependents):
            return None
        real = [solved[original] for original in self._originals]
        nearest = np.array(real, np.float64)
        typed = self._rounded(nearest)
        differ = (i for i, value in enumerate(typed.tolist()) if value != real[i])
        return Attempt(typed, nearest, {index: real[index] for index in differ})

    def _to_input_type(self, point: Vector) -> Vector:
        inside = np.minimum(np.maximum(point, self._box.lower), self._box.upper)
        return self._rounded(inside[self._originals])

    def _rounded(self, point: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return np.array(point.astype(self._input_type), np.float64)

    @cached_property
    def _grid(self) -> float:
        """A spacing so coarse that sums of the inputs on it are numbers of the input type."""
        exponent = np.frexp(self._box.magnitude.max())[1]
        return float(np.ldexp(float(np.finfo(self._input_type).eps), max(exponent, -900)))

    @cached_property
    def _middle(self) -> Vector:
        return self._find_middle()


def is_within(region: Region, index: int, value: Fraction) -> bool:
    lower, upper = region.lower[index], region.upper[index]
    return (lower < value or (lower == value and index not in region.open_below)) and (
        value < upper or (value == upper and index not in region.open_above)
    )


def _distinct(points: Iterator[Vector]) -> Iterator[Vector]:
    seen = set()
    for point in points:
        if (key := point.tobytes()) not in seen and not np.isnan(point).any():
            seen.add(key)
            yield point


def _between(lower: Fraction, upper: Fraction) -> Fraction:
    """A number near the middle of the range, which is a finite decimal if the range has width."""
    if lower == upper:
        return lower
    return round((lower + upper) / 2, (1 // (upper - lower)).bit_length() // 3 + 2)


def _typed_box(region: Region, kind: np.dtype[Any]) -> tuple[Box, np.ndarray[Any, Any]]:
    """The least and greatest number of the type in each range, and the ranges that hold none.

    Those ranges get the number that is nearest to their middle.
    """
    largest = np.finfo(kind).max

    def inward(bounds: Sequence[Fraction], strict: frozenset[int], way: int) -> tuple[Vector, ...]:
        nearest = np.array(bounds, np.float64)
        typed = np.clip(nearest, -largest, largest).astype(kind)
        # Rounding is monotone, so only a tie needs the exact bound. A strict bound also excludes
        # the float that it rounds to, which would print as the bound itself.
        is_outside = way * typed < way * nearest
        for index in np.flatnonzero(typed == nearest).tolist():
            above, below = bounds[index].as_integer_ratio()
            top, bottom = float(typed[index]).as_integer_ratio()
            room = way * (top * below - above * bottom)
            is_outside[index] = room < 0 or index in strict
        with np.errstate(over="ignore"):
            return nearest, np.where(
                is_outside, np.nextafter(typed, kind.type(way * np.inf)), typed
            )

    low, lower = inward(region.lower, region.open_below, 1)
    high, upper = inward(region.upper, region.open_above, -1)
    middle = np.clip(Box(low, high).center, -largest, largest).astype(kind)
    ends = np.where(lower > upper, middle, [lower, upper]).astype(np.float64)
    return Box(ends[0], ends[1]), lower > upper
