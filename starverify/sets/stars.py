"""Many stars over the same variables, in arrays that the kernel works through in one call."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple, Self

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.kernel import geometry
from starverify.sets.convex import Box, Polytope, Star, Zonotope


@frozen
class Polytopes:
    """Polytope k is the part of `boxes[k]` that meets the next `counts[k]` of `rows`.

    A box is its lower and its upper corner. A row is its coefficients and then its bound.
    """

    boxes: Matrix
    counts: Indices
    rows: Matrix

    def __post_init__(self) -> None:
        if (
            self.boxes.shape != (len(self), 2, self.variables)
            or (self.counts < 0).any()
            or self.rows.shape != (self.counts.sum(), self.variables + 1)
        ):
            raise ValueError("each polytope needs a box and its count of rows")

    @classmethod
    def of(cls, polytope: Polytope) -> Self:
        box, rows = polytope.box, np.column_stack([polytope.matrix, polytope.bound])
        return cls(np.array([[box.lower, box.upper]]), np.array([len(rows)], np.intp), rows)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = ((part.boxes, part.counts, part.rows) for part in parts)
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    @property
    def variables(self) -> int:
        return int(self.boxes.shape[-1])

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, index: int) -> Polytope:
        rows = self.rows_of(index)
        return Polytope(rows[:, :-1], rows[:, -1], Box(*self.boxes[index]))

    def rows_of(self, index: int) -> Matrix:
        return self.rows[self._ends[index] - self.counts[index] : self._ends[index]]

    def take(self, indices: Indices) -> "Polytopes":
        counts = self.counts[indices]
        shifts = np.repeat(self._ends[indices] - np.cumsum(counts), counts)
        return Polytopes(self.boxes[indices], counts, self.rows[shifts + np.arange(len(shifts))])

    def with_rows(self, rows: Matrix) -> "Polytopes":
        """Add `rows[k]` to polytope k, after its own."""
        more = rows.shape[1]
        added = rows.reshape(-1, self.variables + 1)
        merged = np.insert(self.rows, np.repeat(self._ends, more), added, axis=0)
        return Polytopes(self.boxes, self.counts + more, merged)

    @cached_property
    def _ends(self) -> Indices:
        return np.cumsum(self.counts)


class Extremes(NamedTuple):
    """The minimum of each coordinate and then of its negative: proved, attained, and where."""

    bounds: Vector
    values: Vector
    points: Matrix

    @property
    def ranges(self) -> Box:
        least, most = np.split(self.bounds, 2)
        return Box(least, -most)

    def merged(self, other: "Extremes") -> "Extremes":
        return Extremes(
            np.minimum(self.bounds, other.bounds),
            np.minimum(self.values, other.values),
            np.where((other.values < self.values)[:, None], other.points, self.points),
        )


@frozen
class Stars:
    """`forms[k, i]` is coordinate i of star k: its row of the basis, its center and its error.

    >>> stars = Stars.of(Zonotope.from_box(Box(np.zeros(2), np.ones(2))).to_star())
    >>> stars.extremes().ranges.upper.round(9)
    array([1., 1.])
    """

    forms: Matrix
    predicates: Polytopes

    def __post_init__(self) -> None:
        if self.forms.ndim != 3 or self.forms.shape[::2] != (len(self), self.variables + 2):
            raise ValueError("each star needs a predicate over the variables of its forms")

    @classmethod
    def of(cls, star: Star) -> Self:
        return cls(forms_of(star.zonotope)[None], Polytopes.of(star.predicate))

    @property
    def variables(self) -> int:
        return self.predicates.variables

    def __len__(self) -> int:
        return len(self.predicates)

    def __iter__(self) -> Iterator[Star]:
        for index, forms in enumerate(self.forms):
            yield Star(Zonotope(forms[:, -2], forms[:, :-2], forms[:, -1]), self.predicates[index])

    def take(self, indices: Indices) -> "Stars":
        return Stars(self.forms[indices], self.predicates.take(indices))

    def within(self, limits: Polytope) -> "Stars":
        """The parts whose variables also lie in this polytope. Stars outside its box drop out."""
        boxes, rows = self.predicates.boxes.copy(), Polytopes.of(limits).rows
        boxes[:, 0] = np.maximum(boxes[:, 0], limits.box.lower)
        boxes[:, 1] = np.minimum(boxes[:, 1], limits.box.upper)
        predicates = Polytopes(boxes, self.predicates.counts, self.predicates.rows)
        if len(rows):
            predicates = predicates.with_rows(np.broadcast_to(rows, (len(self), *rows.shape)))
        kept = np.flatnonzero((boxes[:, 0] <= boxes[:, 1]).all(axis=1))
        stars = Stars(self.forms, predicates)
        return stars if len(kept) == len(self) else stars.take(kept)

    def extremes(self, deadline: float = inf) -> Extremes:
        """Proved bounds on the union of the stars, and the variables that come closest to them."""
        signed = np.concatenate([self.forms, -self.forms], axis=1)
        size = np.abs(self.forms) @ np.ones(self.variables + 2)
        slack = self.forms[..., -1] + rounding_error(size, self.variables + 2)
        signed[..., -1] = np.tile(slack, 2)
        return Extremes(*geometry.lowest(signed, self.predicates, deadline))


def forms_of(zonotope: Zonotope) -> Matrix:
    return np.column_stack([zonotope.basis, zonotope.center, zonotope.error])
