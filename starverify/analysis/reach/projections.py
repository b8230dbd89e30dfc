"""Project sets onto the planes of a plot, as polygons."""

import re
from collections.abc import Sequence
from dataclasses import field
from itertools import combinations, pairwise
from math import inf
from typing import Literal, TypeAlias

import numpy as np

from starverify.arithmetic import Matrix
from starverify.errors import InputError
from starverify.frozen import frozen
from starverify.graph.property import Constraint, Property
from starverify.kernel.geometry import Polygons, outlines
from starverify.sets.convex import Box, Zonotope
from starverify.sets.stars import Stars, forms_of

Side: TypeAlias = Literal["X", "Y"]

_MOST_DEFAULT_PLANES = 4
# As shares of a batch's extent, so below a pixel. A single star may be drawn magnified.
_TOLERANCE, _SINGLE_STAR_TOLERANCE = 5e-4, 1e-6
# A range this narrow, as a share of its magnitude, is rounding and is not to be magnified.
_FLAT = 1e-9


@frozen(eq=True)
class Axis:
    """An input or an output, and what the user calls it."""

    side: Side
    index: int
    title: str = field(default="", compare=False)

    def __str__(self) -> str:
        name = f"{self.side}_{self.index}"
        return f"{self.title} ({name})" if self.title else name


Plane: TypeAlias = tuple[Axis, Axis]


def parse_plane(names: Sequence[str], side: Side, unsafe: Property) -> Plane:
    """Each name is like `Y_4` or `Y_4=Title`. A bare number is on this side."""
    axes = []
    for name in names:
        parts = re.fullmatch(r"\s*(?:([XY])_?)?([0-9]{1,9})\s*(?:=(.*))?", name, re.IGNORECASE)
        if not parts:
            raise InputError(f"--pair takes names like X_0, Y_4 or Y_4=Title, and not {name!r}")
        is_input = (parts[1] or side).upper() == "X"
        axis = Axis("X" if is_input else "Y", int(parts[2]), (parts[3] or "").strip())
        size = unsafe.input_size if is_input else unsafe.output_size
        if axis.index >= size:
            raise InputError(f"--pair names {name}, but the last is {axis.side}_{size - 1}")
        axes.append(axis)
    if axes[0] == axes[1]:
        raise InputError(f"--pair names {axes[0]} twice")
    return axes[0], axes[1]


def output_planes(unsafe: Property) -> list[Plane]:
    """The pairs that the property compares, or else the first output that it names and others."""
    if unsafe.output_size == 1:
        return [(_free_inputs(unsafe)[0], Axis("Y", 0))]
    rows = (row for case in unsafe.cases for rows in case.alternatives for row in rows)
    named = [tuple(index for index, _ in row.outputs) for row in rows]
    pairs = sorted({pair for pair in named if len(pair) == 2})
    if not pairs:
        first, *others = dict.fromkeys([index for row in named for index in row] or [0])
        others = others or [index for index in range(unsafe.output_size) if index != first]
        pairs = [(first, other) for other in others]
    return [(Axis("Y", a), Axis("Y", b)) for a, b in pairs[:_MOST_DEFAULT_PLANES]]


def input_planes(unsafe: Property) -> list[Plane]:
    free = _free_inputs(unsafe)
    if len(free) == 1:
        return [(free[0], Axis("Y", 0))]
    return list(combinations(free, 2) if len(free) == 3 else pairwise(free))[:_MOST_DEFAULT_PLANES]


def _free_inputs(unsafe: Property) -> list[Axis]:
    regions = [case.region for case in unsafe.cases]
    free = (i for i in range(unsafe.input_size) if any(r.lower[i] < r.upper[i] for r in regions))
    return [Axis("X", index) for index in list(free) or [0]]


def project(stars: Stars, inputs: Zonotope, plane: Plane, deadline: float = inf) -> Polygons:
    """A polygon for each star. The stars' first variables give the input through `inputs`."""
    pairs = np.empty((len(stars), 2, stars.variables + 2))
    for place, axis in enumerate(plane):
        if axis.side == "X":
            moved = inputs.select(np.array([axis.index])).with_variables(stars.variables)
            pairs[:, place] = forms_of(moved)
        else:
            pairs[:, place] = stars.forms[:, axis.index]
    ranges = Stars(pairs, stars.predicates).extremes(deadline).ranges
    if ranges.is_empty():
        return Polygons(np.empty(0, np.intp), np.empty((0, 2)))
    extent = np.maximum(2 * ranges.radius, _FLAT * ranges.magnitude)
    tolerance = _TOLERANCE if len(stars) > 1 else _SINGLE_STAR_TOLERANCE
    sizes, corners = outlines(pairs / extent[:, None], stars.predicates, tolerance, deadline)
    return Polygons(sizes, corners * extent)


def unsafe_polygons(unsafe: Property, plane: Plane, view: Box) -> list[Matrix]:
    """For each alternative, the part of the view that meets its constraints on just these axes.

    An alternative with no such constraint would cover the whole view, and is left out.
    """
    window, polygons = Zonotope.from_box(view), []
    for alternative in dict.fromkeys(rows for case in unsafe.cases for rows in case.alternatives):
        rows = [row for each in alternative if (row := _row_in(plane, each))]
        if rows:
            table = np.array(rows)
            stars = Stars.of(window.intersect_halfspaces(table[:, :2], table[:, 2]))
            polygons.append(project(stars, window, (Axis("Y", 0), Axis("Y", 1))).corners)
    return [corners for corners in polygons if len(corners)]


def _row_in(plane: Plane, constraint: Constraint) -> list[float] | None:
    terms = {Axis("X", index): factor for index, factor in constraint.inputs}
    terms |= {Axis("Y", index): factor for index, factor in constraint.outputs}
    if not terms.keys() <= set(plane):
        return None
    return [*(float(terms.get(axis, 0)) for axis in plane), float(constraint.bound)]
