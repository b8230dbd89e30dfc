"""Proved bounds on the probability of a box of variables in [-1, 1], and of a half-space in it."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import EPSILON, Matrix, Vector, floats, rounding_error
from starverify.frozen import frozen
from starverify.graph.operators.operator import Interval

# A half-space's volume has a term for each corner, so only this many variables take part.
_MOST_VARIABLES = 5
# The terms cancel, the more so the smaller a coefficient is beside the largest.
_LEAST_COEFFICIENT = 2.0**-10
# The relative error that the C library's erfc and exp are allowed.
_LIBRARY_ERROR = 64 * EPSILON
_erfc = np.vectorize(math.erfc, otypes=[float])


class Masses(NamedTuple):
    """`whole` bounds each box's probability. Within it, a variable's place from 0 to 1 is a uniform
    number plus at least `-behind` and at most `ahead`."""

    whole: Interval
    behind: Matrix
    ahead: Matrix


class Uniform:
    def masses(self, boxes: Interval) -> Masses:
        widths = boxes.upper - boxes.lower
        # These are powers of two, so the product is exact.
        whole = np.where(widths > 0, widths / 2, 1).prod(axis=1)
        return Masses(Interval(whole, whole), *np.zeros((2, *widths.shape)))


@frozen
class Normal:
    """Variable j is `scale[j] * x + shift[j]` deviations from its mean, and is cut off at -1 and 1.

    Both are within rounding of their true values.
    """

    scale: Vector
    shift: Vector

    def masses(self, boxes: Interval) -> Masses:
        start, end = (self.scale * each + self.shift for each in boxes)
        is_free, mass, total = boxes.lower < boxes.upper, self._between(start, end), self.totals()
        ends = np.where(is_free, [mass.lower / total.upper, mass.upper / total.lower], 1)
        lower, upper = np.minimum(ends, 1).prod(axis=2)
        terms = 2 * len(self.scale)
        lower, upper = lower - rounding_error(lower, terms), upper + rounding_error(upper, terms)
        # The distribution function in a box is the identity at both ends, so it strays from that by
        # at most an eighth of its second derivative, which is the slope of the density.
        start, end = start - self._error, end + self._error
        peak = np.exp(-(np.clip(0, start, end) ** 2) / 2) / math.sqrt(2 * math.pi) + 1e-300
        bend = (1 + 1e-9) * (end - start) ** 2 * peak / mass.lower / 8
        behind, ahead = (np.fmin(bend * np.maximum(z, 0), 1) for z in (end, -start))
        return Masses(Interval(np.maximum(lower, 0), upper), behind, ahead)

    def totals(self) -> Interval:
        """The probability that each variable would lie in [-1, 1] if it were not cut off."""
        return self._between(self.shift - self.scale, self.shift + self.scale)

    @property
    def _error(self) -> Vector:
        return rounding_error(np.abs(self.scale) + np.abs(self.shift), 4)

    def _between(self, start: Matrix, end: Matrix) -> Interval:
        """Mirrored into the upper tail, where erfc has a small relative error."""
        ends = np.where(start + end < 0, [-end, -start], [start, end])
        tails = _erfc(ends / math.sqrt(2)) / 2
        # The logarithm of a tail has a slope of at most |z| + 1.
        shares = _LIBRARY_ERROR + np.expm1(np.minimum(self._error * (abs(ends) + 2), 700))
        mass, error = tails[0] - tails[1], (shares * tails).sum(axis=0) + 1e-300
        return Interval(np.maximum(mass - error, 0), mass + error)


def share_below(factors: Matrix, limits: Vector) -> Vector:
    """An upper bound on the volume of `factors[k] @ u <= limits[k]` in the unit cube, for each k.

    The factors are not negative. It is the sum, by inclusion and exclusion, of the simplices that
    the plane cuts from the orthants at the cube's corners.
    """
    factors = np.sort(factors, axis=1)[:, -_MOST_VARIABLES:]
    count, largest = factors.shape[1], factors[:, -1:]
    scaled = factors / largest
    raised = np.maximum(scaled, _LEAST_COEFFICIENT)
    limits = limits / largest[:, 0] + (raised - scaled).sum(axis=1)
    limits += rounding_error(np.abs(limits) + 2 * count, 2 * count)
    corners = np.array(list(product((0, 1), repeat=count)))
    heights = np.maximum(limits[:, None] - raised @ corners.T, 0)
    terms = heights**count
    # A corner's height errs by at most this, and its term by that times the power's slope.
    step = rounding_error(np.abs(limits), count)[:, None]
    error = (count * step * (heights + step) ** (count - 1)).sum(axis=1)
    error += rounding_error(terms.sum(axis=1), len(corners) + 4 * count)
    shares = (terms @ (-1.0) ** corners.sum(axis=1) + error) / raised.prod(axis=1)
    return floats(np.fmin(shares / math.factorial(count), 1))
