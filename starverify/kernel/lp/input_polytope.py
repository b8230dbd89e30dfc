"""A star's predicate while it is being cut: a box, rows, and some points known to lie inside.

The points are only hints. They show without an LP that a plane crosses the polytope, or that a face
of the box cannot be tightened. No bound is derived from them.
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double
from cython.cimports.libc.math import INFINITY, fabs

# A face with a known point this close, as a share of the box's width, is not worth an LP.
TOUCHING = cython.declare(double, 0.2)


class InputPolytope:
    def __init__(self, variables: Index) -> None:
        self.arena = Arena()
        self.simplex = Simplex(variables)
        self.variables = variables
        self.points = self.arena.doubles(variables * MOST_POINTS)
        self.values = self.arena.doubles(MOST_POINTS)
        self.direction = self.arena.doubles(variables)

    def evaluate(self, form: p_double) -> None:
        """Set `values` to the form at each point, and `least` and `most` to their range."""
        width = padded(self.count)
        fill(self.values, 0, width)
        for j in range(self.variables):
            add_scaled(self.values, form[j], self.points + j * MOST_POINTS, width)
        least, most = INFINITY, -INFINITY
        for k in range(self.count):
            least, most = min(least, self.values[k]), max(most, self.values[k])
        self.least, self.most = least, most

    def minimize(self, form: p_double, enough: double) -> double:
        """A proved lower bound, as `Simplex.minimize` gives it. The optimum joins the points."""
        bound = self.simplex.minimize(form, enough)
        if self.simplex.outcome == Outcome.OPTIMAL:
            self.count = min(self.count + 1, cython.cast(Index, MOST_POINTS))
            for j in range(self.variables):
                self.points[j * MOST_POINTS + self.count - 1] = self.simplex.point[j]
        return bound

    def cut(self, form: p_double, bound: double) -> cython.int:
        """Keep the part where `form . x <= bound`."""
        self.simplex.add_row(form, bound)
        self.evaluate(form)
        kept: Index = 0
        for k in range(self.count):
            for j in range(self.variables):
                self.points[j * MOST_POINTS + kept] = self.points[j * MOST_POINTS + k]
            kept += self.values[k] <= bound
        self.count = kept
        return 0

    def touches(self, variable: Index, face: double) -> cython.bint:
        near = TOUCHING * (self.simplex.upper[variable] - self.simplex.lower[variable])
        gap = INFINITY
        for k in range(self.count):
            gap = min(gap, fabs(self.points[variable * MOST_POINTS + k] - face))
        return gap <= near

    def shrink(self) -> cython.bint:
        """Tighten the box by LPs over the rows. False if the polytope turns out to be empty."""
        lower, upper = self.simplex.lower, self.simplex.upper
        for j in range(self.variables):
            if not self.touches(j, lower[j]):
                self.direction[j] = 1
                lower[j] = max(lower[j], self.minimize(self.direction, INFINITY))
            if lower[j] <= upper[j] and not self.touches(j, upper[j]):
                self.direction[j] = -1
                upper[j] = min(upper[j], -self.minimize(self.direction, INFINITY))
            self.direction[j] = 0
            if lower[j] > upper[j]:
                return False
        self.drop_implied_rows()
        return True

    def drop_implied_rows(self) -> None:
        """Dropping a row can only add points, so this needs no account of rounding."""
        lower, upper = self.simplex.lower, self.simplex.upper
        for i in range(self.simplex.rows - 1, -1, -1):
            row = self.simplex.matrix + i * self.simplex.stride
            most: double = 0
            for j in range(self.variables):
                most += max(row[j] * lower[j], row[j] * upper[j])
            if most <= upper[self.variables + i]:
                self.simplex.remove_row(i)

    def saved_size(self) -> Index:
        return 2 + self.variables * (2 + self.count) + self.simplex.rows * (self.variables + 1)

    def save(self, target: p_double) -> None:
        target[0], target[1] = self.count, self.simplex.rows
        target += 2
        for j in range(self.variables):
            target[0], target[1] = self.simplex.lower[j], self.simplex.upper[j]
            copy(target + 2, self.points + j * MOST_POINTS, self.count)
            target += 2 + self.count
        for i in range(self.simplex.rows):
            target[0] = self.simplex.upper[self.variables + i]
            copy(target + 1, self.simplex.matrix + i * self.simplex.stride, self.variables)
            target += 1 + self.variables

    def load(self, source: p_const_double) -> cython.int:
        self.count = cython.cast(Index, source[0])
        rows = cython.cast(Index, source[1])
        source += 2
        for j in range(self.variables):
            self.simplex.lower[j], self.simplex.upper[j] = source[0], source[1]
            copy(self.points + j * MOST_POINTS, source + 2, self.count)
            source += 2 + self.count
        self.simplex.rows = 0
        for _ in range(rows):
            self.simplex.add_row(source + 1, source[0])
            source += 1 + self.variables
        return 0

    def assign(self, matrix, bound, lower, upper) -> None:
        """The inverse of `arrays`."""
        box, rows = np.column_stack([lower, upper]), np.column_stack([bound, matrix])
        saved: double[::1] = np.concatenate([[0, len(bound)], box.ravel(), rows.ravel()])
        self.load(cython.address(saved[0]))

    def arrays(self) -> tuple:
        """The matrix, the rows' bounds and the box."""
        simplex, variables = self.simplex, self.variables
        matrix = to_array(simplex.matrix, simplex.rows * simplex.stride)
        return (
            matrix.reshape(simplex.rows, simplex.stride)[:, :variables],
            to_array(simplex.upper + variables, simplex.rows),
            to_array(simplex.lower, variables),
            to_array(simplex.upper, variables),
        )
