"""Bounds on the share of a box that is unsafe, from linear bounds on the margins.

The outputs are the margins, and then their negatives. A plane has a factor for each variable and
then a constant. It bounds an output from below, as a function of independent numbers that are
uniform on [-1/2, 1/2]. So a margin's two planes cut a box into a part where its constraint fails,
a part where it holds, and a slab between them.
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double
from cython.cimports.libc.math import INFINITY, fabs, fmin

# A volume's terms cancel, the more so the smaller the factors are beside the largest.
LEAST_FACTOR = cython.declare(double, 2.0**-14)
LEAST_PRODUCT = cython.declare(double, 2.0**-36)


class Shares:
    def __init__(self, variables: Index, margins: Index, alternatives: list, region) -> None:
        self.arena = Arena()
        self.variables, self.margins, self.alternatives = variables, margins, len(alternatives)
        self.starts = self.arena.indices_of(np.cumsum([0, *map(len, alternatives), len(region)]))
        self.members = self.arena.indices_of(np.concatenate([*alternatives, region]))
        self.sides = cython.cast(
            cython.pointer[Marginal], self.arena.allocate(variables * cython.sizeof(Marginal))
        )
        self.planes = self.arena.doubles(2 * margins * (variables + 1))
        self.chances = self.arena.doubles(2 * margins)
        self.is_marked = self.arena.indices(margins)
        self.listed = self.arena.indices(margins)
        self.rarest = self.arena.indices(self.alternatives + 1)
        self.merged = self.arena.doubles(variables + 1)

    def bound_output(
        self, output: Index, slopes: p_const_double, stride: Index, offset: double
    ) -> None:
        """Take it that the output is at least `slopes . x + offset` in the box."""
        plane, size = self.plane(output), fabs(offset)
        for j in range(self.variables):
            side, slope = self.sides + j, slopes[j * stride]
            plane[j] = move = slope * (side.upper - side.lower)
            skew = max(move * side.behind, -move * side.ahead)
            offset += slope * (side.lower + side.upper) / 2 - skew
            size += 4 * fabs(slope)
        plane[self.variables] = offset - rounding_share(2 * self.variables) * size - underflow()
        self.chances[output] = chance_below(plane, self.variables)

    def combine(self) -> None:
        """From the outputs' chances. Only one that is between 0 and 1 needs its plane."""
        margins = self.margins
        least: double = 0
        count: Index = 0
        for margin in range(margins):
            self.is_marked[margin] = False
        for alternative in range(self.alternatives):
            share = self.all_hold(alternative)
            least = max(least, share.low)
            if share.low == 1:
                for margin in range(margins):
                    self.is_marked[margin] = False
                break
            if share.high > 0:
                self.rarest[count] = self.rarest[alternative]
                count += 1
        self.unsafe = Interval(low=least, high=1 if least == 1 else self.any_of(self.rarest, count))
        self.inside = self.all_hold(self.alternatives)

    def all_hold(self, alternative: Index) -> Interval:
        """Also marks the margins, and notes the one that is least likely to hold."""
        most: double = INFINITY
        count: Index = 0
        for k in range(self.starts[alternative], self.starts[alternative + 1]):
            margin = self.members[k]
            if self.chances[margin] < most:
                most, self.rarest[alternative] = self.chances[margin], margin
            self.listed[count] = self.margins + margin
            count += self.chances[self.margins + margin] > 0
        if most == 0 or count == 0:
            return Interval(low=most > 0, high=most > 0)
        for k in range(count):
            self.is_marked[self.listed[k] - self.margins] = True
        least = 1 - self.any_of(self.listed, count) - rounding_share(0)
        return Interval(low=max(least, 0.0), high=most)

    def any_of(self, outputs: cython.pointer[Index], count: Index) -> double:
        """At least the probability that one of these outputs is at most zero.

        The sum is close for planes that are far apart, and one plane below them all for the others.
        """
        total: double = 0
        for k in range(count):
            if self.chances[outputs[k]] == 1:
                return 1
            total += self.chances[outputs[k]]
        if count < 2:
            return total
        copy(self.merged, self.plane(outputs[0]), self.variables + 1)
        for k in range(1, count):
            self.merge(self.plane(outputs[k]))
        return min(total * (1 + rounding_share(count)), chance_below(self.merged, self.variables))

    def merge(self, other: p_double) -> None:
        """Lower `merged` until it is also below a positive multiple of the other plane."""
        own, last = self.merged, self.variables
        own_size, other_size = underflow(), underflow()
        for j in range(last):
            own_size += fabs(own[j])
            other_size += fabs(other[j])
        scale = own_size / other_size
        radius: double = 0
        for j in range(last):
            radius += fabs(own[j] - scale * other[j]) / 2
        excess = own[last] - scale * other[last]
        low, high = min(excess - radius, 0.0), max(excess + radius, 0.0)
        # The lesser of the two is `own - relu(own - other)`, and this is the ReLU's chord.
        slope = high / max(high - low, underflow())
        size = 2 * own_size + fabs(own[last]) + scale * fabs(other[last])
        for j in range(last + 1):
            own[j] -= slope * (own[j] - scale * other[j])
        own[last] += slope * low - rounding_share(2 * last + 16) * size - 2 * underflow()

    def mass(self) -> Interval:
        """The probability of the whole box."""
        least, most = 1 - rounding_share(self.variables), 1 + rounding_share(self.variables)
        for j in range(self.variables):
            least *= self.sides[j].mass.low
            most *= self.sides[j].mass.high
        return Interval(low=max(least - underflow(), 0.0), high=most + underflow())


