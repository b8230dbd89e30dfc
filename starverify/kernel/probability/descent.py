"""The probability that an input is in a box and unsafe, by depth-first bisection of that box.

It keeps no box. A box's doubt is the probability that its bounds leave open.
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.time import monotonic
from cython.cimports.libc.math import INFINITY, fabs

# A box that takes this many times the usual parts is left to be split by the caller.
MOST_EXCESS = cython.declare(Index, 4)
# Splitting is of no use if all but this share of a box's doubt comes from noise.
LEAST_OPEN_SHARE = cython.declare(double, 0.2)
# With more doubt than this, a box may be so large that its halves have much less noise.
COARSE_DOUBT = cython.declare(double, 2.0**-10)
# Halves of [-1, 1] down to this width have exact ends.
NARROWEST = cython.declare(double, 2.0**-40)


class Descent:
    def __init__(
        self, subdomain: Subdomain, pad, marginals: Marginals, alternatives: list, region
    ) -> None:
        self.arena = Arena()
        variables, outputs = subdomain.crown.variables, subdomain.margins.width
        self.subdomain, self.marginals = subdomain, marginals
        self.shares = Shares(variables, outputs // 2, alternatives, region)
        layer: Layer
        is_smooth: cython.bint = False
        for layer in subdomain.ranges.layers:
            is_smooth |= layer.is_smooth
        kind = TaylorBounder if is_smooth else ReducedBounder
        kind = kind if variables <= MOST_VARIABLES else PartBounder
        self.bounder = kind(subdomain, self.shares, pad)
        self.weights = self.arena.doubles(self.shares.margins)
        self.chances = self.arena.doubles(MOST_LEVELS * outputs)

    def assess(self, bounded, fineness: double) -> tuple:
        """For each box: its `Totals`, its marked margins, and its variables' skews."""
        lower: cython.const[double][:, :] = bounded.boxes.lower
        upper: cython.const[double][:, :] = bounded.boxes.upper
        slopes: cython.const[double][:, :, ::1] = np.ascontiguousarray(bounded.slopes)
        offsets: cython.const[double][:, :] = bounded.offsets
        least: cython.const[double][:, :] = bounded.least
        shares, count = self.shares, lower.shape[0]
        totals: double[:, ::1] = np.empty((count, cython.sizeof(Totals) // cython.sizeof(double)))
        marks: Index[:, ::1] = np.empty((count, shares.margins), np.intp)
        skews: double[:, ::1] = np.empty((count, shares.variables))
        self.fineness = fineness
        for k in range(count):
            for j in range(shares.variables):
                shares.sides[j] = side = self.marginals.of(j, lower[k, j], upper[k, j])
                skews[k, j] = side.behind + side.ahead
            for output in range(2 * shares.margins):
                shares.chances[output] = 0
                if not least[k, output] > 0:
                    slope = cython.address(slopes[k, output, 0])
                    shares.bound_output(output, slope, 1, offsets[k, output])
            shares.combine()
            for margin in range(shares.margins):
                marks[k, margin] = shares.is_marked[margin]
            found = cython.cast(cython.pointer[Totals], cython.address(totals[k, 0]))
            found[0] = self.assess_whole()
            is_finite: cython.bint = offsets[k, 0] > -INFINITY
            if is_finite and fineness < found.open_doubt <= self.bounder.usual_parts * fineness:
                self.descend(bounded.states[k].tobytes(), found)
        return np.asarray(totals), np.asarray(marks) > 0, np.asarray(skews)

    def assess_whole(self) -> Totals:
        mass = self.shares.mass()
        self.add_box(mass, mass.high * self.doubt())
        return self.finish(1)

    def descend(self, state: bytes, found: cython.pointer[Totals]) -> cython.int:
        """Narrow what was found for the box as a whole."""
        PyErr_CheckSignals()
        if monotonic() > self.subdomain.deadline:
            return 0
        self.subdomain.load(state)
        self.subdomain.relax_layers(False, 0)
        if not self.bounder.begin():
            return 0
        self.noise_may_fall = found.open_doubt > COARSE_DOUBT
        before = self.boxes
        self.last_box = before + MOST_EXCESS * self.bounder.usual_parts
        self.hand_down(0)
        self.visit(0)
        parts = self.finish(self.boxes - before)
        parts.unsafe = common(parts.unsafe, found.unsafe)
        parts.inside = common(parts.inside, found.inside)
        found[0] = parts
        return 0

    def add_box(self, mass: Interval, open_doubt: double) -> None:
        shares, totals = self.shares, cython.address(self.totals)
        totals.unsafe = with_part(totals.unsafe, mass, shares.unsafe)
        totals.inside = with_part(totals.inside, mass, shares.inside)
        totals.open_doubt += open_doubt
        totals.largest_doubt = max(totals.largest_doubt, open_doubt)

    def finish(self, boxes: Index) -> Totals:
        """The totals so far, rounded outward. They then start again."""
        totals, nothing = self.totals, Interval(low=0, high=0)
        self.totals = Totals(nothing, nothing, 0, 0)
        totals.unsafe, totals.inside = widened(totals.unsafe, boxes), widened(totals.inside, boxes)
        return totals

    def doubt(self) -> double:
        """As a share of the box."""
        shares = self.shares
        return shares.unsafe.high - shares.unsafe.low + (shares.inside.high - shares.inside.low)

    def hand_down(self, level: Index) -> None:
        """The parts of a box know which outputs are above zero in all of it."""
        outputs = 2 * self.shares.margins
        for output in range(outputs):
            self.chances[level * outputs + output] = self.shares.chances[output] > 0

    def visit(self, level: Index) -> None:
        """Add the box of `shares.sides` to the totals, or else its halves."""
        shares, outputs = self.shares, 2 * self.shares.margins
        self.boxes += 1
        copy(shares.chances, self.chances + level * outputs, outputs)
        self.bounder.bound(level)
        shares.combine()
        mass = shares.mass()
        doubt = mass.high * self.doubt()
        share = self.open_share() if doubt > 0 else 0.0
        is_open: cython.bint = share > LEAST_OPEN_SHARE and share * doubt > self.fineness
        variable: Index = -1
        if is_open and level + 1 < MOST_LEVELS and self.boxes < self.last_box:
            variable = self.choose(level)
        if variable < 0:
            removable: double = 1.0 if self.noise_may_fall else share * (share > LEAST_OPEN_SHARE)
            self.add_box(mass, removable * doubt)
            return
        self.bounder.hand_down(level)
        self.hand_down(level + 1)
        whole = shares.sides[variable]
        middle = (whole.lower + whole.upper) / 2
        shares.sides[variable] = self.marginals.of(variable, whole.lower, middle)
        self.visit(level + 1)
        shares.sides[variable] = self.marginals.of(variable, middle, whole.upper)
        self.visit(level + 1)
        shares.sides[variable] = whole

    def slab_share(self, margin: Index) -> double:
        """The share of the box that lies between a margin's two planes."""
        chances = self.shares.chances
        return max(chances[margin] + chances[self.shares.margins + margin] - 1, 0.0)

    def open_share(self) -> double:
        """About what share of the doubt does not come from noise. It also sets `weights`."""
        shares, last = self.shares, self.shares.variables
        from_noise: double = 0
        for margin in range(shares.margins):
            self.weights[margin] = 0
            if shares.is_marked[margin]:
                slab = -shares.plane(margin)[last] - shares.plane(shares.margins + margin)[last]
                self.weights[margin] = weight = self.slab_share(margin) / max(slab, underflow())
                from_noise = max(from_noise, weight * self.bounder.errors[margin])
        return max(1 - from_noise / self.doubt(), 0.0)

    def choose(self, level: Index) -> Index:
        """The variable that has most of the neurons' gaps and of the density's skew, or else -1."""
        shares, variables, sides = self.shares, self.shares.variables, self.shares.sides
        gains = cython.declare(double[MOST_VARIABLES])
        fill(gains, 0, MOST_VARIABLES)
        self.bounder.add_gains(level, self.weights, gains)
        explained: double = 0
        for margin in range(shares.margins):
            if shares.is_marked[margin]:
                explained = max(explained, self.slab_share(margin))
        # The rest is lost where planes cross.
        crossing = max(self.doubt() - explained, 0.0) / 2
        for margin in range(shares.margins):
            if not shares.is_marked[margin]:
                continue
            one, other = shares.plane(margin), shares.plane(shares.margins + margin)
            whole = underflow()
            for j in range(variables):
                whole += fabs(one[j]) + fabs(other[j])
            for j in range(variables):
                skew = self.weights[margin] * (sides[j].behind + sides[j].ahead) / 2
                gains[j] += (fabs(one[j]) + fabs(other[j])) * (skew + crossing / whole)
        best: Index = -1
        most: double = 0
        for j in range(variables):
            if gains[j] > most and sides[j].upper - sides[j].lower > NARROWEST:
                best, most = j, gains[j]
        return best


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def with_part(total: Interval, mass: Interval, share: Interval) -> Interval:
    most: double = mass.high * share.high + underflow() * (share.high > 0)
    return Interval(low=total.low + mass.low * share.low, high=total.high + most)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def widened(total: Interval, terms: Index) -> Interval:
    share = rounding_share(terms)
    return Interval(
        low=max(total.low * (1 - share) - underflow(), 0.0), high=total.high * (1 + share)
    )


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def common(one: Interval, other: Interval) -> Interval:
    return Interval(low=max(one.low, other.low), high=min(one.high, other.high))
