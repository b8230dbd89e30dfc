"""A quick test in floats, which rejects most points before the exact test."""

from collections.abc import Sequence

import numpy as np

from starverify.arithmetic import Vector, rounding_error
from starverify.graph.property import Constraint


class Screen:
    """Filters out the alternatives that a point misses by more than rounding. It proves nothing."""

    def __init__(self, alternatives: Sequence[Sequence[Constraint]], input_size: int) -> None:
        self._alternatives = alternatives
        # Alternatives share their constraints, and hashing the fractions would be slow.
        distinct = {id(each): each for alternative in alternatives for each in alternative}
        rows = {key: row for row, key in enumerate(distinct)}
        self._members = np.array([rows[id(c)] for each in alternatives for c in each], np.intp)
        self._owners = np.repeat(np.arange(len(alternatives)), list(map(len, alternatives)))
        terms = [
            (row, first + index, float(factor))
            for row, constraint in enumerate(distinct.values())
            for first, part in ((0, constraint.inputs), (input_size, constraint.outputs))
            for index, factor in part
        ]
        table = np.array(terms).reshape(-1, 3).T
        (self._rows, self._columns), self._factors = table[:2].astype(np.intp), table[2]
        self._longest = int(np.bincount(self._rows).max(initial=0))
        bounds = np.array([constraint.bound for constraint in distinct.values()], np.float64)
        self._stated_bounds = bounds
        self._bounds = bounds + rounding_error(np.abs(bounds), terms=1)

    def possible_at(
        self, point: Vector, lowest: Vector, highest: Vector
    ) -> list[Sequence[Constraint]]:
        """The alternatives that may hold at this input, for some output between the two."""
        low, high = (np.concatenate([point, end])[self._columns] for end in (lowest, highest))
        # A sum that overflows to NaN filters nothing out.
        with np.errstate(all="ignore"):
            terms = np.minimum(self._factors * low, self._factors * high)
            terms -= rounding_error(np.abs(terms), self._longest + 2)
        fails = np.bincount(self._rows, terms, len(self._bounds)) > self._bounds
        failures = np.bincount(self._owners, fails[self._members], len(self._alternatives))
        return [self._alternatives[index] for index in np.flatnonzero(failures == 0).tolist()]

    def margin_at(self, point: Vector, output: Vector) -> float:
        """The least of the alternatives' largest margins. It is at most zero where one may hold."""
        with np.errstate(all="ignore"):
            terms = self._factors * np.concatenate([point, output])[self._columns]
            margins = np.bincount(self._rows, terms, len(self._bounds)) - self._stated_bounds
        largest = np.full(len(self._alternatives), -np.inf)
        np.maximum.at(largest, self._owners, np.nan_to_num(margins, nan=np.inf)[self._members])
        return float(largest.min(initial=np.inf))
