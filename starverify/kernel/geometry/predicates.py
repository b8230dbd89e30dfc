"""LPs over the predicates of many stars.

All arrays come flat. A row is its coefficients and its bound, and a form is its coefficients, its
center and its error.
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double
from cython.cimports.cpython.time import monotonic
from cython.cimports.libc.math import INFINITY, hypot

# Each level of an outline's refinement can double its corners.
DEEPEST = cython.declare(cython.int, 12)


class Predicates:
    """The rows of predicate k are those from `starts[k]` to `starts[k + 1]`."""

    def __init__(self, variables: Index, boxes, starts, rows, deadline: double) -> None:
        self.arena = Arena()
        self.simplex = Simplex(variables)
        self.simplex.deadline = deadline
        self.count, self.variables = len(starts) - 1, variables
        self.boxes, self.starts, self.rows = boxes, starts, rows
        self.objective = self.arena.doubles(variables)

    def load(self, index: Index) -> cython.int:
        """Put one predicate into the simplex."""
        simplex, variables = self.simplex, self.variables
        if monotonic() > simplex.deadline:
            raise TimeoutError
        box = cython.address(self.boxes[2 * index * variables])
        copy(simplex.lower, box, variables)
        copy(simplex.upper, box + variables, variables)
        simplex.rows = 0
        for i in range(self.starts[index], self.starts[index + 1]):
            row = cython.address(self.rows[i * (variables + 1)])
            simplex.add_row(row, row[variables])
        return 0

    def least_in_box(self, form: p_const_double) -> double:
        least: double = 0
        for j in range(self.variables):
            least += min(form[j] * self.simplex.lower[j], form[j] * self.simplex.upper[j])
        return least

    def lowest(self, forms: cython.const[double][::1], width: Index) -> tuple:
        """For each of a star's `width` forms: a bound below it in all the stars, the least value
        that was found, and the point of that value. The errors must cover one bound's rounding."""
        simplex, variables = self.simplex, self.variables
        bounds: double[::1] = np.full(width, INFINITY)
        values: double[::1] = np.full(width, INFINITY)
        points: double[::1] = np.zeros(width * variables)
        for index in range(self.count):
            self.load(index)
            for i in range(width):
                form = cython.address(forms[(index * width + i) * (variables + 2)])
                center, error = form[variables], form[variables + 1]
                least = self.least_in_box(form)
                if center + least < values[i]:
                    least = max(least, simplex.minimize(form, values[i] - center))
                    if simplex.outcome == Outcome.OPTIMAL and center + least < values[i]:
                        values[i] = center + least
                        copy(cython.address(points[i * variables]), simplex.point, variables)
                bounds[i] = min(bounds[i], center + least - error)
        return np.asarray(bounds), np.asarray(values), np.asarray(points).reshape(width, variables)

    def outlines(self, pairs: cython.const[double][::1], tolerance: double) -> tuple:
        """The image of each predicate under two forms, as a polygon that runs anticlockwise and
        lies within `tolerance` of it. Returns each polygon's count of corners, and the corners."""
        sizes, corners = Buffer(), Buffer()
        left = cython.declare(double[2])
        right = cython.declare(double[2])
        for index in range(self.count):
            self.load(index)
            pair = cython.address(pairs[2 * index * (self.variables + 2)])
            # A slanted direction parts the two ends of a polygon that is upright or flat.
            if self.farthest(pair, -0.8, -0.6, left) and self.farthest(pair, 0.8, 0.6, right):
                if hypot(right[0] - left[0], right[1] - left[1]) <= tolerance:
                    self.farthest(pair, -0.6, 0.8, left)
                    self.farthest(pair, 0.6, -0.8, right)
                before = corners.size
                self.refine(pair, left, right, tolerance, DEEPEST, corners)
                self.refine(pair, right, left, tolerance, DEEPEST, corners)
                sizes.push((corners.size - before) // 2)
        return sizes.array().astype(np.intp), corners.array().reshape(-1, 2)

    def farthest(self, pair: p_const_double, x: double, y: double, corner: p_double) -> cython.bint:
        """Find the corner that lies farthest in the direction (x, y). False if there is none."""
        simplex, variables = self.simplex, self.variables
        second = pair + variables + 2
        for j in range(variables):
            self.objective[j] = -x * pair[j] - y * second[j]
        simplex.minimize(self.objective, INFINITY)
        if simplex.outcome != Outcome.OPTIMAL:
            return False
        corner[0], corner[1] = pair[variables], second[variables]
        for j in range(variables):
            corner[0] += pair[j] * simplex.point[j]
            corner[1] += second[j] * simplex.point[j]
        return True

    def refine(
        self,
        pair: p_const_double,
        start: p_double,
        end: p_double,
        tolerance: double,
        depth: cython.int,
        buffer: Buffer,
    ) -> cython.int:
        """Add the corners from `start` up to `end`, by pushing the chord between them outward."""
        corner = cython.declare(double[2])
        x, y = end[1] - start[1], start[0] - end[0]
        length = hypot(x, y)
        if (
            depth
            and length > tolerance
            and self.farthest(pair, x, y, corner)
            and x * (corner[0] - start[0]) + y * (corner[1] - start[1]) > tolerance * length
        ):
            self.refine(pair, start, corner, tolerance, depth - 1, buffer)
            return self.refine(pair, corner, end, tolerance, depth - 1, buffer)
        return buffer.add(start, 2)
