"""Second-order Taylor models: each neuron is a quadratic in a few variables, plus a remainder.

CROWN pays for the curvature of each neuron, though most of it cancels in an output. Here it does
cancel, and what is lost falls with the cube of the box's size. The remainders go forward through
absolute weights only to find the neurons' ranges. For an output they are back-substituted.

Paper: Makino and Berz, "Taylor Models and Other Validated Functional Inclusion Methods".
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_double, ulonglong
from cython.cimports.libc.math import INFINITY, ceil, fabs, floor, frexp, isfinite, ldexp

# The error of a parabola is bounded on this many pieces of its range.
PIECES = cython.declare(Index, 12)
# A parabola through the points at this share of the radius is close to the best one.
CHEBYSHEV = cython.declare(double, 0.866)

MAX_VARIABLES = MOST_VARIABLES


class TaylorModels:
    def __init__(self, crown: Crown) -> None:
        self.arena = arena = Arena()
        self.crown, self.ranges, self.variables = crown, crown.ranges, crown.variables
        if self.variables > MOST_VARIABLES:
            raise ValueError("there are too many variables")
        self.terms = padded((self.variables + 1) * (self.variables + 2) // 2)
        self.parabolas = cython.cast(
            cython.pointer[Parabola], arena.allocate(cython.sizeof(Parabola) << PARABOLA_BITS)
        )
        neurons = self.ranges.neurons
        self.noise, self.losses = arena.doubles(neurons), arena.doubles(neurons)
        self.moves = arena.lanes(neurons)
        self.values, self.remainders = arena.doubles(neurons * self.terms), arena.doubles(neurons)
        self.arguments, self.radii = arena.doubles(neurons * self.terms), arena.doubles(neurons)

    def lower_bounds(self):
        """As `Crown.lower_bounds` for all the outputs, which must just have been called."""
        last: Layer = self.ranges.layers[len(self.ranges.layers) - 1]
        found = Buffer()
        places = cython.declare(Index[BLOCK])
        self.begin()
        self.expand(self.ranges.low, self.ranges.high)
        for block in range(padded(last.width) // BLOCK):
            lanes: Index = min(last.width - block * BLOCK, BLOCK)
            for lane in range(lanes):
                places[lane] = block * BLOCK + lane
            self.bound_errors(places, lanes)
            for lane in range(lanes):
                self.plane(places[lane], self.crown.error[lane], found.grow(self.variables + 1))
        return found.array().reshape(last.width, -1)

    def begin(self) -> None:
        """Take the relaxed neurons. The later boxes must lie within theirs."""
        layer: Layer
        for layer in self.ranges.layers:
            self.ranges.measure_noise(layer)
        copy(self.noise, self.ranges.noise, self.ranges.neurons)

    def expand(self, lower: p_double, upper: p_double) -> None:
        """Find the outputs' quadratics. It leaves CROWN with the remainders in place of noise."""
        ranges, terms, variables, sizes = self.ranges, self.terms, self.variables, self.sizes
        term = 1 + variables
        for j in range(variables):
            self.center[j] = center = (lower[j] + upper[j]) / 2
            sizes[1 + j] = max(upper[j] - center, center - lower[j]) * (1 + ranges.rounding)
            for k in range(j + 1):
                sizes[term] = sizes[1 + j] * sizes[1 + k] + underflow()
                term += 1
        for k in range(variables):
            j = ranges.live[k]
            fill(self.values + k * terms, 0, terms)
            self.values[k * terms], self.values[k * terms + 1 + j] = self.center[j], 1
            self.remainders[k] = 2 * ranges.rounding * (fabs(self.center[j]) + sizes[1 + j])
        last: Index = len(ranges.layers) - 1
        for index in range(1, last + 1):
            layer: Layer = ranges.layers[index]
            self.add_up(layer)
            for k in range(ranges.live_count[layer.first] if index < last else 0):
                self.apply(layer, k)

    def add_up(self, layer: Layer) -> None:
        link: Link
        ranges, width = self.ranges, layer.end - layer.first
        fill(self.arguments, 0, self.terms * width)
        copy(self.arguments, layer.bias, width)
        copy(self.radii, self.noise + layer.first, width)
        for link in layer.links:
            first = link.source.first
            live, count = ranges.live + first, ranges.live_count[first]
            values = self.values + first * self.terms
            link.by_source.add_products(
                self.arguments, width, self.terms, values, self.terms, live, count
            )
            link.by_source.add_absolute_rows(self.radii, self.remainders + first, live, count)

    def read(self, layer: Layer, place: Index, terms: p_double) -> Spread:
        """Copy out the terms of one argument in the latest layer."""
        variables, sizes = self.variables, self.sizes
        for term in range(self.terms):
            terms[term] = self.arguments[term * (layer.end - layer.first) + place]
        spread, term = Spread(0, 0, 0), 1 + variables
        for j in range(variables):
            spread.linear += fabs(terms[1 + j]) * sizes[1 + j]
            for _ in range(j):
                spread.radius += fabs(terms[term]) * sizes[term]
                term += 1
            spread.middle += terms[term] * sizes[term] / 2
            spread.radius += fabs(terms[term]) * sizes[term] / 2
            term += 1
        spread.radius += rounding_share(MOST_TERMS) * (fabs(terms[0]) + spread.linear)
        spread.radius *= 1 + rounding_share(2 * MOST_TERMS)
        return spread

    def apply(self, layer: Layer, k: Index) -> None:
        """The kth live neuron's value, from its argument."""
        ranges, place = self.ranges, self.ranges.live[layer.first + k]
        i, terms = layer.first + place, self.values + (layer.first + k) * self.terms
        spread, rounding = self.read(layer, place, terms), ranges.rounding
        center, rest = terms[0] + spread.middle, spread.radius + self.radii[place] * (1 + rounding)
        reach = spread.linear + rest
        curve = Parabola(0, 0, 0, 0, ranges.intercept[i], ranges.slope[i], 0, 0)
        if k < ranges.unstable_count[layer.first]:
            # An end that is NaN is not taken.
            low = center - reach if center - reach > ranges.low[i] else ranges.low[i]
            high = center + reach if center + reach < ranges.high[i] else ranges.high[i]
            curve = self.parabola(layer, low, high)
        # The argument is `center`, plus its linear part, plus at most `rest`.
        shift, linear, bend = center - curve.center, spread.linear, curve.bend
        slope = curve.slope + 2 * bend * shift
        furthest = fabs(shift) + reach + fabs(spread.middle)
        size = fabs(curve.value) + (fabs(curve.slope) + 3 * fabs(bend) * furthest) * furthest
        size += fabs(slope) * fabs(center) + layer.intercept_size
        loss = curve.error + fabs(bend) * (2 * linear + rest) * rest
        # This pays for the float64 steps here, and for each sum that the value is a term of.
        loss += 4 * rounding * (size + loss) + underflow()
        self.remainders[layer.first + k] = loss + fabs(slope) * self.radii[place]
        ranges.noise[i] = loss + fabs(slope) * self.noise[i]
        ranges.envelopes[i].chord, self.losses[i] = slope, loss

        terms[0] = curve.value + (curve.slope + bend * shift) * shift - slope * spread.middle
        term = 1 + self.variables
        for j in range(self.variables):
            for other in range(j + 1):
                square = terms[1 + j] * terms[1 + other] * (1 if other == j else 2)
                terms[term] = slope * terms[term] + bend * square
                term += 1
        per_move = 1 / (linear + underflow())
        for j in range(self.variables):
            lanes_of(self.moves + i)[j] = fabs(terms[1 + j]) * self.sizes[1 + j] * per_move
            terms[1 + j] *= slope

    def parabola(self, layer: Layer, low: double, high: double) -> Parabola:
        """A smooth function's range is widened to a grid, so that nearby boxes share the work."""
        if not layer.is_smooth:
            envelope = cython.declare(Envelope)
            enclose(layer, low, high, cython.address(envelope))
            band = offsets(layer, cython.address(envelope), envelope.chord)
            middle, radius = (band.low + band.high) / 2, (band.high - band.low) / 2
            return Parabola(layer.first, low, high, 0, middle, envelope.chord, 0, radius)
        exponent = cython.declare(cython.int)
        frexp(max(high - low, 2.0**-30 * fabs(low), 2.0**-100), cython.address(exponent))
        step = ldexp(1, exponent - 3)
        start, end = floor(low / step), ceil(high / step)
        key = cython.cast(ulonglong, cython.cast(cython.longlong, 16 * start + (end - start)))
        known = self.parabolas + hashed((key << 20) + (layer.first << 8) + exponent, PARABOLA_BITS)
        start, end = min(start * step, low), max(end * step, high)
        if not (known.layer == layer.first and known.low == start and known.high == end):
            known[0] = fitted(layer, start, end)
        # The grid may have left the function's domain.
        return known[0] if known.error < INFINITY else fitted(layer, low, high)

    def bound_errors(self, places: cython.pointer[Index], count: Index) -> None:
        """Set each lane of CROWN's `error` to how far an output may be from its quadratic."""
        crown, last = self.crown, len(self.ranges.layers) - 1
        crown.begin(last)
        for lane in range(count):
            place, i = places[lane], crown.top_first + places[lane]
            self.ranges.noise[i] = self.noise[i] + self.ranges.rounding * self.radii[place]
            crown.add_term(lane, place, 1)
        crown.backward(Slopes.CHORDS)

    def plane(self, place: Index, error: double, form: p_double) -> None:
        """The slopes and the offset of a lower bound on an output."""
        terms = cython.declare(double[MOST_TERMS])
        spread = self.read(self.ranges.layers[self.crown.top], place, terms)
        offset, size = terms[0] + spread.middle, fabs(terms[0]) + fabs(spread.middle)
        for j in range(self.variables):
            form[j] = terms[1 + j]
            offset -= form[j] * self.center[j]
            size += fabs(form[j] * self.center[j])
        loss = spread.radius + error
        form[self.variables] = offset - loss - self.ranges.rounding * (size + loss)

    def add_gains(self, place: Index, weight: double, gains: p_double) -> None:
        """Share what an output's planes lose among the variables."""
        ranges, term = self.ranges, 1 + self.variables
        terms = cython.declare(double[MOST_TERMS])
        self.bound_errors(cython.address(place), 1)
        self.read(ranges.layers[self.crown.top], place, terms)
        for j in range(self.variables):
            for other in range(j + 1):
                loss = weight * fabs(terms[term]) * self.sizes[term] / (2 if other == j else 1)
                gains[j] += loss
                gains[other] += loss
                term += 1
        for index in range(1, self.crown.top):
            first = cython.cast(Layer, ranges.layers[index]).first
            for k in range(ranges.unstable_count[first]):
                i = first + ranges.live[first + k]
                factor = 2 * weight * fabs(lanes_of(self.crown.on_value + i)[0])
                add_scaled(gains, factor * self.losses[i], lanes_of(self.moves + i), BLOCK)


