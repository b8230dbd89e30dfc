"""A piecewise-linear network on a small box, with only the ReLUs that are unstable there.

Its size falls with the box's, so its parts are bounded in a small share of the time that the whole
network takes. Each row's noise starts with a spare share of the size of its terms. That pays for
every later rounding, since folding adds up the noises as it adds up the sizes.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_double
from cython.cimports.libc.math import fabs


class ReducedBounder(PartBounder):
    def __init__(self, subdomain: Subdomain, shares: Shares, pad) -> None:
        PartBounder.__init__(self, subdomain, shares, pad)
        self.reducer, self.crown = Reducer(subdomain.crown), ReducedCrown(shares.variables)
        self.reducer.pad, self.usual_parts = self.pad, 2**13
        self.networks = cython.cast(
            cython.pointer[Reduced], self.arena.allocate(MOST_LEVELS * cython.sizeof(Reduced))
        )

    def begin(self) -> cython.bint:
        return self.reducer.reduce(self.shares.is_marked, self.networks)

    def bound(self, level: Index) -> None:
        shares, crown, network = self.shares, self.crown, self.networks + level
        for j in range(shares.variables):
            crown.lower[j], crown.upper[j] = shares.sides[j].lower, shares.sides[j].upper
        crown.bound(network)
        for row in range(network.relus, network.rows):
            margin = network.margins[row]
            self.errors[margin] = crown.errors[0][row] + crown.errors[1][row]
            for sign in range(2):
                slopes, offset = crown.slopes[sign][0] + row, crown.offsets[sign][row]
                shares.bound_output(sign * shares.margins + margin, slopes, ROOM, offset)

    def add_gains(self, level: Index, weights: p_double, gains: p_double) -> None:
        crown, network = self.crown, self.networks + level
        moves = cython.declare(double[MOST_VARIABLES])
        for relu in range(network.relus):
            gap = min(-crown.low[relu], crown.high[relu])
            if gap > 0:
                weight: double = 0
                for row in range(network.relus, network.rows):
                    weight += weights[network.margins[row]] * crown.influence[relu][row]
                whole = underflow()
                for j in range(crown.variables):
                    slope = fabs(crown.slopes[0][j][relu]) + fabs(crown.slopes[1][j][relu])
                    moves[j] = slope * (crown.upper[j] - crown.lower[j])
                    whole += moves[j]
                weight *= gap / 4 / whole
                for j in range(crown.variables):
                    gains[j] += weight * moves[j]

    def hand_down(self, level: Index) -> None:
        self.crown.fold(self.networks + level, self.shares.is_marked, self.networks + level + 1)


class Reducer:
    def __init__(self, crown: Crown) -> None:
        self.ranges, self.crown, self.variables = crown.ranges, crown, crown.variables

    def reduce(
        self, is_wanted: cython.pointer[Index], network: cython.pointer[Reduced]
    ) -> cython.bint:
        """From the relaxed neurons, for the wanted margins. False if it does not fit."""
        last: Index = len(self.ranges.layers) - 1
        if not self.list_kinks(network):
            return False
        network.rows = network.relus
        first = cython.cast(Layer, self.ranges.layers[last]).first
        for margin in range(cython.cast(Layer, self.ranges.layers[last]).width // 2):
            if is_wanted[margin]:
                if network.rows == MOST_ROWS:
                    return False
                network.margins[network.rows] = margin
                network.low[network.rows] = network.high[network.rows] = 0
                self.kinks[network.rows] = Kink(last, first + margin, 1, 0, 0, 0)
                network.rows += 1
        network.stride = padded(network.rows)
        fill(network.weights, 0, (1 + self.variables + network.relus) * network.stride)
        start: Index = 0
        while start < network.rows:
            layer, end = self.kinks[start].layer, start
            self.crown.begin(layer)
            while end < min(start + BLOCK, network.rows) and self.kinks[end].layer == layer:
                place = self.kinks[end].neuron - self.crown.top_first
                self.crown.add_term(end - start, place, self.kinks[end].sign)
                end += 1
            self.crown.backward(Slopes.CHORDS)
            for row in range(start, end):
                self.read_row(network, row, row - start)
                if row < network.relus:
                    self.keep_line_noise(self.kinks + row)
            start = end
        return True

    def list_kinks(self, network: cython.pointer[Reduced]) -> cython.bint:
        """The line of each is its flatter piece, so a ReLU's noise is counted only once."""
        ranges = self.ranges
        network.relus = 0
        for index in range(1, len(ranges.layers) - 1):
            layer: Layer = ranges.layers[index]
            for k in range(ranges.unstable_count[layer.first]):
                i = layer.first + ranges.live[layer.first + k]
                low, high = ranges.low[i], ranges.high[i]
                piece = piece_above(layer, low)
                row, at = network.relus, layer.breakpoints[piece]
                if row == MOST_ROWS or is_unstable(layer, at, high):
                    return False
                is_above: cython.bint = fabs(layer.slopes[piece + 1]) < fabs(layer.slopes[piece])
                jump = layer.slopes[piece + 1] - layer.slopes[piece]
                intercept = layer.intercepts[piece + is_above]
                self.kinks[row] = Kink(index, i, -1 if is_above else 1, at, jump, intercept)
                ranges.envelopes[i].chord = layer.slopes[piece + is_above]
                network.low[row] = (1 + rounding_share(0)) * (at - high if is_above else low - at)
                network.high[row] = (1 + rounding_share(0)) * (at - low if is_above else high - at)
                network.relus += 1
        return True

    def keep_line_noise(self, kink: cython.pointer[Kink]) -> None:
        """The kink's own row now has its noise, so later rows need only the share of its line."""
        ranges, i = self.ranges, kink.neuron
        layer: Layer = ranges.layers[kink.layer]
        ranges.noise[i] *= fabs(ranges.envelopes[i].chord) / layer.max_slope
        ranges.noise[i] += 4 * ranges.rounding * ranges.largest[layer.first] + underflow()

    def read_row(self, network: cython.pointer[Reduced], row: Index, lane: Index) -> None:
        ranges, crown, own = self.ranges, self.crown, self.kinks + row
        weights, stride = network.weights + row, network.stride
        bias, noise = crown.constant[lane] - own.sign * own.breakpoint, crown.error[lane]
        size = fabs(crown.constant[lane]) + fabs(own.breakpoint)
        size += network.high[row] - network.low[row]
        for j in range(self.variables):
            weights[(1 + j) * stride] = factor = lanes_of(crown.on_value + j)[lane]
            noise += fabs(factor) * self.pad[j]
            size += fabs(factor)
        for relu in range(network.relus):
            kink = self.kinks + relu
            if kink.layer < own.layer:
                factor = lanes_of(crown.on_value + kink.neuron)[lane]
                weights[(1 + self.variables + relu) * stride] = factor * kink.jump
                bias += factor * kink.intercept
                size += fabs(factor) * (fabs(kink.jump) * network.high[relu] + fabs(kink.intercept))
        weights[0] = bias
        spare = rounding_share(8 * MOST_ROWS + ranges.neurons) * (size + noise)
        network.noise[row] = noise + spare + 2 * underflow()


