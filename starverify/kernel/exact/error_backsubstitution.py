"""Tighter rounding errors for the affine forms of deep networks.

`AffineForms.propagate` passes errors through absolute weights, so they grow severalfold at each
layer. Within a star the network is linear, so back-substitution can use the signed products of the
weights instead. That costs far more, and the errors hardly grow.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.libc.math import fabs

# Errors may grow to this many times what their own layer adds, which few shallow networks reach.
MOST_GROWTH = cython.declare(double, 2.0**14)


class ErrorBacksubstitution:
    def __init__(self, forms: AffineForms) -> None:
        self.arena = Arena()
        self.forms = forms
        self.factors = self.arena.lanes(forms.stride)
        self.bound = self.arena.doubles(BLOCK)
        self.live = self.arena.indices(forms.stride)
        self.live_count = self.arena.indices(forms.stride + 1)

    def tighten(self, index: Index) -> None:
        """Lower the errors of a layer that was just propagated, if they have grown too far."""
        top: Layer = self.forms.layers[index]
        error, added = self.forms.error + top.first, self.forms.added + top.first
        grown: Index = 0
        for place in range(top.width):
            grown += error[place] > MOST_GROWTH * added[place]
        if not grown:
            return
        self.list_live(index)
        for block in range(padded(top.width) // BLOCK):
            start = block * BLOCK
            count = min(top.width - start, cython.cast(Index, BLOCK))
            self.trace(index, start, count)
            for lane in range(count):
                if self.bound[lane] < error[start + lane]:
                    error[start + lane] = self.bound[lane]

    def list_live(self, top: Index) -> None:
        """The neurons before this layer whose values are not exactly zero."""
        for index in range(top):
            layer: Layer = self.forms.layers[index]
            count: Index = 0
            for place in range(layer.width):
                self.live[layer.first + count] = place
                count += self.forms.carried[layer.first + place] != 0
            self.live_count[layer.first] = count

    def trace(self, top: Index, start: Index, count: Index) -> None:
        """Bound the errors of these neurons, a lane for each, by substituting back to the input."""
        forms, factors = self.forms, self.factors
        layer: Layer = forms.layers[top]
        link: Link
        for i in range(layer.first):
            set_lanes(factors[i], 0)
        for lane in range(count):
            self.live[layer.first + lane] = start + lane
            set_lanes(factors[layer.first + start + lane], 0)
            lanes_of(factors + layer.first + start + lane)[lane] = 1
        self.live_count[layer.first] = count
        total = halves_of(self.bound)
        set_lanes(total, 0)
        for index in range(top, -1, -1):
            layer = forms.layers[index]
            live, live_count = self.live + layer.first, self.live_count[layer.first]
            for k in range(live_count):
                i = layer.first + live[k]
                if index < top:
                    # What the activation adds: the part of the range that is off its piece.
                    stray = forms.carried[i] - fabs(forms.slope[i]) * forms.error[i]
                    lost = underflow() * (forms.carried[i] + forms.error[i])
                    for half in range(HALVES):
                        total[half] += stray * absolute(factors[i][half]) + lost
                        factors[i][half] = forms.slope[i] * factors[i][half]
                added = forms.added[i] if index else forms.error[i]
                for half in range(HALVES):
                    total[half] += added * absolute(factors[i][half])
            for link in layer.links:
                first = link.source.first
                link.by_source.add_to_lanes(
                    link.by_target, factors + first, self.live + first, self.live_count[first],
                    factors + layer.first, live, live_count,
                )  # fmt: skip
        scale(self.bound, 1 + 4 * forms.rounding, BLOCK)
