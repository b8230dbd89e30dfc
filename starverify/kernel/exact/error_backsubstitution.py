"""Tighter rounding errors for the affine forms of deep networks.

`AffineForms.propagate` passes errors through absolute weights, so they grow severalfold at each
layer. Within a star the network is linear, so CROWN's back-substitution can use the signed products
of the weights instead. That costs far more, and the errors hardly grow.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.libc.math import fabs

# Errors may grow to this many times what their own layer adds, which few shallow networks reach.
MOST_GROWTH = cython.declare(double, 2.0**14)
# The rounding of a run starts far larger, and may grow only in this many of the last layers. Those
# are entered once for nearly every star, and their errors are tightened only on demand.
LATE_LAYERS = cython.declare(Index, 4)


class ErrorBacksubstitution:
    def __init__(self, forms: AffineForms) -> None:
        self.forms, self.crown = forms, Crown(NeuronBounds(forms.layers))
        layer: Layer
        for layer in forms.layers:
            self.has_run_noise |= layer.relative_error > 0

    def has_grown(self, index: Index) -> cython.bint:
        """Whether the errors of a layer that was just propagated are worth tightening."""
        if self.has_run_noise and index + LATE_LAYERS >= len(self.forms.layers):
            return False
        top: Layer = self.forms.layers[index]
        link: Link
        error, added = self.forms.error + top.first, self.forms.added + top.first
        largest: double = 0
        for link in top.links:
            largest = max(largest, self.forms.largest[link.source.first])
        of_run = top.relative_error * largest
        grown: Index = 0
        for place in range(top.width):
            grown += error[place] > MOST_GROWTH * added[place] + of_run * top.weight_size[place]
        return grown > 0

    def tighten(self, index: Index) -> None:
        """Lower this layer's errors. The layers before it must have been activated."""
        top: Layer = self.forms.layers[index]
        error, crown, lost = self.forms.error + top.first, self.crown, self.linearise(index)
        self.own_errors(top)
        for block in range(padded(top.width) // BLOCK):
            start = block * BLOCK
            count: Index = min(top.width - start, cython.cast(Index, BLOCK))
            crown.begin(index)
            for lane in range(count):
                crown.add_term(lane, start + lane, 1)
            crown.backward(Slopes.CHORDS)
            for k in range(crown.ranges.live_count[0]):
                j = crown.ranges.live[k]
                add_absolute(
                    crown.error, self.forms.carried[j], lanes_of(crown.on_value + j), BLOCK
                )
            for lane in range(count):
                bound = (crown.error[lane] + lost) * (1 + 4 * self.forms.rounding)
                error[start + lane] = min(error[start + lane], bound)

    def own_errors(self, layer: Layer) -> None:
        """Set CROWN's noise to what the layer itself adds to each argument."""
        noise = self.crown.ranges.noise + layer.first
        copy(noise, self.forms.added + layer.first, layer.width)
        self.crown.ranges.add_run_noise(layer, noise, 0)

    def linearise(self, top: Index) -> double:
        """Give CROWN the earlier layers as linear maps, with each neuron's own error as its noise.

        Returns a bound on what the underflow of a coefficient can hide.
        """
        forms, ranges = self.forms, self.crown.ranges
        total: double = 0
        for index in range(top):
            layer: Layer = forms.layers[index]
            count: Index = 0
            self.own_errors(layer)
            for i in range(layer.first, layer.first + layer.width):
                # Without what it inherits, this is how far the range reaches past its piece.
                own = forms.carried[i] - fabs(forms.slope[i]) * forms.error[i]
                ranges.slope[i], ranges.magnitude[i] = forms.slope[i], forms.magnitude[i]
                ranges.noise[i] = own + fabs(forms.slope[i]) * ranges.noise[i]
                ranges.live[layer.first + count] = i - layer.first
                count += forms.carried[i] != 0
                total += forms.carried[i] + forms.error[i]
            ranges.live_count[layer.first] = count
        return underflow() * total
