"""Exact linear feasibility, with strict inequalities, in integers."""

from fractions import Fraction
from math import gcd
from typing import Self

import numpy as np

from starverify.frozen import frozen
from starverify.verification.rational.arrays import Integers

# The coordinates are 1, an infinitesimal, and then the variables.
_VERTEX, _SHIFT, _FIRST_EDGE = 0, 1, 2


@frozen
class Polyhedron:
    """The points t of [0, 1]^n that meet some inequalities. It is never empty.

    A *form* is a constant and then a factor for each variable. A strict inequality asks that its
    form be at least an infinitesimal e, so that each of `rows` says `row . (1, e, t) >= 0`.

    The rows that `tight` lists make a cone around the polyhedron. `generators` holds its vertex,
    the vertex's shift for each e, and the edge that leaves each tight row, all up to positive
    factors. The vertex meets every row.
    """

    rows: Integers
    tight: tuple[int, ...]
    generators: Integers

    @classmethod
    def unit_cube(cls, variables: int) -> Self:
        axes = np.eye(_FIRST_EDGE + variables, dtype=int).astype(object)
        faces = np.vstack([axes[_FIRST_EDGE:], axes[_VERTEX] - axes[_FIRST_EDGE:]])
        return cls(faces, tuple(range(variables)), axes)

    def where(self, form: Integers, strict: bool) -> "Polyhedron | None":
        """The part where the form is positive or, unless strict, zero. None if there is none.

        This is the dual simplex with no objective. It tries the edges that repair most, and then
        turns to the rule of least indices, which cannot cycle.
        """
        row = np.array([form[0], -int(strict), *form[1:]], object)
        rows, tight = np.vstack([self.rows, _reduced(row)]), list(self.tight)
        generators, greedy_steps = self.generators, 2 * len(tight)
        while (broken := _first_broken(rows, generators)) is not None:
            rates = generators @ rows[broken]
            repairs = [edge for edge, rate in enumerate(rates[_FIRST_EDGE:]) if rate > 0]
            if not repairs:
                return None
            if (greedy_steps := greedy_steps - 1) > 0:
                edge = max(repairs, key=lambda edge: _steepness(generators, rates, edge))
            else:
                edge = min(repairs, key=tight.__getitem__)
            tight[edge] = broken
            generators = _pivoted(generators, rates, _FIRST_EDGE + edge)
        return Polyhedron(rows, tuple(tight), generators)

    def has_positive(self, form: Integers) -> bool:
        """Whether the form is above zero anywhere. The cube and the vertex spare most pivots."""
        constant, factors = form[0], form[1:]
        if constant + sum(factor for factor in factors if factor > 0) <= 0:
            return False
        vertex = self.generators[_VERTEX]
        is_at_vertex = constant * vertex[0] + factors @ vertex[_FIRST_EDGE:] > 0
        return is_at_vertex or self.where(form, strict=True) is not None

    def point(self) -> list[Fraction]:
        """The vertex, shifted half as far off the strict rows as the other rows allow."""
        vertex, shift = self.generators[:_FIRST_EDGE]
        limits = zip(self.rows @ vertex, self.rows @ shift, strict=True)
        ends = (Fraction(room, -2 * rate) for room, rate in limits if rate < 0)
        return list((vertex + min(ends, default=Fraction(0)) * shift)[_FIRST_EDGE:] / vertex[0])


def _first_broken(rows: Integers, generators: Integers) -> int | None:
    for index, room in enumerate(rows @ generators[_VERTEX]):
        if room < 0 or (room == 0 and rows[index] @ generators[_SHIFT] < 0):
            return index
    return None


def _steepness(generators: Integers, rates: Integers, edge: int) -> int:
    return int(rates[_FIRST_EDGE + edge] // max(map(abs, generators[_FIRST_EDGE + edge])))


def _pivoted(generators: Integers, rates: Integers, pivot: int) -> Integers:
    """Move each other generator along the pivot's edge, until the row's rate on it is zero."""
    moved = generators.copy()
    for index, rate in enumerate(rates):
        if rate and index != pivot:
            moved[index] = _reduced(rates[pivot] * generators[index] - rate * generators[pivot])
    return moved


def _reduced(integers: Integers) -> Integers:
    return integers // (gcd(*integers) or 1)
