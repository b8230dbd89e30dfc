"""Cheap scores that choose the input or neuron to split, and a few trial points.

A neuron's score is the width of its relaxation times its CROWN coefficient, as in BaBSR (Bunel et
al., "Branch and Bound for Piecewise Linear Neural Network Verification"). The subdomain must have
just been relaxed. A poor choice costs time, and cannot make a verdict wrong.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.libc.math import INFINITY


class BranchingHeuristic:
    def __init__(self, subdomain: Subdomain) -> None:
        self.arena = Arena()
        self.subdomain, self.ranges, self.crown = subdomain, subdomain.ranges, subdomain.crown
        self.variables = subdomain.polytope.variables
        self.gaps = self.arena.doubles(subdomain.ranges.neurons)
        self.gains = self.arena.doubles(self.variables)
        self.best_point = self.arena.doubles(self.variables)

    def choose_neuron(self, alternatives: tuple) -> tuple:
        """The layer, index and split point of the neuron with the widest gap."""
        self.measure_gaps(alternatives)
        layer: Layer = self.ranges.layers[self.widest_layer]
        low, high = self.ranges.low[self.widest_neuron], self.ranges.high[self.widest_neuron]
        point = split_point(layer, low, high, (low + high) / 2)
        return self.widest_layer, self.widest_neuron - layer.first, point

    def choose_input(self, alternatives: tuple) -> tuple:
        """The variable to bisect, its width, and whether the best trial point is above."""
        simplex = self.subdomain.polytope.simplex
        self.measure_gaps(alternatives)
        for block in range((self.variables + BLOCK - 1) // BLOCK):
            start: Index = block * BLOCK
            self.share_gaps(start, min(self.variables - start, BLOCK))
        best: Index = 0
        for j in range(self.variables):
            best = j if self.gains[j] > self.gains[best] else best
        lower, upper = simplex.lower[best], simplex.upper[best]
        is_above = 2 * self.best_point[best] > lower + upper
        return best, upper - lower, is_above

    def measure_gaps(self, alternatives: tuple) -> cython.int:
        """Score each neuron, and note the best. Margins that are nearly refuted weigh most."""
        subdomain, ranges, crown = self.subdomain, self.ranges, self.crown
        place: Index
        lane: Index = 0
        low = ranges.low + subdomain.margins.first
        crown.begin(subdomain.last)
        for alternative in alternatives:
            nearest = subdomain.bound_of(alternative) - underflow()
            for place in alternative:
                crown.add_term(lane % BLOCK, place, nearest / (low[place] - underflow()))
                lane += 1
        crown.backward(Slopes.ADAPTIVE)
        widest: double = -1
        for index in range(1, subdomain.last):
            layer: Layer = ranges.layers[index]
            for k in range(ranges.unstable_count[layer.first]):
                i = layer.first + ranges.live[layer.first + k]
                band = offsets(layer, ranges.envelopes + i, ranges.envelopes[i].chord)
                factor = absolute_sum(lanes_of(crown.on_value + i), BLOCK)
                self.gaps[i] = factor * (band.high - band.low)
                if self.gaps[i] > widest:
                    widest, self.widest_layer, self.widest_neuron = self.gaps[i], index, i
        return 0

    def share_gaps(self, start: Index, lanes: Index) -> None:
        """Share each gap among these variables, by how far each of them moves the neuron."""
        ranges, crown, simplex = self.ranges, self.crown, self.subdomain.polytope.simplex
        fill(lanes_of(crown.value), 0, self.variables * BLOCK)
        fill(self.gains + start, 0, BLOCK)
        for lane in range(lanes):
            j = start + lane
            lanes_of(crown.value + j)[lane] = simplex.upper[j] - simplex.lower[j]
        crown.forward(self.subdomain.last - 1, Rule.LINEARISED)
        for index in range(1, self.subdomain.last):
            first = cython.cast(Layer, ranges.layers[index]).first
            for k in range(ranges.unstable_count[first]):
                i = first + ranges.live[first + k]
                moves = lanes_of(crown.argument + i)
                whole = ranges.high[i] - ranges.low[i]
                if self.variables <= BLOCK:
                    whole = absolute_sum(moves, BLOCK)
                add_absolute(self.gains + start, self.gaps[i] / (whole + underflow()), moves, BLOCK)

    def try_points(self, alternatives: tuple) -> double:
        """The least of the alternatives' largest margins at a few points of the polytope."""
        crown, polytope = self.crown, self.subdomain.polytope
        place: Index
        for j in range(self.variables):
            known, values = polytope.points + j * MOST_POINTS, lanes_of(crown.value + j)
            middle = (
                0.0
                if polytope.count
                else (polytope.simplex.lower[j] + polytope.simplex.upper[j]) / 2
            )
            for k in range(polytope.count):
                middle += known[k] / polytope.count
            for lane in range(BLOCK):
                values[lane] = (
                    known[polytope.count - lane] if 0 < lane <= polytope.count else middle
                )
        crown.forward(self.subdomain.last, Rule.TRUE)
        margins = crown.value + self.subdomain.margins.first
        least = INFINITY
        best: Index = 0
        for alternative in alternatives:
            for lane in range(BLOCK):
                largest = -INFINITY
                for place in alternative:
                    largest = max(largest, lanes_of(margins + place)[lane])
                if largest < least:
                    least, best = largest, lane
        for j in range(self.variables):
            self.best_point[j] = lanes_of(crown.value + j)[best]
        return least

    def point(self):
        """The best point of the last `try_points`."""
        return to_array(self.best_point, self.variables)