def share_below(plane) -> double:
    """`chance_below`, for Python."""
    arena = Arena()
    return chance_below(arena.doubles_of(plane), len(plane) - 1)


@cython.cfunc
@cython.exceptval(check=False)
def chance_below(plane: p_const_double, variables: Index) -> double:
    """At least the probability that a plane is at most zero. It is 1 if the plane is not finite."""
    total: double = 0
    largest: double = 0
    for j in range(variables):
        total += fabs(plane[j])
        largest = max(largest, fabs(plane[j]))
    # The plane is at most zero where the sum of `abs(factor) * u` is at most this, for u in [0, 1].
    limit = total / 2 - plane[variables] + rounding_share(3 * variables + 8) * total
    if not 0 < limit < total:
        return 0 if limit < 0 else 1
    edges = cython.declare(double[EDGE_ROOM])
    scale = 1 / largest
    product: double = 1
    count: Index = 0
    for j in range(variables):
        edges[count] = fabs(plane[j]) * scale
        if not edges[count] >= LEAST_FACTOR:
            continue
        product *= edges[count]
        count += 1
        # Leaving out a factor only adds volume.
        while count > MOST_EDGES or product < LEAST_PRODUCT:
            count -= 1
            product = 1
            for k in range(count):
                edges[k], edges[count] = max(edges[k], edges[count]), min(edges[k], edges[count])
                product *= edges[k]
    if count < 2:
        return fmin(limit * scale / edges[0], 1) if count else 1
    volume = cython.declare(double)
    volume_below(edges, count, limit * scale, cython.address(volume))
    return volume


def volume_below(edges: p_double, count: Index, limit: double, volume: p_double) -> None:
    """At least the volume of `edges . u <= limit` in the unit cube, for two or more positive edges.

    It is the sum, by inclusion and exclusion, of the simplices that the plane cuts from the
    orthants at the cube's corners. They are smallest on the smaller side of the plane.
    """
    total: double = 0
    divisor: double = 1
    for j in range(count):
        total += edges[j]
        divisor *= edges[j] * (j + 1)
    height = min(limit, total - limit)
    # The lanes are the four corners of the first two edges.
    heights = cython.declare(Half[MOST_SQUARES])
    signs = cython.declare(double[MOST_SQUARES])
    lanes: Half = lane_numbers()
    second: Half = by_sign(lanes - 1, 1.0, 0.0)
    first: Half = lanes - 2 * second
    heights[0], signs[0] = height - first * edges[0] - second * edges[1], 1
    squares: Index = 1
    for j in range(2, count):
        for k in range(squares):
            heights[squares + k], signs[squares + k] = heights[k] - edges[j], -signs[k]
        squares *= 2
    sums: Half = each(0.0)
    for k in range(squares):
        base: Half = greater(heights[k], 0.0)
        power: Half = base
        for _ in range(count - 1):
            power *= base
        sums += signs[k] * power
    share = lane_sum(sums * (1 - 2 * first) * (1 - 2 * second))
    # No term is larger than the first, and no height errs by more than its roundings.
    largest: double = 1
    for _ in range(count):
        largest *= fabs(height)
    error = rounding_share((count * (count + 4) + squares) << count) * largest + underflow()
    if height == limit:
        volume[0] = fmin((share + error) / divisor, 1)
    else:
        volume[0] = fmin(1 - (share - error) / divisor + rounding_share(0), 1)
