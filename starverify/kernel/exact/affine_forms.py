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
        self.spread = self.arena.doubles(2 * widest)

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
        low, high, error, size = self.low, self.high, self.error, self.size
        slope, intercept, carried = self.slope, self.intercept, self.carried
        rounding, slope_jump = self.rounding, layer.slope_jump
        first, end = layer.first, layer.end
        for i in range(first, end):
            slope[i], intercept[i], carried[i] = layer.slopes[0], layer.intercepts[0], 0
        for b in range(layer.breakpoint_count):
            point = layer.breakpoints[b]
            next_slope, next_intercept = layer.slopes[b + 1], layer.intercepts[b + 1]
            for i in range(first, end):
                below, above = point - low[i], high[i] - point
                slope[i] = next_slope if above > below else slope[i]
                intercept[i] = next_intercept if above > below else intercept[i]
                carried[i] += slope_jump * max(min(below, above) + error[i], 0.0)
        magnitudes, magnitude = self.spread, self.magnitude
        for i in range(first, end):
            spill = carried[i] + fabs(slope[i]) * error[i]
            magnitudes[i - first] = fabs(slope[i]) * size[i] + fabs(intercept[i]) + spill
            carried[i] = spill + rounding * magnitudes[i - first]
            reach = min(size[i], max(-low[i], high[i]))
            magnitude[i] = fabs(slope[i]) * reach + fabs(intercept[i]) + carried[i]
        largest: double = 0
        for i in range(layer.width):
            largest = max(largest, magnitudes[i])
        self.largest[first] = largest

    def propagate(self, index: Index) -> None:
        """Compute this layer's forms from the activated layers before it."""
        layer: Layer = self.layers[index]
        link: Link
        basis, stride, height = self.basis, self.stride, self.height
        first, width = layer.first, layer.end - layer.first
        live, factors, error = self.live, self.factors, self.error + layer.first
        for r in range(height):
            fill(basis + r * stride + first, 0, width)
        add_scaled(self.center + first, 1, layer.bias, width)
        fill(error, 0, width)
        largest: double = 0
        relative = layer.relative_error * (1 + 4 * self.rounding)
        for link in layer.links:
            offset = link.source.first
            largest = max(largest, self.largest[offset])
            count: Index = 0
            for j in range(link.source.width):
                live[count] = j
                count += self.carried[offset + j] != 0
            for k in range(count):
                j = offset + live[k]
                for r in range(self.variables + 1):
                    factors[k * height + r] = self.slope[j] * basis[r * stride + j]
                factors[k * height + self.variables] += self.intercept[j]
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
        size, width = self.size + layer.first, layer.end - layer.first
        fill(size, 0, width)
        for r in range(self.variables + 1):
            add_absolute(size, 1, self.basis + r * self.stride + layer.first, width)
        fill(self.low + layer.first, -INFINITY, width)
        fill(self.high + layer.first, INFINITY, width)

    def bound_over_box(self, layer: Layer, lower: p_double, upper: p_double) -> None:
        """The pre-filter: tighten each range to that of the outer zonotope."""
        first, width = layer.first, layer.end - layer.first
        middle, radius = self.spread, self.spread + width
        fill(middle, 0, 2 * width)
        add_scaled(middle, 1, self.center + first, width)
        for r in range(self.variables):
            row = self.basis + r * self.stride + first
            add_scaled(middle, (upper[r] + lower[r]) / 2, row, width)
            add_absolute(radius, (upper[r] - lower[r]) / 2, row, width)
        low, high = self.low + first, self.high + first
        for i in range(width):
            low[i] = max(low[i], middle[i] - radius[i])
            high[i] = min(high[i], middle[i] + radius[i])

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
