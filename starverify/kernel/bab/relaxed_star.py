"""The approximate star of one subdomain and one alternative, as a warm-started LP.

Its variables are the subdomain's, one for each unstable neuron, and one for the excess of the
largest margin over the first. Narrowing a neuron's range only changes the bounds of its rows, so a
few pivots lead from one node of the tree to the next. A node is those ranges, packed as bytes.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.math import fabs

# Slopes closer than this would give the same row.
SAME_SLOPE = cython.declare(double, 1e-12)
# If the proved bound is this far below the tableau's, in relative terms, the LP is solved afresh.
MAX_DRIFT = cython.declare(double, 1e-9)


class RelaxedStar:
    """The subdomain must have just been relaxed."""

    def __init__(self, subdomain: Subdomain, alternative: tuple) -> None:
        self.arena = Arena()
        self.layers = subdomain.ranges.layers
        self.inputs = subdomain.polytope.variables
        unstable = subdomain.ranges.count_unstable()
        self.simplex = Simplex(self.inputs + unstable + 1)
        self.stride = self.simplex.stride
        self.neurons = cython.cast(
            cython.pointer[UnstableNeuron],
            self.arena.allocate(unstable * cython.sizeof(UnstableNeuron)),
        )
        self.rows = cython.cast(
            cython.pointer[Row], self.arena.allocate(MOST_ROWS * unstable * cython.sizeof(Row))
        )
        self.forms = self.arena.doubles(unstable * self.stride)
        self.objective = self.arena.doubles(self.stride)
        self.row = self.arena.doubles(self.stride)
        self.ends = self.arena.doubles(2 * unstable)
        predicate = subdomain.polytope.simplex
        self.simplex.reserve(2 * unstable + predicate.rows + len(alternative))
        for index in range(1, subdomain.last):
            self.add_layer(subdomain, index)
        for index in range(2, subdomain.last):
            self.add_earlier_splits(subdomain, index)
        self.add_margins(subdomain, alternative)
        copy(self.simplex.lower, predicate.lower, self.inputs)
        copy(self.simplex.upper, predicate.upper, self.inputs)
        fill(self.row, 0, self.stride)
        for i in range(predicate.rows):
            copy(self.row, predicate.matrix + i * predicate.stride, self.inputs)
            self.simplex.add_row(self.row, predicate.upper[self.inputs + i])
        self.whole = self.node()

    def add_layer(self, subdomain: Subdomain, index: Index) -> cython.int:
        ranges, crown = subdomain.ranges, subdomain.crown
        layer: Layer = self.layers[index]
        unstable, earlier = ranges.unstable_count[layer.first], self.count
        for block in range((unstable + BLOCK - 1) // BLOCK):
            places = ranges.live + layer.first + block * BLOCK
            lanes: Index = min(unstable - block * BLOCK, BLOCK)
            crown.begin(index)
            for lane in range(lanes):
                crown.add_term(lane, places[lane], 1)
            crown.backward(Slopes.CHORDS)
            for lane in range(lanes):
                k, i = self.count, layer.first + places[lane]
                neuron, envelope = self.neurons + k, ranges.envelopes + i
                band = offsets(layer, envelope, envelope.chord)
                neuron.layer, neuron.index, neuron.chord = index, i, envelope.chord
                neuron.middle, neuron.radius = (
                    (band.high + band.low) / 2,
                    (band.high - band.low) / 2,
                )
                neuron.radius += rounding_share(1) * (fabs(band.low) + fabs(band.high))
                form = self.forms + k * self.stride
                neuron.center = self.read_form(subdomain, lane, earlier, form)
                neuron.error = crown.error[lane]
                neuron.size = fabs(neuron.center) + absolute_sum(form, self.stride)
                self.add_rows(k, envelope)
                self.narrow(k, ranges.low[i], ranges.high[i])
                self.count += 1
        return 0

    def add_earlier_splits(self, subdomain: Subdomain, index: Index) -> cython.int:
        """A row for each neuron that an earlier split has fixed on one piece."""
        ranges, crown = subdomain.ranges, subdomain.crown
        layer: Layer = self.layers[index]
        earlier: Index = 0
        while earlier < self.count and self.neurons[earlier].layer < index:
            earlier += 1
        for place in range(layer.width):
            for b in range(layer.breakpoint_count):
                point = layer.breakpoints[b]
                for side in range(2):
                    if point == (ranges.low if side else ranges.high)[layer.first + place]:
                        sign = -1.0 if side else 1.0
                        crown.begin(index)
                        crown.add_term(0, place, sign)
                        crown.backward(Slopes.CHORDS)
                        center = self.read_form(subdomain, 0, earlier, self.row)
                        error = crown.error[0] + rounding_share(1) * fabs(point)
                        self.simplex.add_row(self.row, sign * point - center + error)
        return 0

    def read_form(
        self, subdomain: Subdomain, lane: Index, neurons: Index, form: p_double
    ) -> double:
        """Write a lane's coefficients on the star's variables to `form`. Returns its constant."""
        crown = subdomain.crown
        fill(form, 0, self.stride)
        crown.read(lane, form)
        center = crown.constant[lane]
        for k in range(neurons):
            factor = lanes_of(crown.on_value + self.neurons[k].index)[lane]
            form[self.inputs + k] = factor * self.neurons[k].radius
            center += factor * self.neurons[k].middle
        return center

    def add_rows(self, k: Index, envelope: cython.pointer[Envelope]) -> cython.int:
        """A row along each piece in range, and along each other edge of the hull."""
        neuron = self.neurons + k
        layer: Layer = self.layers[neuron.layer]
        neuron.first_row = neuron.end_row = self.simplex.rows
        if not layer.is_smooth:
            for corner in range(CORNERS - 1):
                if envelope.z[corner] < envelope.z[corner + 1]:
                    self.add_row(k, layer.slopes[piece_above(layer, envelope.z[corner])])
        for side in range(2):
            edge = envelope.above if side else envelope.below
            if edge.turn != 0 or edge.slope != neuron.chord:
                self.add_row(k, edge.slope)
                self.add_row(k, edge.slope + edge.turn)
        return 0

    def add_row(self, k: Index, slope: double) -> cython.int:
        neuron = self.neurons + k
        for r in range(neuron.first_row, neuron.end_row):
            if fabs(self.rows[r].slope - slope) < SAME_SLOPE:
                return 0
        tilt = neuron.chord - slope
        fill(self.row, 0, self.stride)
        add_scaled(self.row, tilt, self.forms + k * self.stride, self.stride)
        self.row[self.inputs + k] = neuron.radius
        size = fabs(tilt) * neuron.size + fabs(neuron.middle) + neuron.radius
        error = fabs(tilt) * neuron.error + rounding_share(8) * size
        row = self.rows + neuron.end_row
        row.slope, row.shift, row.error = slope, tilt * neuron.center + neuron.middle, error
        neuron.end_row += 1
        return self.simplex.add_row(self.row, 0)

    def add_margins(self, subdomain: Subdomain, alternative: tuple) -> cython.int:
        """Minimise the first margin plus an excess, subject to no other margin passing that."""
        crown, excess = subdomain.crown, self.simplex.columns - 1
        first_row = self.simplex.rows
        most: double = 0
        self.offset = -1
        for k in range(len(alternative)):
            crown.begin(subdomain.last)
            crown.add_term(0, alternative[k], 1)
            if k:
                crown.add_term(0, alternative[0], -1)
            crown.backward(Slopes.CHORDS)
            form = self.row if k else self.objective
            least = self.read_form(subdomain, 0, self.count, form) - crown.error[0]
            if k:
                self.simplex.add_row(form, -least)
                most = max(most, 2 * (absolute_sum(form, self.stride) + fabs(least)))
            else:
                self.offset, self.noise = least, crown.error[0]
        self.objective[excess], self.simplex.lower[excess] = most, 0
        for r in range(first_row, self.simplex.rows):
            self.simplex.matrix[r * self.stride + excess] = -most
            self.simplex.size[self.simplex.columns + r] += most
            self.simplex.lower[self.simplex.columns + r] -= 2 * most
        return 0

    def row_bounds(self, r: Index, layer: Layer, envelope: cython.pointer[Envelope]) -> Interval:
        row = self.rows[r]
        band = offsets(layer, envelope, row.slope)
        return Interval(
            low=band.low - row.shift - row.error, high=band.high - row.shift + row.error
        )

    def narrow(self, k: Index, low: double, high: double) -> None:
        layer: Layer = self.layers[self.neurons[k].layer]
        envelope = cython.declare(Envelope)
        enclose(layer, low, high, cython.address(envelope))
        self.ends[2 * k], self.ends[2 * k + 1] = low, high
        for r in range(self.neurons[k].first_row, self.neurons[k].end_row):
            bounds = self.row_bounds(r, layer, cython.address(envelope))
            self.simplex.lower[self.simplex.columns + r] = bounds.low
            self.simplex.upper[self.simplex.columns + r] = bounds.high

    def solve(self, node: bytes, deadline: double) -> double:
        """A proved lower bound on the largest margin. It stops once that is above zero."""
        simplex = self.simplex
        simplex.deadline = deadline
        ends = cython.cast(p_const_double, PyBytes_AS_STRING(node))
        for k in range(self.count):
            if ends[2 * k] != self.ends[2 * k] or ends[2 * k + 1] != self.ends[2 * k + 1]:
                self.narrow(k, ends[2 * k], ends[2 * k + 1])
        if simplex.solves:
            simplex.resume()
            simplex.solve(-self.offset)
            drift = fabs(simplex.value[simplex.rows] - simplex.bound)
            is_optimal = simplex.outcome == Outcome.OPTIMAL
            if simplex.bound + self.offset > 0 or (is_optimal and drift <= self.resolution()):
                return simplex.bound + self.offset
        return simplex.minimize(self.objective, -self.offset) + self.offset

    def resolution(self) -> double:
        """The least change in the bound that is more than the LP's noise."""
        return MAX_DRIFT * (self.simplex.objective_size + fabs(self.offset)) + underflow()

    def point(self):
        return to_array(self.simplex.point, self.inputs)

    def node(self) -> bytes:
        size: Index = 2 * self.count * cython.sizeof(double)
        return PyBytes_FromStringAndSize(cython.cast(cython.p_char, self.ends), size)

    def impose(self, subdomain: Subdomain) -> None:
        """Add the splits of the node just solved to the subdomain that this star was built from."""
        simplex, ranges = self.simplex, subdomain.ranges
        for k in range(self.count):
            neuron = self.neurons + k
            place = neuron.index - cython.cast(Layer, self.layers[neuron.layer]).first
            if self.ends[2 * k] > ranges.low[neuron.index]:
                subdomain.hold(neuron.layer, place, -1, -self.ends[2 * k])
            if self.ends[2 * k + 1] < ranges.high[neuron.index]:
                subdomain.hold(neuron.layer, place, 1, self.ends[2 * k + 1])
        # The proof of the bound is a linear bound on the margin, and so a cut.
        limit, size = -(simplex.bound + self.offset), fabs(simplex.bound) + fabs(self.offset)
        for j in range(self.inputs):
            factor = simplex.residual[j]
            limit += min(factor * simplex.lower[j], factor * simplex.upper[j])
            size += fabs(factor)
        subdomain.polytope.cut(simplex.residual, limit + rounding_share(self.inputs + 2) * size)
