"""What a descent needs of a network, and the way that serves smooth ones: Taylor models."""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_double
from cython.cimports.libc.math import fabs


class PartBounder:
    """It bounds the part in `shares.sides`, which is `level` splits below the descent's box."""

    def __init__(self, subdomain: Subdomain, shares: Shares, pad) -> None:
        """The bounds at x hold for the network's inputs within `pad` of x."""
        self.arena, self.subdomain, self.shares = Arena(), subdomain, shares
        self.pad, self.errors = self.arena.doubles_of(pad), self.arena.doubles(shares.margins)

    def begin(self) -> cython.bint:
        """Take the relaxed subdomain, for the marked margins. False if it does not suit."""
        return False

    def bound(self, level: Index) -> None:
        """Give `shares` the planes of the margins that are still open, and set their `errors`."""

    def add_gains(self, level: Index, weights: p_double, gains: p_double) -> None:
        """Share the neurons' gaps among the variables, with a weight for each margin."""

    def hand_down(self, level: Index) -> None:
        """Prepare for the halves of the part that was just bounded."""


class TaylorBounder(PartBounder):
    def __init__(self, subdomain: Subdomain, shares: Shares, pad) -> None:
        PartBounder.__init__(self, subdomain, shares, pad)
        self.models = TaylorModels(subdomain.crown)
        self.usual_parts = min(2**25 // subdomain.ranges.neurons // subdomain.ranges.neurons, 2**13)

    def begin(self) -> cython.bint:
        subdomain, shares = self.subdomain, self.shares
        for margin in range(shares.margins):
            if shares.is_marked[margin]:
                subdomain.crown.begin(subdomain.last)
                subdomain.crown.add_term(0, margin, 1)
                subdomain.crown.backward(Slopes.CHORDS)
                self.errors[margin] = 2 * subdomain.crown.error[0]
        self.models.begin()
        return True

    def bound(self, level: Index) -> None:
        shares = self.shares
        lower = cython.declare(double[MOST_VARIABLES])
        upper = cython.declare(double[MOST_VARIABLES])
        for j in range(shares.variables):
            lower[j] = max(shares.sides[j].lower - self.pad[j], -1.0)
            upper[j] = min(shares.sides[j].upper + self.pad[j], 1.0)
        self.models.expand(lower, upper)
        self.count = 0
        for margin in range(shares.margins):
            if shares.chances[margin] > 0 and shares.chances[shares.margins + margin] > 0:
                if self.count == BLOCK:
                    self.bound_lanes()
                    self.count = 0
                self.lanes[self.count], self.lanes[self.count + 1] = margin, shares.margins + margin
                self.count += 2
        self.bound_lanes()

    def bound_lanes(self) -> None:
        shares = self.shares
        form = cython.declare(double[MOST_FORM])
        self.models.bound_errors(self.lanes, self.count)
        for lane in range(self.count):
            self.models.plane(self.lanes[lane], self.subdomain.crown.error[lane], form)
            offset = form[shares.variables]
            for j in range(shares.variables):
                offset -= fabs(form[j]) * self.pad[j]
            shares.bound_output(self.lanes[lane], form, 1, offset)

    def add_gains(self, level: Index, weights: p_double, gains: p_double) -> None:
        for margin in range(self.shares.margins):
            if weights[margin] > 0:
                self.models.add_gains(margin, weights[margin], gains)