class ReducedCrown:
    def __init__(self, variables: Index) -> None:
        self.variables = variables

    def bound(self, network: cython.pointer[Reduced]) -> None:
        """Bound each row from both sides, on the box from `lower` to `upper`."""
        relus = network.relus
        for block in range((relus + LANES - 1) // LANES):
            start: Index = block * LANES
            end: Index = min(start + LANES, relus)
            # The ReLUs of one block know each other only by their inherited ranges.
            halves_of(self.low + start)[0] = halves_of(network.low + start)[0]
            halves_of(self.high + start)[0] = halves_of(network.high + start)[0]
            self.relax(start)
            self.backward(network, start, end - 1)
            least = cython.declare(Lanes)
            for sign in range(2):
                least[sign] = halves_of(self.offsets[sign] + start)[0]
                for j in range(self.variables):
                    slope: Half = halves_of(self.slopes[sign][j] + start)[0]
                    least[sign] += lesser(slope * self.lower[j], slope * self.upper[j])
            halves_of(self.low + start)[0] = greater(least[0], halves_of(self.low + start)[0])
            halves_of(self.high + start)[0] = lesser(-least[1], halves_of(self.high + start)[0])
            self.relax(start)
        for block in range((network.rows - relus + LANES - 1) // LANES):
            self.backward(network, relus + block * LANES, relus)

    def relax(self, start: Index) -> None:
        low: Half = lesser(halves_of(self.low + start)[0], 0.0)
        high: Half = greater(halves_of(self.high + start)[0], 0.0)
        slope: Half = high / greater(high - low, underflow())
        halves_of(self.above + start)[0], halves_of(self.lift + start)[0] = slope, -slope * low
        halves_of(self.below + start)[0] = by_sign(high + low, 1.0, 0.0)

    def backward(self, network: cython.pointer[Reduced], start: Index, top: Index) -> None:
        """Back-substitute the rows from `start` on, through the first `top` ReLUs."""
        stride, passed = network.stride, self.passed
        sums = cython.declare(Lanes)
        lifts = cython.declare(Lanes)
        errors = cython.declare(Lanes)
        set_lanes(lifts, 0)
        errors[0] = errors[1] = halves_of(network.noise + start)[0]
        for relu in range(top - 1, -1, -1):
            column = network.weights + (1 + self.variables + relu) * stride
            substitute(sums, column, start, passed, relu + 1, top)
            halves_of(self.influence[relu] + start)[0] = absolute(sums[0]) + absolute(sums[1])
            for sign in range(2):
                factor: Half = sums[sign] * by_sign(sums[sign], self.below[relu], self.above[relu])
                passed[relu][sign] = factor
                lifts[sign] += lesser(sums[sign], 0.0) * self.lift[relu]
                errors[sign] += absolute(factor) * network.noise[relu]
        substitute(sums, network.weights, start, passed, 0, top)
        for sign in range(2):
            halves_of(self.offsets[sign] + start)[0] = sums[sign] + lifts[sign] - errors[sign]
            halves_of(self.errors[sign] + start)[0] = errors[sign]
        for j in range(self.variables):
            substitute(sums, network.weights + (1 + j) * stride, start, passed, 0, top)
            for sign in range(2):
                halves_of(self.slopes[sign][j] + start)[0] = sums[sign]

    def fold(
        self,
        network: cython.pointer[Reduced],
        is_wanted: cython.pointer[Index],
        target: cython.pointer[Reduced],
    ) -> None:
        """The network on the box that was just bounded, with only the wanted margins."""
        stride, weights, fixed = network.stride, target.weights, 1 + self.variables
        copy(weights, network.weights, (fixed + network.relus) * stride)
        copy(target.noise, network.noise, stride)
        kept = cython.declare(Index[MOST_ROWS])
        count: Index = 0
        for relu in range(network.relus):
            if self.low[relu] >= 0:
                users = weights + (fixed + relu) * stride
                for k in range(fixed + count):
                    column = weights + (k if k < fixed else fixed + kept[k - fixed]) * stride
                    add_scaled(column, column[relu], users, stride)
                add_absolute(target.noise, target.noise[relu], users, stride)
            elif self.high[relu] > 0:
                kept[count] = relu
                target.low[count], target.high[count] = self.low[relu], self.high[relu]
                count += 1
        target.relus = count
        for row in range(network.relus, network.rows):
            if is_wanted[network.margins[row]]:
                kept[count], target.margins[count] = row, network.margins[row]
                count += 1
        target.rows, target.stride = count, padded(count)
        for k in range(fixed + target.relus):
            column = weights + (k if k < fixed else fixed + kept[k - fixed]) * stride
            for row in range(count):
                weights[k * target.stride + row] = column[kept[row]]
        for row in range(count):
            target.noise[row] = target.noise[kept[row]]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def substitute(
    sums: cython.pointer[Half],
    column: p_double,
    start: Index,
    passed: cython.pointer[Lanes],
    first: Index,
    top: Index,
) -> cython.void:
    """A column's coefficient in the rows from `start` on, and in their negatives."""
    front: Half = halves_of(column + start)[0]
    back: Half = -front
    for relu in range(top - 1, first - 1, -1):
        front += column[relu] * passed[relu][0]
        back += column[relu] * passed[relu][1]
    sums[0], sums[1] = front, back
