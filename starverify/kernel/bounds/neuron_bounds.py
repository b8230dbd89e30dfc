"""Each neuron's range over one subdomain, its noise, and the relaxation that follows from them.

The first layer holds the input variables. A neuron is unstable if its activation is not linear on
its range, inactive if it is zero there, and otherwise active. Live means unstable or active.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_double
from cython.cimports.libc.math import INFINITY, fabs


class NeuronBounds:
    def __init__(self, layers: list) -> None:
        self.arena = Arena()
        self.layers = layers
        self.neurons = neurons = layers[len(layers) - 1].end
        # No sum in a back-substitution has more terms than this.
        self.rounding = rounding_share(3 * neurons + 16)
        self.low = self.arena.doubles(neurons)
        self.high = self.arena.doubles(neurons)
        self.noise = self.arena.doubles(neurons)
        self.envelopes = cython.cast(
            cython.pointer[Envelope], self.arena.allocate(neurons * cython.sizeof(Envelope))
        )
        self.slope = self.arena.doubles(neurons)
        self.intercept = self.arena.doubles(neurons)
        self.magnitude = self.arena.doubles(neurons)
        self.live = self.arena.indices(neurons)
        self.active = self.arena.indices(neurons)
        self.unstable_count = self.arena.indices(neurons + 1)
        self.live_count = self.arena.indices(neurons + 1)
        # For each layer: a bound on all the numbers in its relaxation, and one on its values.
        self.largest = self.arena.doubles(neurons + 1)
        self.peak = self.arena.doubles(neurons + 1)
        self.scratch = self.arena.doubles((TILE + 3) * neurons)
        fill(self.low, -INFINITY, neurons)
        fill(self.high, INFINITY, neurons)

    def measure_noise(self, layer: Layer) -> None:
        """Bound what merging and rounding can add to each argument, in a sum of any order."""
        link: Link
        largest: double = 0
        peak: double = 0
        additions: double = 0
        for link in layer.links:
            additions += self.live_count[link.source.first]
            largest = max(largest, self.largest[link.source.first])
            peak = max(peak, self.peak[link.source.first])
        noise, rounding = self.noise + layer.first, self.rounding
        for i in range(layer.end - layer.first):
            size = layer.weight_size[i] * largest + fabs(layer.bias[i])
            merging = layer.weight_error[i] * peak + layer.bias_error[i]
            noise[i] = merging + rounding * (2 * size + merging) + underflow()
        # Adding a zero is exact. The partial sums are rounded, and later roundings enlarge errors.
        additions *= (1 + layer.relative_error) * (1 + layer.relative_error)
        spare = layer.unit_roundoff * max(layer.summed_terms - 1 - additions, 0.0)
        self.add_run_noise(layer, noise, spare)

    def add_run_noise(self, layer: Layer, target: p_double, spare: double) -> None:
        """Add the share of each argument's products that a run may lose, less `spare`."""
        if layer.relative_error == 0:
            return
        link: Link
        factors, share = self.scratch, layer.relative_error * (1 + 4 * self.rounding) - spare
        for link in layer.links:
            first = link.source.first
            live, count = self.live + first, self.live_count[first]
            for k in range(count):
                factors[k] = share * self.magnitude[first + live[k]]
            link.by_source.add_absolute_rows(target, factors, live, count)

    def bound_by_intervals(self, layer: Layer) -> None:
        link: Link
        width = layer.end - layer.first
        middles, radii = self.scratch, self.scratch + self.neurons
        radius, middle = radii + self.neurons, radii + 2 * self.neurons
        copy(middle, layer.bias, width)
        copy(radius, self.noise + layer.first, width)
        for link in layer.links:
            source = link.source
            live, count = self.live + source.first, self.live_count[source.first]
            for k in range(count):
                i = source.first + live[k]
                if source.is_smooth:
                    values = self.envelopes[i].values
                elif k < self.unstable_count[source.first]:
                    values = offsets(source, self.envelopes + i, 0)
                else:
                    left, right = activate(source, self.low[i]), activate(source, self.high[i])
                    values = Interval(low=min(left, right), high=max(left, right))
                middles[k] = (values.high + values.low) / 2
                radii[k] = (values.high - values.low) / 2
            link.by_source.add_products(middle, width, 1, middles, 1, live, count)
            link.by_source.add_absolute_rows(radius, radii, live, count)
        low, high = self.low + layer.first, self.high + layer.first
        for i in range(layer.width):
            reach = radius[i] * (1 + self.rounding)
            low[i], high[i] = max(low[i], middle[i] - reach), min(high[i], middle[i] + reach)

    def relax(self, layer: Layer) -> cython.bint:
        """Classify and enclose the layer's neurons. False if some range is empty.

        Raises OverflowError if a smooth function cannot be bounded on its neuron's range.
        """
        first = layer.first
        unstable: Index = 0
        active: Index = 0
        largest: double = 0
        peak: double = 0
        for place in range(layer.width):
            i = first + place
            low, high = self.low[i], self.high[i]
            if low > high:
                return False
            magnitude: double = 0
            # No line that CROWN takes for this neuron is steeper.
            steepest = layer.max_slope
            envelope = self.envelopes + i
            if is_unstable(layer, low, high):
                enclose(layer, low, high, envelope)
                self.live[first + unstable] = place
                unstable += 1
                for k in range(CORNERS):
                    magnitude = max(magnitude, fabs(envelope.y[k]))
            else:
                piece = piece_above(layer, low)
                self.slope[i], self.intercept[i] = layer.slopes[piece], layer.intercepts[piece]
                if self.slope[i] == 0 and self.intercept[i] == 0:
                    continue
                self.active[active] = place
                active += 1
                steepest = fabs(self.slope[i])
                least, most = self.slope[i] * low, self.slope[i] * high
                magnitude = max(fabs(least + self.intercept[i]), fabs(most + self.intercept[i]))
            height = layer.intercept_size
            if layer.is_smooth:
                if envelope.values.high == INFINITY:
                    raise OverflowError
                steepest = max(fabs(envelope.below.slope), fabs(envelope.above.slope))
                height = max(magnitude, -envelope.values.low, envelope.values.high)
                magnitude = max(-envelope.values.low, envelope.values.high)
            size = max(steepest, 1.0) * max(-low, high) + height
            largest = max(largest, size)
            self.magnitude[i] = magnitude + self.rounding * size
            peak = max(peak, self.magnitude[i])
            # From here on the noise is that of the activation's value, its own rounding included.
            self.noise[i] = steepest * self.noise[i] + 4 * self.rounding * size
        for k in range(active):
            self.live[first + unstable + k] = self.active[k]
        self.unstable_count[first], self.live_count[first] = unstable, unstable + active
        self.largest[first], self.peak[first] = largest, peak
        return True

    def count_unstable(self) -> Index:
        layer: Layer
        count: Index = 0
        for layer in self.layers:
            count += self.unstable_count[layer.first]
        return count
