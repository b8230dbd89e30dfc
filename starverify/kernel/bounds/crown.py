"""CROWN: linear lower bounds by back-substitution, for a block of objectives, one in each lane.

After `backward`, each objective is at least `on_value . inputs + constant - error`. With the chords
as slopes it equals that, within `error`, plus `on_value * (f(z) - chord * z)` for each unstable
neuron. `optimize` tunes the slopes of the relaxations (alpha) by gradient ascent.

Papers: Zhang et al., "Efficient Neural Network Robustness Certification with General Activation
Functions"; for alpha, Xu et al., "Fast and Complete".
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double, p_double
from cython.cimports.libc.math import INFINITY, pow

# The gradient ascent on alpha: the first step's length, its decay, and the momentum.
RATE = cython.declare(double, 0.5)
DECAY = cython.declare(double, 0.9)
MOMENTUM = cython.declare(double, 0.6)


class Crown:
    def __init__(self, ranges: NeuronBounds) -> None:
        self.arena = Arena()
        self.ranges = ranges
        self.variables = ranges.layers[0].width
        self.terms = self.arena.indices(ranges.neurons)
        self.used = self.arena.indices(ranges.neurons)
        self.on_value = self.arena.lanes(ranges.neurons)
        self.on_argument = self.arena.lanes(ranges.neurons)
        self.argument = self.arena.lanes(ranges.neurons)
        self.value = self.arena.lanes(ranges.neurons)
        self.alpha = self.arena.lanes(ranges.neurons)
        self.momentum = self.arena.lanes(ranges.neurons)
        self.variance = self.arena.lanes(ranges.neurons)
        self.constant = self.arena.doubles(BLOCK)
        self.error = self.arena.doubles(BLOCK)
        self.bound = self.arena.doubles(BLOCK)

    def lower_bounds(self, known: list, places: Index[::1], sign: double):
        """For the layer after the `known` ranges: rows of coefficients, and then an offset."""
        ranges = self.ranges
        found: double[:, ::1] = np.empty((len(places), self.variables + 1))
        for index in range(len(known)):
            layer: Layer = ranges.layers[index]
            ends: double[:, ::1] = known[index]
            for place in range(layer.width):
                ranges.low[layer.first + place] = ends[0, place]
                ranges.high[layer.first + place] = ends[1, place]
            ranges.measure_noise(layer)
            if not ranges.relax(layer):
                raise ValueError("a range is empty")
        ranges.measure_noise(ranges.layers[len(known)])
        for block in range(padded(len(places)) // BLOCK):
            start: Index = block * BLOCK
            lanes: Index = min(places.shape[0] - start, BLOCK)
            self.begin(len(known))
            for lane in range(lanes):
                self.add_term(lane, places[start + lane], sign)
            self.backward(Slopes.ADAPTIVE)
            for lane in range(lanes):
                self.read(lane, cython.address(found[start + lane, 0]))
                found[start + lane, self.variables] = self.constant[lane] - self.error[lane]
        return np.asarray(found)

    def begin(self, top: Index) -> None:
        """Start new objectives, over this layer's pre-activations."""
        self.top, self.top_first = top, cython.cast(Layer, self.ranges.layers[top]).first
        self.term_count = 0
        fill(self.bound, -INFINITY, BLOCK)

    def add_term(self, lane: Index, place: Index, factor: double) -> None:
        """Add a term to one objective."""
        factors = lanes_of(self.on_argument + self.top_first + place)
        for k in range(self.term_count):
            if self.terms[k] == place:
                break
        else:
            self.terms[self.term_count] = place
            self.term_count += 1
            fill(factors, 0, BLOCK)
        factors[lane] += factor

    def backward(self, slopes: Slopes) -> None:
        ranges = self.ranges
        layer: Layer
        self.cleared = self.top
        fill(self.constant, 0, BLOCK)
        fill(self.error, underflow(), BLOCK)
        layer = ranges.layers[self.top]
        for k in range(self.term_count):
            i = self.top_first + self.terms[k]
            add_scaled(
                self.constant, layer.bias[self.terms[k]], lanes_of(self.on_argument + i), BLOCK
            )
            add_absolute(self.error, ranges.noise[i], lanes_of(self.on_argument + i), BLOCK)
        self.pass_weights(layer, self.terms, self.term_count)
        for index in range(self.top - 1, 0, -1):
            layer = ranges.layers[index]
            self.clear_down_to(layer.first)
            self.pass_weights(layer, self.used, self.pass_activation(layer, slopes))
        self.clear_down_to(0)

    def clear_down_to(self, neuron: Index) -> None:
        """Zero the coefficients only when they are needed, so that they are still in the cache."""
        ranges = self.ranges
        while cython.cast(Layer, ranges.layers[self.cleared]).first > neuron:
            self.cleared -= 1
            first = cython.cast(Layer, ranges.layers[self.cleared]).first
            on_value, live = self.on_value + first, ranges.live + first
            count = ranges.live_count[first]
            for k in range(count):
                set_lanes(on_value[live[k]], 0)

    def pass_activation(self, layer: Layer, slopes: Slopes) -> Index:
        """Pass the coefficients on to the pre-activations and biases, and list the nonzero ones."""
        ranges, first = self.ranges, layer.first
        live, noise, used = ranges.live + first, ranges.noise + first, self.used
        on_value, on_argument = self.on_value + first, self.on_argument + first
        slope, intercept = ranges.slope + first, ranges.intercept + first
        unstable, live_count = ranges.unstable_count[first], ranges.live_count[first]
        constant = cython.declare(Lanes)
        error = cython.declare(Lanes)
        biases = cython.declare(Lanes)
        bias = layer.bias
        set_lanes(constant, 0)
        set_lanes(biases, 0)
        set_lanes(error, 0)
        # With one breakpoint, the last corner repeats the one before.
        corners: Index = CORNERS - (layer.breakpoint_count == 1)
        count: Index = 0
        for k in range(live_count):
            place = live[k]
            if is_zero(lanes_of(on_value + place)):
                continue
            used[count] = place
            count += 1
            envelope = ranges.envelopes + first + place
            for half in range(HALVES):
                factor: Half = on_value[place][half]
                error[half] += noise[place] * absolute(factor)
                if k >= unstable:
                    passed: Half = slope[place] * factor
                    constant[half] += intercept[place] * factor
                elif slopes == Slopes.CHORDS:
                    passed = envelope.chord * factor
                else:
                    below: Half = each(envelope.below.slope)
                    above: Half = each(envelope.above.slope)
                    if slopes == Slopes.ALPHA:
                        below += self.alpha[first + place][half] * envelope.below.turn
                        above += self.alpha[first + place][half] * envelope.above.turn
                    passed = factor * by_sign(factor, below, above)
                    # Whatever the slope, `factor * (f(z) - slope * z)` is least at a corner.
                    least: Half = factor * envelope.y[0] - passed * envelope.z[0]
                    for corner in range(1, corners):
                        term: Half = factor * envelope.y[corner] - passed * envelope.z[corner]
                        least = lesser(least, term)
                    constant[half] += least
                on_argument[place][half] = passed
                biases[half] += bias[place] * passed
        for half in range(HALVES):
            halves_of(self.constant)[half] += constant[half] + biases[half]
            halves_of(self.error)[half] += error[half]
        return count

    def pass_weights(self, layer: Layer, used: cython.pointer[Index], count: Index) -> None:
        link: Link
        ranges, factors = self.ranges, self.on_argument + layer.first
        for link in layer.links:
            first = link.source.first
            self.clear_down_to(first)
            link.by_source.add_to_lanes(
                link.by_target, self.on_value + first, ranges.live + first,
                ranges.live_count[first], factors, used, count,
            )  # fmt: skip

    def minimize(self) -> None:
        """Raise `bound` to each linear bound's minimum over the box, and keep its argmin."""
        on_value, value, low, high = self.on_value, self.value, self.ranges.low, self.ranges.high
        for half in range(HALVES):
            total: Half = halves_of(self.constant)[half] - halves_of(self.error)[half]
            for j in range(self.variables):
                corner: Half = by_sign(on_value[j][half], low[j], high[j])
                total += on_value[j][half] * corner
                value[j][half] = corner
            bound: Half = halves_of(self.bound)[half]
            halves_of(self.bound)[half] = by_sign(total - bound, total, bound)

    def forward(self, top: Index, rule: Rule) -> None:
        """Evaluate the network at the inputs in `value`. It only guides the search."""
        link: Link
        ranges = self.ranges
        for index in range(1, top + 1):
            layer: Layer = ranges.layers[index]
            live, count = ranges.live + layer.first, ranges.live_count[layer.first]
            arguments, bias = self.argument + layer.first, layer.bias
            for k in range(count):
                set_lanes(arguments[live[k]], 0.0 if rule == Rule.LINEARISED else bias[live[k]])
            for link in layer.links:
                first = link.source.first
                link.by_target.add_to_lanes(
                    link.by_source, arguments, live, count,
                    self.value + first, ranges.live + first, ranges.live_count[first],
                )  # fmt: skip
            self.apply_activation(layer, rule)

    def apply_activation(self, layer: Layer, rule: Rule) -> None:
        ranges, first = self.ranges, layer.first
        argument, value, live = self.argument, self.value, ranges.live + first
        unstable, count = ranges.unstable_count[first], ranges.live_count[first]
        for k in range(unstable, count):
            i = first + live[k]
            intercept = 0.0 if rule == Rule.LINEARISED else ranges.intercept[i]
            for half in range(HALVES):
                value[i][half] = ranges.slope[i] * argument[i][half] + intercept
        for k in range(unstable):
            i = first + live[k]
            if rule == Rule.TRUE:
                inputs, outputs = lanes_of(argument + i), lanes_of(value + i)
                for lane in range(BLOCK):
                    is_repeat: cython.bint = layer.is_smooth and lane and inputs[lane] == inputs[0]
                    outputs[lane] = outputs[0] if is_repeat else activate(layer, inputs[lane])
                continue
            below, above = ranges.envelopes[i].below, ranges.envelopes[i].above
            for half in range(HALVES):
                z: Half = argument[i][half]
                if rule == Rule.LINEARISED:
                    value[i][half] = ranges.envelopes[i].chord * z
                    continue
                alpha: Half = self.alpha[i][half]
                least: Half = below.y + (below.slope + alpha * below.turn) * (z - below.z)
                most: Half = above.y + (above.slope + alpha * above.turn) * (z - above.z)
                value[i][half] = by_sign(self.on_value[i][half], least, most)

    def optimize(self, steps: Index, enough: p_double) -> None:
        """Bound the objectives, with up to this many gradient steps on the envelopes' slopes."""
        self.backward(Slopes.ADAPTIVE)
        self.minimize()
        for step in range(steps):
            for lane in range(BLOCK):
                if self.bound[lane] <= enough[lane]:
                    break
            else:
                return
            if step == 0:
                self.reset_alphas()
            self.forward(self.top - 1, Rule.RELAXED)
            self.step_alphas(step)
            self.backward(Slopes.ALPHA)
            self.minimize()

    def reset_alphas(self) -> None:
        ranges = self.ranges
        for index in range(1, self.top):
            first = cython.cast(Layer, ranges.layers[index]).first
            for k in range(ranges.unstable_count[first]):
                i = first + ranges.live[first + k]
                set_lanes(self.alpha[i], 0)
                set_lanes(self.momentum[i], 0)
                set_lanes(self.variance[i], 0)

    def step_alphas(self, step: Index) -> None:
        """One step of gradient ascent, normalised for each alpha much as in Adam."""
        ranges = self.ranges
        rate, keep = RATE * pow(DECAY, step), MOMENTUM
        for index in range(1, self.top):
            first = cython.cast(Layer, ranges.layers[index]).first
            for k in range(ranges.unstable_count[first]):
                i = first + ranges.live[first + k]
                below, above = ranges.envelopes[i].below, ranges.envelopes[i].above
                for half in range(HALVES):
                    z: Half = self.argument[i][half]
                    factor: Half = self.on_value[i][half]
                    gradient: Half = factor * by_sign(
                        factor, below.turn * (z - below.z), above.turn * (z - above.z)
                    )
                    mean: Half = keep * self.momentum[i][half] + gradient
                    size: Half = keep * self.variance[i][half] + absolute(gradient) + underflow()
                    alpha: Half = self.alpha[i][half] + rate * mean / size
                    self.momentum[i][half] = mean
                    self.variance[i][half] = size
                    # The noise is sized for slopes within the envelope's.
                    self.alpha[i][half] = by_sign(alpha, lesser(alpha, 1.0), 0.0)

    def read(self, lane: Index, form: p_double) -> None:
        """Copy out one linear bound's coefficients."""
        for j in range(self.variables):
            form[j] = lanes_of(self.on_value + j)[lane]
