"""Proved bounds on the distribution of each variable, which is uniform or Gaussian on [-1, 1]."""

import cython
from cython import Py_ssize_t as Index
from cython import double, ulonglong
from cython.cimports.libc.math import M_PI, M_SQRT1_2, erfc, exp, fabs, fmin, sqrt

# The relative error that the C library's erfc is allowed.
LIBRARY_ERROR = cython.declare(double, 2.0**-46)
# A distribution function is sampled in this many steps.
STEPS = cython.declare(Index, 8)


class Marginals:
    def __init__(self, gaussians) -> None:
        """None, or `scale` and `shift` with `scale * x + shift` deviations from the mean at x."""
        self.arena = Arena()
        self.is_uniform = gaussians is None
        if self.is_uniform:
            return
        self.scale = self.arena.doubles_of(gaussians.scale)
        self.shift = self.arena.doubles_of(gaussians.shift)
        count: Index = len(gaussians.scale)
        self.totals = cython.cast(cython.pointer[Interval], self.arena.doubles(2 * count))
        for j in range(count):
            self.totals[j] = self.between(j, -1, 1)
        self.cache = cython.cast(
            cython.pointer[Marginal], self.arena.allocate(cython.sizeof(Marginal) << CACHE_BITS)
        )

    def least_total(self, variable: Index) -> double:
        """At most the probability that a Gaussian would lie in [-1, 1] if it were not cut off."""
        return self.totals[variable].low

    def describe(self, variable: Index, lower: double, upper: double) -> dict:
        """As `of`, for Python."""
        return self.of(variable, lower, upper)

    def of(self, variable: Index, lower: double, upper: double) -> Marginal:
        """The range comes from halving [-1, 1], or else is the one value of a fixed variable."""
        mass = (upper - lower) / 2 if lower < upper else 1.0
        side = Marginal(variable, lower, upper, 0, 0, Interval(low=mass, high=mass))
        if self.is_uniform or lower == upper:
            return side
        # The middle of a half tells it from every other.
        key = cython.cast(ulonglong, (lower + upper + 2) * 2.0**44) + variable
        known = self.cache + hashed(key, CACHE_BITS)
        if not (known.variable == variable and known.lower == lower and known.upper == upper):
            known[0] = side
            self.measure(known)
        return known[0]

    def measure(self, side: cython.pointer[Marginal]) -> None:
        j, lower, upper = side.variable, side.lower, side.upper
        own, total = self.between(j, lower, upper), self.totals[j]
        side.mass.low = own.low / total.high * (1 - rounding_share(0))
        side.mass.high = fmin(own.high / total.low * (1 + rounding_share(0)), 1)
        behind: double = 0
        ahead: double = 0
        for step in range(1, STEPS):
            place = cython.cast(double, step) / STEPS
            part = self.between(j, lower, lower + place * (upper - lower))
            behind = max(behind, fmin(part.high / own.low, 1) - place + rounding_share(0))
            ahead = max(ahead, place - part.low / own.high + rounding_share(0))
        # A function strays from a chord by at most an eighth of its second derivative, times the
        # square of the chord's width. A rising one also stays between its ends.
        start = self.scale[j] * lower + self.shift[j] - self.error(j)
        end = self.scale[j] * upper + self.shift[j] + self.error(j)
        nearest = min(max(start, 0.0), end)
        peak = exp(-nearest * nearest / 2) / sqrt(2 * M_PI) + 1e-300
        bend = (1 + 1e-9) * (end - start) * (end - start) * peak / own.low / 8
        concave, convex = bend * max(end, 0.0), bend * max(-start, 0.0)
        side.behind = fmin(behind + fmin(concave / (STEPS * STEPS), 1.0 / STEPS), concave)
        side.ahead = fmin(ahead + fmin(convex / (STEPS * STEPS), 1.0 / STEPS), convex)

    def between(self, variable: Index, lower: double, upper: double) -> Interval:
        """Before the cutting off. It is mirrored into the upper tail, where erfc is accurate."""
        scale, shift, error = self.scale[variable], self.shift[variable], self.error(variable)
        start, end = scale * lower + shift, scale * upper + shift
        if start + end < 0:
            start, end = -end, -start
        less, more = 1 - LIBRARY_ERROR, 1 + LIBRARY_ERROR
        least = less * tail(start + error) - more * tail(end - error)
        most = more * tail(start - error) - less * tail(end + error)
        return Interval(low=max(least - 1e-300, 0.0), high=most + 1e-300)

    def error(self, variable: Index) -> double:
        """Of a number of deviations. It includes the rounding of the scale and the shift."""
        return rounding_share(6) * (fabs(self.scale[variable]) + fabs(self.shift[variable]))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def tail(deviations: double) -> double:
    return erfc(deviations * M_SQRT1_2) / 2
