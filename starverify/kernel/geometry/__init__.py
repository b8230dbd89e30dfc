"""Ranges, 2-D projections and volumes of many finished stars at once.

Over v variables, a form is v coefficients, a center and an error, and a row is v coefficients and
a bound. Past its deadline, each function raises TimeoutError.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.base import flat
from starverify.kernel.geometry import predicates, vertex_polytope

MAX_VERTEX_VARIABLES: int = int(vertex_polytope.MOST_VARIABLES)  # type: ignore[attr-defined]


class Predicates(Protocol):
    """Predicate k is `boxes[k]`, which is its two ends, and the next `counts[k]` of `rows`."""

    @property
    def boxes(self) -> Matrix: ...
    @property
    def counts(self) -> Indices: ...
    @property
    def rows(self) -> Matrix: ...


class Lowest(NamedTuple):
    """For each form: a proved bound, the least value that was found, and that value's point."""

    bounds: Vector
    values: Vector
    points: Matrix


class Polygons(NamedTuple):
    """Polygon k is the next `sizes[k]` of `corners`, anticlockwise."""

    sizes: Indices
    corners: Matrix


def lowest(forms: Matrix, within: Predicates, deadline: float) -> Lowest:
    """The least of `forms[k, i]` in predicate k, over all k. Errors must cover one bound's."""
    return Lowest(*compile_predicates(within, forms, deadline).lowest(flat(forms), forms.shape[1]))


def outlines(pairs: Matrix, within: Predicates, tolerance: float, deadline: float) -> Polygons:
    """The image of predicate k under the two forms `pairs[k]`, to within `tolerance`."""
    if pairs.shape[1] != 2:
        raise ValueError("an outline needs two forms")
    return Polygons(*compile_predicates(within, pairs, deadline).outlines(flat(pairs), tolerance))


class VertexPolytope:
    """A polytope by its vertices. Each cut is moved slightly inward, so that none is flat."""

    def __init__(self, compiled: Any, variables: int) -> None:
        self._polytope, self._variables = compiled, variables

    @classmethod
    def box(cls, lower: Vector, upper: Vector) -> Self:
        if not len(lower) == len(upper) <= MAX_VERTEX_VARIABLES:
            raise ValueError("the box has too many sides")
        return cls(vertex_polytope.VertexPolytope.box(flat(lower), flat(upper)), len(lower))

    def cut(self, rows: Matrix) -> "VertexPolytope":
        if rows.shape[1] != self._variables + 1:
            raise ValueError("the rows do not fit the polytope")
        return VertexPolytope(self._polytope.cut(np.ascontiguousarray(rows)), self._variables)

    def is_empty(self) -> bool:
        return not self._polytope.count

    def volume(self) -> float:
        return float(self._polytope.volume())


def compile_predicates(within: Predicates, forms: Matrix, deadline: float) -> Any:
    stars, variables = len(forms), forms.shape[2] - 2
    starts = np.concatenate([[0], np.cumsum(within.counts)]).astype(np.intp)
    shapes = within.boxes.shape, within.counts.shape, within.rows.shape
    if shapes != ((stars, 2, variables), (stars,), (starts[-1], variables + 1)):
        raise ValueError("the forms and the predicates do not fit together")
    if (within.counts < 0).any() or not (np.abs(within.boxes) <= 1).all():
        raise ValueError("each predicate must be rows within the unit box")
    return predicates.Predicates(variables, flat(within.boxes), starts, flat(within.rows), deadline)