def fitted(layer: Layer, low: double, high: double) -> Parabola:
    """Any slope and bend are sound. The error is infinite where the function has no bound."""
    center, run = (low + high) / 2, CHEBYSHEV * (high - low) / 2
    left, right = activate(layer, center - run), activate(layer, center + run)
    slope = (right - left) / (2 * run)
    bend = (left + right - 2 * activate(layer, center)) / (2 * run * run)
    if not isfinite(slope + bend):
        slope = bend = 0
    polygon = cython.declare(Polygon)
    least, most, end = INFINITY, -INFINITY, low
    for piece in range(1, PIECES + 1):
        start, end = end, min(low + piece * (high - low) / PIECES, high) if piece < PIECES else high
        if not enclose_smooth(layer, start, end, 1, cython.address(polygon)):
            return Parabola(layer.first, low, high, center, 0, 0, 0, INFINITY)
        # Between the polygon's corners, the parabola strays from a line by at most this.
        sag = bend * (end - start) * (end - start) / 4
        for k in range(polygon.count):
            distance = polygon.z[k] - center
            rise, curve = slope * distance, bend * distance * distance
            error = rounding_share(8) * (fabs(polygon.y[k]) + fabs(rise) + fabs(curve) + fabs(sag))
            least = min(least, polygon.y[k] - rise - curve + min(sag, 0.0) - error)
            most = max(most, polygon.y[k] - rise - curve + max(sag, 0.0) + error)
    value, error = (least + most) / 2, (most - least) / 2 + underflow()
    return Parabola(layer.first, low, high, center, value, slope, bend, error)
