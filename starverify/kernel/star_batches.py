"""The compiled work on many finished stars at once.

Over v variables, a form is v coefficients, a center and an error, and a row is v coefficients and
a bound. Past its deadline, each function raises TimeoutError.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.compiled import meetings, predicates, solids, unsafe
from starverify.kernel.shapes import Inputs, Layer, compile_forms

MOST_SOLID_VARIABLES: int = int(solids.MOST_VARIABLES)  # type: ignore[attr-defined]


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


class Meetings(NamedTuple):
    """Each star and alternative that are not proved to be apart, and the deepest point there."""

    stars: Indices
    alternatives: Indices
    depths: Vector
    points: Matrix
    lps: int


def lowest(forms: Matrix, within: Predicates, deadline: float) -> Lowest:
    """The least of `forms[k, i]` in predicate k, over all k. Errors must cover one bound's."""
    return Lowest(*_compiled(within, forms, deadline).lowest(_flat(forms), forms.shape[1]))


def outlines(pairs: Matrix, within: Predicates, tolerance: float, deadline: float) -> Polygons:
    """The image of predicate k under the two forms `pairs[k]`, to within `tolerance`."""
    if pairs.shape[1] != 2:
        raise ValueError("an outline needs two forms")
    return Polygons(*_compiled(within, pairs, deadline).outlines(_flat(pairs), tolerance))


class Margins:
    """`layers` are a stand-in for a star's outputs, and the margins of an unsafe set."""

    def __init__(self, layers: tuple[Layer, Layer], inputs: Inputs) -> None:
        self._shape = len(layers[0].bias), inputs.basis.shape[1] + 2
        self._margins = meetings.Margins(compile_forms(layers, inputs))

    def meetings(
        self, outputs: Matrix, within: Predicates, alternatives: Sequence[Indices], deadline: float
    ) -> Meetings:
        unsafe_set = unsafe.UnsafeSet(alternatives, self._shape[1] - 2)
        found = self._margins.meetings(
            self._checked(outputs), _compiled(within, outputs, deadline), unsafe_set
        )
        stars, which = found[:, :2].astype(np.intp).T
        return Meetings(stars, which, found[:, 2], found[:, 3:], unsafe_set.simplex.solves)

    def forms(self, outputs: Matrix, margins: Indices) -> Matrix:
        """The forms of these margins in each star. Their errors cover the rounding of a row."""
        return np.asarray(self._margins.forms_in(self._checked(outputs), len(outputs), margins))

    def _checked(self, outputs: Matrix) -> Vector:
        if outputs.shape[1:] != self._shape:
            raise ValueError("the stars do not fit the margins")
        return _flat(outputs)


class Solid:
    """A polytope by its vertices. Each cut takes off a hair too much, so that none is flat."""

    def __init__(self, compiled: Any, variables: int) -> None:
        self._solid, self._variables = compiled, variables

    @classmethod
    def box(cls, lower: Vector, upper: Vector) -> Self:
        if not len(lower) == len(upper) <= MOST_SOLID_VARIABLES:
            raise ValueError("the box has too many sides")
        return cls(solids.Solid.box(_flat(lower), _flat(upper)), len(lower))

    def cut(self, rows: Matrix) -> "Solid":
        if rows.shape[1] != self._variables + 1:
            raise ValueError("the rows do not fit the solid")
        return Solid(self._solid.cut(np.ascontiguousarray(rows)), self._variables)

    def is_empty(self) -> bool:
        return not self._solid.count

    def volume(self) -> float:
        return float(self._solid.volume())


def _compiled(within: Predicates, forms: Matrix, deadline: float) -> Any:
    stars, variables = len(forms), forms.shape[2] - 2
    starts = np.concatenate([[0], np.cumsum(within.counts)]).astype(np.intp)
    shapes = within.boxes.shape, within.counts.shape, within.rows.shape
    if shapes != ((stars, 2, variables), (stars,), (starts[-1], variables + 1)):
        raise ValueError("the forms and the predicates do not fit together")
    if (within.counts < 0).any() or not (np.abs(within.boxes) <= 1).all():
        raise ValueError("each predicate must be rows within the unit box")
    return predicates.Predicates(
        variables, _flat(within.boxes), starts, _flat(within.rows), deadline
    )


def _flat(array: Matrix) -> Vector:
    return np.ascontiguousarray(array, np.float64).ravel()
