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


class ErrorBacksubstitution:
    def __init__(self, forms: AffineForms) -> None:
        self.forms, self.crown = forms, Crown(NeuronBounds(forms.layers))

    def tighten(self, index: Index) -> None:
        """Lower the errors of a layer that was just propagated, if they have grown too far."""
        top: Layer = self.forms.layers[index]
        error, added = self.forms.error + top.first, self.forms.added + top.first
        grown: Index = 0
        for place in range(top.width):
            grown += error[place] > MOST_GROWTH * added[place]
        if not grown:
            return
        crown, lost = self.crown, self.linearise(index)
        copy(crown.ranges.noise + top.first, added, top.width)
        for block in range(padded(top.width) // BLOCK):
            start = block * BLOCK
            count = min(top.width - start, cython.cast(Index, BLOCK))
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

    def linearise(self, top: Index) -> double:
        """Give CROWN the earlier layers as linear maps, with each neuron's own error as its noise.

        Returns a bound on what the underflow of a coefficient can hide.
        """
        forms, ranges = self.forms, self.crown.ranges
        total: double = 0
        for index in range(top):
            layer: Layer = forms.layers[index]
            count: Index = 0
            for i in range(layer.first, layer.first + layer.width):
                # Without what it inherits, this is how far the range reaches past its piece.
                own = forms.carried[i] - fabs(forms.slope[i]) * forms.error[i]
                ranges.slope[i] = forms.slope[i]
                ranges.noise[i] = own + fabs(forms.slope[i]) * forms.added[i]
                ranges.live[layer.first + count] = i - layer.first
                count += forms.carried[i] != 0
                total += forms.carried[i] + forms.error[i]
            ranges.live_count[layer.first] = count
        return underflow() * total
