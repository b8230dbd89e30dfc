"""A subdomain of branch and bound: an input polytope, and the neurons' ranges over it.

It only has to keep its unsafe points, so cuts may remove any others. The last layer holds the
property's margins, and an alternative is a tuple of indices into it.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.time import monotonic
from cython.cimports.libc.math import INFINITY, fabs


class Subdomain:
    def __init__(self, layers: list) -> None:
        self.arena = Arena()
        self.ranges = NeuronBounds(layers)
        self.crown = Crown(self.ranges)
        self.last = len(layers) - 1
        self.margins = layers[self.last]
        variables: Index = layers[0].width
        self.polytope = InputPolytope(variables)
        self.deadline = INFINITY
        self.places = self.arena.indices(BLOCK)
        self.signs = self.arena.doubles(BLOCK)
        self.enough = self.arena.doubles(BLOCK)
        self.forms = self.arena.doubles(self.margins.width * variables)
        self.limits = self.arena.doubles(self.margins.width)
        self.wanted = self.arena.indices(self.margins.width)
        self.form = self.arena.doubles(variables)
        self.hull = self.arena.doubles(2 * variables)

    def save(self) -> bytes:
        neurons = self.ranges.neurons
        size: Index = (2 * neurons + self.polytope.saved_size()) * cython.sizeof(double)
        state = PyBytes_FromStringAndSize(cython.NULL, size)
        target = cython.cast(p_double, PyBytes_AS_STRING(state))
        copy(target, self.ranges.low, neurons)
        copy(target + neurons, self.ranges.high, neurons)
        self.polytope.save(target + 2 * neurons)
        return state

    def load(self, state: bytes) -> None:
        neurons = self.ranges.neurons
        source = cython.cast(p_const_double, PyBytes_AS_STRING(state))
        copy(self.ranges.low, source, neurons)
        copy(self.ranges.high, source + neurons, neurons)
        self.polytope.load(source + 2 * neurons)

    def take_box(self) -> None:
        copy(self.ranges.low, self.polytope.simplex.lower, self.polytope.variables)
        copy(self.ranges.high, self.polytope.simplex.upper, self.polytope.variables)

    def tighten(self, steps: Index, by_lp: cython.bint) -> Index:
        """Bound and relax each layer. Returns the count of unstable neurons, or -1 if empty.

        `steps` are gradient steps on alpha. With `by_lp`, each bound also uses the cuts.
        """
        self.by_lp = by_lp and self.polytope.simplex.rows > 0
        return self.relax_layers(True, steps)

    def relax(self) -> Index:
        """As `tighten`, but keep the ranges as they are."""
        return self.relax_layers(False, 0)

    def relax_layers(self, tightens: cython.bint, steps: Index) -> Index:
        ranges = self.ranges
        self.take_box()
        for index in range(self.last + 1):
            layer: Layer = ranges.layers[index]
            ranges.measure_noise(layer)
            if index and tightens:
                ranges.bound_by_intervals(layer)
                if (index > 1 or self.by_lp) and monotonic() <= self.deadline:
                    self.tighten_layer(index, steps)
            if not ranges.relax(layer):
                return -1
        return ranges.count_unstable()

    def tighten_layer(self, index: Index, steps: Index) -> None:
        """Bound each unstable neuron, first on the side that is likelier to prove it stable."""
        layer: Layer = self.ranges.layers[index]
        low, high = self.ranges.low + layer.first, self.ranges.high + layer.first
        if not (layer.is_smooth or layer.breakpoint_count):
            return
        first, last = -INFINITY, INFINITY
        if layer.breakpoint_count:
            first, last = layer.breakpoints[0], layer.breakpoints[layer.breakpoint_count - 1]
        pending, signs = self.ranges.active, self.ranges.scratch
        unstable: Index = 0
        for place in range(layer.width):
            pending[unstable] = place
            unstable += min(last - low[place], high[place] - first) > 0
        for k in range(unstable):
            signs[k] = 1 - 2 * (last - low[pending[k]] >= high[pending[k]] - first)
        count: Index = 0
        for side in range(2):
            for k in range(unstable):
                place, sign = pending[k], -signs[k] if side else signs[k]
                if is_unstable(layer, low[place], high[place]):
                    self.places[count], self.signs[count] = place, sign
                    self.enough[count] = last if sign > 0 else -first
                    count += 1
                if count == BLOCK:
                    self.bound_lanes(index, count, steps)
                    count = 0
                    if monotonic() > self.deadline:
                        return
        if count:
            self.bound_lanes(index, count, steps)

    def bound_lanes(self, index: Index, count: Index, steps: Index) -> None:
        """Tighten one end of a range in each lane."""
        crown, first = self.crown, cython.cast(Layer, self.ranges.layers[index]).first
        low, high = self.ranges.low + first, self.ranges.high + first
        crown.begin(index)
        for lane in range(BLOCK):
            if lane < count:
                crown.add_term(lane, self.places[lane], self.signs[lane])
            else:
                self.enough[lane] = -INFINITY
        crown.optimize(steps, self.enough)
        for lane in range(count):
            place, bound = self.places[lane], crown.bound[lane]
            if self.by_lp and bound < self.enough[lane]:
                crown.read(lane, self.form)
                offset = crown.constant[lane] - crown.error[lane]
                least = self.polytope.simplex.minimize(self.form, self.enough[lane] - offset)
                bound = max(bound, offset + least)
            if self.signs[lane] > 0:
                low[place] = max(low[place], bound)
            else:
                high[place] = min(high[place], -bound)

    def hold(self, index: Index, place: Index, sign: double, limit: double) -> cython.int:
        """Keep the points at which `sign * argument <= limit`. Call `relax` first."""
        crown = self.crown
        neuron = cython.cast(Layer, self.ranges.layers[index]).first + place
        (self.ranges.high if sign > 0 else self.ranges.low)[neuron] = sign * limit
        crown.begin(index)
        crown.add_term(0, place, sign)
        crown.backward(Slopes.ADAPTIVE)
        crown.read(0, self.form)
        bound = limit + crown.error[0] - crown.constant[0]
        return self.polytope.cut(self.form, bound + rounding_share(1) * fabs(limit))

    def refute(self, alternatives: tuple, steps: Index, with_cuts: cython.bint) -> tuple:
        """The alternatives that may still be met. With cuts, the polytope shrinks around them."""
        alternatives = tuple([each for each in alternatives if self.bound_of(each) <= 0])
        self.bound_margins(alternatives, steps)
        alternatives = tuple([each for each in alternatives if self.bound_of(each) <= 0])
        if not with_cuts:
            return alternatives
        if len(alternatives) == 1:
            return alternatives if self.cut_to(alternatives[0]) else ()
        # A cut holds for one alternative only, so with several only their bounding box is kept.
        simplex, variables = self.polytope.simplex, self.polytope.variables
        state = PyBytes_FromStringAndSize(
            cython.NULL, self.polytope.saved_size() * cython.sizeof(double)
        )
        saved = cython.cast(p_double, PyBytes_AS_STRING(state))
        self.polytope.save(saved)
        for j in range(variables):
            self.hull[j], self.hull[variables + j] = INFINITY, -INFINITY
        kept = []
        for alternative in alternatives:
            if self.cut_to(alternative):
                kept.append(alternative)
                for j in range(variables):
                    self.hull[j] = min(self.hull[j], simplex.lower[j])
                    self.hull[variables + j] = max(self.hull[variables + j], simplex.upper[j])
            self.polytope.load(saved)
        copy(simplex.lower, self.hull, variables)
        copy(simplex.upper, self.hull + variables, variables)
        self.polytope.count = 0
        return tuple(kept)

    def bound_margins(self, alternatives: tuple, steps: Index) -> cython.int:
        crown, variables = self.crown, self.polytope.variables
        place: Index
        for place in range(self.margins.width):
            self.wanted[place] = False
        for alternative in alternatives:
            for place in alternative:
                self.wanted[place] = True
        count: Index = 0
        for place in range(self.margins.width):
            self.places[count], self.signs[count], self.enough[count] = place, 1, 0
            count += self.wanted[place]
            if count == BLOCK or (count and place == self.margins.width - 1):
                self.bound_lanes(self.last, count, steps)
                for lane in range(count):
                    margin = self.places[lane]
                    crown.read(lane, self.forms + margin * variables)
                    self.limits[margin] = crown.error[lane] - crown.constant[lane]
                count = 0
        return 0

    def bound_of(self, alternative: tuple) -> double:
        """A lower bound on the alternative's largest margin."""
        place: Index
        bound = -INFINITY
        for place in alternative:
            bound = max(bound, self.ranges.low[self.margins.first + place])
        return bound

    def bound(self, alternatives: tuple) -> double:
        least = INFINITY
        for alternative in alternatives:
            least = min(least, self.bound_of(alternative))
        return least

    def cut_to(self, alternative: tuple) -> cython.bint:
        """Cut the polytope by the alternative's linear bounds. False if nothing is left."""
        place: Index
        for place in alternative:
            self.polytope.cut(self.forms + place * self.polytope.variables, self.limits[place])
        return self.shrink()

    def bisect(self, variable: Index) -> tuple:
        """The states of the lower and the upper half."""
        simplex = self.polytope.simplex
        lower, upper = simplex.lower[variable], simplex.upper[variable]
        self.polytope.count = 0
        simplex.upper[variable] = middle = (lower + upper) / 2
        below = self.save()
        simplex.lower[variable], simplex.upper[variable] = middle, upper
        return below, self.save()

    def split(self, index: Index, place: Index, point: double) -> tuple:
        """The states in which this neuron's argument is at most `point`, and at least that."""
        neuron = cython.cast(Layer, self.ranges.layers[index]).first + place
        high, rows = self.ranges.high[neuron], self.polytope.simplex.rows
        self.hold(index, place, 1, point)
        below = self.save()
        self.ranges.high[neuron], self.polytope.simplex.rows = high, rows
        self.hold(index, place, -1, -point)
        return below, self.save()

    def shrink(self) -> cython.bint:
        """Tighten the box by LPs over the cuts. False if nothing is left."""
        self.polytope.drop_implied_rows()
        return self.polytope.simplex.rows == 0 or self.polytope.shrink()

    def box(self) -> tuple:
        simplex, variables = self.polytope.simplex, self.polytope.variables
        return to_array(simplex.lower, variables), to_array(simplex.upper, variables)

    def count_lps(self) -> Index:
        return self.polytope.simplex.solves
