"""Each neuron as an affine function of a star's variables, with the error of that function.

For every point of the star, the true argument of a neuron's activation is within `error` of
`center + basis . point`, and within `error` of the range from `low` to `high`. The error has
enough to spare for the rounding of one bound or one constraint that is made from the form.
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double
from cython.cimports.libc.math import INFINITY, fabs


class AffineForms:
    """The first layer stands for the input, which is `center + basis @ point`, within `error`."""

    def __init__(self, layers: list, center, basis, error) -> None:
        self.arena = Arena()
        self.layers = layers
        self.variables = basis.shape[1]
        self.height = (self.variables + TILE) // TILE * TILE
        self.stride = layers[len(layers) - 1].end
        self.rounding = rounding_share(self.stride + self.variables + 8)
        self.basis = self.arena.doubles(self.height * self.stride)
        self.center = self.basis + self.variables * self.stride
        self.error = self.arena.doubles(self.stride)
        self.added = self.arena.doubles(self.stride)
        self.size = self.arena.doubles(self.stride)
        self.low = self.arena.doubles(self.stride)
        self.high = self.arena.doubles(self.stride)
        self.slope = self.arena.doubles(self.stride)
        self.intercept = self.arena.doubles(self.stride)
        self.carried = self.arena.doubles(self.stride)
        self.magnitude = self.arena.doubles(self.stride)
        self.largest = self.arena.doubles(self.stride)
        widest: Index = max([layer.end - layer.first for layer in layers])
        self.live = self.arena.indices(widest)
        self.factors = self.arena.doubles(widest * self.height)
        self.spread = self.arena.doubles(widest)
        self.box = self.arena.doubles(2 * self.variables)

        given: double[::1] = np.column_stack([basis, center, error]).ravel()
        self.assign(0, cython.address(given[0]))

    def assign(self, index: Index, forms: p_const_double) -> None:
        """Set a layer's forms from each neuron's coefficients, center and error."""
        layer: Layer = self.layers[index]
        for i in range(layer.first, layer.first + layer.width):
            for r in range(self.variables + 1):
                self.basis[r * self.stride + i] = forms[r]
            self.error[i] = forms[self.variables + 1]
            forms += self.variables + 2
        self.measure(layer)

    def activate(self, index: Index) -> None:
        """Fix each neuron on one piece. Any overlap with a breakpoint becomes error."""
        layer: Layer = self.layers[index]
        rounding, slope_jump = self.rounding, layer.slope_jump
        largest: Half = each(0.0)
        # Above zero in the lanes that hold a neuron.
        unpadded: Half = cython.cast(double, layer.width) - lane_numbers()
        for at in range(layer.first * HALVES // BLOCK, layer.end * HALVES // BLOCK):
            low: Half = halves_of(self.low)[at]
            high: Half = halves_of(self.high)[at]
            error: Half = halves_of(self.error)[at]
            size: Half = halves_of(self.size)[at]
            slope: Half = each(layer.slopes[0])
            intercept: Half = each(layer.intercepts[0])
            spill: Half = each(0.0)
            for b in range(layer.breakpoint_count):
                below: Half = layer.breakpoints[b] - low
                above: Half = high - layer.breakpoints[b]
                slope = by_sign(above - below, layer.slopes[b + 1], slope)
                intercept = by_sign(above - below, layer.intercepts[b + 1], intercept)
                spill += slope_jump * greater(lesser(below, above) + error, 0.0)
            spill += absolute(slope) * error
            whole: Half = absolute(slope) * size + absolute(intercept) + spill
            carried: Half = spill + rounding * whole
            reach: Half = lesser(greater(-low, high), size)
            halves_of(self.slope)[at], halves_of(self.intercept)[at] = slope, intercept
            halves_of(self.carried)[at] = carried
            halves_of(self.magnitude)[at] = absolute(slope) * reach + absolute(intercept) + carried
            largest = greater(by_sign(unpadded, whole, 0.0), largest)
            unpadded -= BLOCK // HALVES
        self.largest[layer.first] = at_least_lane(-largest, largest)

    def propagate(self, index: Index) -> None:
        """Compute this layer's forms from the activated layers before it."""
        layer: Layer = self.layers[index]
        link: Link
        basis, stride, height = self.basis, self.stride, self.height
        first, width = layer.first, layer.end - layer.first
        live, factors, error = self.live, self.factors, self.error + layer.first
        for r in range(self.variables + 1):
            fill(basis + r * stride + first, 0, width)
        add_scaled(self.center + first, 1, layer.bias, width)
        fill(error, 0, width)
        largest: double = 0
        relative = layer.relative_error * (1 + 4 * self.rounding)
        for link in layer.links:
            offset = link.source.first
            largest = max(largest, self.largest[offset])
            count: Index = 0
            carried, variables = self.carried + offset, self.variables
            for j in range(link.source.width):
                live[count] = j
                count += not carried[j] <= 0
            for k in range(count):
                j = offset + live[k]
                slope, form = self.slope[j], factors + k * height
                for r in range(variables):
                    form[r] = slope * basis[r * stride + j]
                form[variables] = slope * self.center[j] + self.intercept[j]
                self.spread[k] = self.carried[j] + relative * self.magnitude[j]
            link.by_source.add_products(
                basis + first, stride, self.variables + 1, factors, height, live, count
            )
            link.by_source.add_absolute_rows(error, self.spread, live, count)
        rounding, breakpoint_size = self.rounding, layer.breakpoint_size
        added, weight_size = self.added + first, layer.weight_size
        for i in range(width):
            merging = layer.weight_error[i] * largest + layer.bias_error[i]
            own = rounding * (fabs(layer.bias[i]) + breakpoint_size + merging) + underflow()
            error[i] += merging + own
            # Once for the product above, and once for the one that `ErrorBacksubstitution` makes.
            added[i] = merging + own + 2 * rounding * weight_size[i] * largest
        self.measure(layer)

    def measure(self, layer: Layer) -> None:
        """Bound the magnitudes of the layer's forms over the unit box, and reset its ranges."""
        basis, stride, rows = self.basis, self.stride, self.variables + 1
        size, low, high = self.size, self.low, self.high
        for block in range(layer.first // BLOCK, layer.end // BLOCK):
            start: Index = block * BLOCK
            front: Half = each(0.0)
            back: Half = each(0.0)
            for r in range(rows):
                row = halves_of(basis + r * stride + start)
                front += absolute(row[0])
                back += absolute(row[1])
            halves_of(size + start)[0], halves_of(size + start)[1] = front, back
            set_lanes(halves_of(low + start), -INFINITY)
            set_lanes(halves_of(high + start), INFINITY)

    def bound_over_box(self, layer: Layer, lower: p_double, upper: p_double) -> None:
        """The pre-filter: tighten each range to that of the outer zonotope."""
        basis, stride, variables = self.basis, self.stride, self.variables
        centers, radii = self.box, self.box + variables
        for r in range(variables):
            centers[r], radii[r] = (upper[r] + lower[r]) / 2, (upper[r] - lower[r]) / 2
        middle = cython.declare(Lanes)
        reach = cython.declare(Lanes)
        for block in range(layer.first // BLOCK, layer.end // BLOCK):
            start: Index = block * BLOCK
            for half in range(HALVES):
                middle[half], reach[half] = halves_of(self.center + start)[half], each(0.0)
            for r in range(variables):
                row = halves_of(basis + r * stride + start)
                for half in range(HALVES):
                    middle[half] += centers[r] * row[half]
                    reach[half] += radii[r] * absolute(row[half])
            low, high = halves_of(self.low + start), halves_of(self.high + start)
            for half in range(HALVES):
                low[half] = greater(middle[half] - reach[half], low[half])
                high[half] = lesser(middle[half] + reach[half], high[half])

    def read(self, neuron: Index, sign: double, target: p_double) -> None:
        """Copy out one neuron's coefficients."""
        for r in range(self.variables):
            target[r] = sign * self.basis[r * self.stride + neuron]

    def read_activated(self, layer: Layer, target: p_double) -> None:
        """Copy out the values of an activated layer, in the layout that `assign` takes."""
        for i in range(layer.first, layer.first + layer.width):
            self.read(i, self.slope[i], target)
            target[self.variables] = self.slope[i] * self.center[i] + self.intercept[i]
            target[self.variables + 1] = self.carried[i]
            target += self.variables + 2
