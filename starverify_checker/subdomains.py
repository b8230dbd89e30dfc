"""Bounds on the neurons of a batch of subdomains, by intervals and by back-substitution (CROWN).

Every bound is rounded outward: each neuron's noise holds the rounding of a run, and the float64
rounding of every sum here in which the neuron's products take part. A bound that is not finite is
dropped. docs/proof-format.md derives this.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from starverify_checker.maps import Array
from starverify_checker.network import Layer, Linear
from starverify_checker.question import UNDERFLOW, Region

# The bits by which a sweep is told how to bound a neuron.
BY_CROWN_BELOW, BY_CROWN_ABOVE, BY_INTERVALS = 1, 2, 4
# A slope is a byte, divided by this.
STEEPEST = 255
# Goals are bounded in chunks of about this many coefficients a layer, which fit in the cache.
_CHUNK = 2**15
# Below this size, nothing magnifies an underflow to more than UNDERFLOW.
_LARGEST = 1e100
_dot = partial(np.einsum, "ij,ij->j")


class Multipliers(NamedTuple):
    """Each adds `values * (the end's bound - the end's signed z)`, at most zero, to its goal."""

    goals: Array
    ends: Array
    values: Array


class Subdomains:
    """`state` has a column for each subdomain, and three rows for each of the n neurons.

    The first 2n are the *ends*: row i bounds z_i from below, and row n + i bounds -z_i from below.
    Row 2n + i is the noise, which bounds how far z_i is from the exact value of its source node.
    """

    def __init__(self, region: Region, state: Array) -> None:
        self.region, self.state, self.neurons = region, state, region.network.neurons
        self.lower, self.negated_upper, self.noise = np.split(state, 3)
        self._lines: dict[int, tuple[Array, Array, Array]] = {}

    @classmethod
    def whole(cls, region: Region) -> "Subdomains":
        state = np.repeat([-np.inf, -np.inf, np.inf], region.network.neurons).reshape(3, -1)
        state[:, : len(region.lower)] = region.lower, -region.upper, 0 * region.lower
        return cls(region, state.reshape(-1, 1))

    @property
    def ranges(self) -> tuple[Array, Array]:
        return self.lower, -self.negated_upper

    def are_empty(self) -> Array:
        return np.asarray((self.lower > -self.negated_upper).any(axis=0))

    @np.errstate(all="ignore")
    def sweep(self, slopes: Array, flags: Array) -> None:
        """Narrow the noise of every layer in turn, and the ends that the flags ask for."""
        columns = self.state.shape[1]
        # For each node: its center, its radius, the size of its products, and a bound on all the
        # numbers that a run may make on the way to it, even with small factors left out.
        centers, radii, sizes, peaks = (dict[int, Array]() for _ in range(4))
        for index, node in enumerate(self.region.network.nodes):
            if isinstance(node, Linear):
                absolute = node.absolute
                centers[index] = node.products(centers, columns) + node.bias[:, None]
                radii[index] = absolute.products(radii, columns)
                sizes[index] = absolute.products(sizes, columns) + absolute.bias[:, None]
                gains = (m.terms * m.weights.max(initial=1) * peaks[s] for s, m in absolute.terms)
                peaks[index] = sum(gains, np.full(columns, absolute.bias.max(initial=1)))
                continue
            if index:
                self._narrow_noise(node, sizes[node.source], peaks[node.source])
                self._narrow_layer(node, centers[node.source], radii[node.source], flags[node.span])
            self._relax(index, slopes)
            lower, upper = self.lower[node.span], -self.negated_upper[node.span]
            if node.is_relu:
                lower, upper = np.maximum(lower, 0), np.maximum(upper, 0)
            centers[index], radii[index] = (upper + lower) / 2, (upper - lower) / 2
            sizes[index] = np.maximum(np.abs(lower), np.abs(upper))
            peaks[index] = sizes[index].max(axis=0, initial=1)

    @np.errstate(all="ignore")
    def derive(self, goals: Array, slopes: Array, multipliers: Multipliers) -> Array:
        """A bound on one end for each subdomain. The state does not change."""
        for index in self.region.layers:
            self._relax(index, slopes)
        return self._bounds(goals, np.arange(len(goals)), multipliers)

    def _narrow_noise(self, layer: Layer, size: Array, peak: Array) -> None:
        """It stays infinite while a run may overflow."""
        region, roundings = self.region, self.region.network.nodes[layer.source].roundings
        flushed = region.tiny * (4.0 * roundings + 8) * peak
        noise = (region.relative_noise(layer) * size + flushed) * (1 + region.gamma)
        noise[:, ~(4 * peak < min(1 / region.tiny, _LARGEST))] = np.inf
        np.fmin(self.noise[layer.span], noise, out=self.noise[layer.span])

    def _narrow_layer(self, layer: Layer, center: Array, radius: Array, flags: Array) -> None:
        radius = np.where(flags & BY_INTERVALS, radius + self.noise[layer.span], np.inf)
        for ends, bounds in ((self.lower, center - radius), (self.negated_upper, -center - radius)):
            np.maximum(ends[layer.span], _if_finite(bounds), out=ends[layer.span])
        is_wanted = np.array([flags & BY_CROWN_BELOW, flags & BY_CROWN_ABOVE])
        all_sides, places, all_owners = np.nonzero(is_wanted)
        all_goals = all_sides * self.neurons + layer.span.start + places
        step = max(_CHUNK * len(self.region.layers) // self.neurons, 16)
        for start in range(0, len(all_goals), step):
            goals, owners = all_goals[start : start + step], all_owners[start : start + step]
            bounds = self._bounds(goals, owners, Multipliers(*np.zeros((3, 0), int)))
            self.state[goals, owners] = np.maximum(self.state[goals, owners], bounds)

    def _relax(self, index: int, slopes: Array) -> None:
        """Lines with `below * z <= relu(z) <= above * z + offset` on each neuron's range."""
        layer = self.region.layers[index]
        if layer.is_relu:
            lower, upper = self.lower[layer.span], -self.negated_upper[layer.span]
            is_unstable = (lower < 0) & (upper > 0)
            above = np.where(is_unstable, upper / (upper - lower), lower >= 0)
            below = np.where(is_unstable, slopes[layer.span] / STEEPEST, above)
            offset = np.maximum(-above * lower, (1 - above) * upper) * (1 + self.region.gamma)
            self._lines[index] = below, above, np.where(is_unstable, offset + UNDERFLOW, 0)

    def _bounds(self, goals: Array, owners: Array, multipliers: Multipliers) -> Array:
        """A lower bound on each goal's signed z, in the subdomain that owns it."""
        count, (of_goal, ends, values) = len(goals), multipliers
        gained = values * self.state[ends, owners[of_goal]]
        # The objectives, as terms `factors * z[neurons]` in the columns `columns`.
        columns = np.concatenate([np.arange(count), of_goal])
        sides, neurons = np.divmod(np.concatenate([goals, ends]), self.neurons)
        factors = (1 - 2 * sides) * np.concatenate([np.ones(count), -values])
        place = neurons, owners[columns]
        sizes = np.maximum(np.abs(self.lower[place]), np.abs(self.negated_upper[place]))
        rounding = self.region.gamma * np.bincount(columns, np.abs(factors) * sizes)
        least = self._substitute(owners, neurons, columns, factors)
        return _if_finite(least + np.bincount(of_goal, gained, count) - rounding - UNDERFLOW)

    def _substitute(self, owners: Array, neurons: Array, columns: Array, factors: Array) -> Array:
        """Pass the objectives back to the input, and return their least values."""

        def own(array: Array) -> Array:
            return array if array.shape[1] == 1 else array.take(owners, axis=1)

        total, last = np.zeros(len(owners)), neurons.max()
        # The coefficients of each node's value.
        pending: dict[int, Array] = {}
        for index, node in reversed(list(enumerate(self.region.network.nodes))):
            a = pending.pop(index, None)
            if isinstance(node, Linear):
                if a is not None:
                    total += node.bias @ a
                    for source, each in node.terms:
                        _add_to(pending, source, each.transposed(a))
                continue
            if node.span.start > last:
                continue
            if a is None:
                c = np.zeros((node.span.stop - node.span.start, len(owners)))
            elif node.is_relu:
                below, above, offset = map(own, self._lines[index])
                negative = np.minimum(a, 0)
                total += _dot(negative, offset)
                c = (a - negative) * below + negative * above
            else:
                c = a.copy()
            here = (node.span.start <= neurons) & (neurons < node.span.stop)
            np.add.at(c, (neurons[here] - node.span.start, columns[here]), factors[here])
            if index:
                total -= _dot(np.abs(c), own(self.noise[node.span]))
                _add_to(pending, node.source, c)
            else:
                total += _dot(np.maximum(c, 0), own(self.lower[node.span]))
                total -= _dot(np.minimum(c, 0), own(self.negated_upper[node.span]))
        return total


def _add_to(pending: dict[int, Array], index: int, coefficients: Array) -> None:
    pending[index] = pending[index] + coefficients if index in pending else coefficients


def _if_finite(bounds: Array) -> Array:
    return np.where(np.isfinite(bounds), bounds, -np.inf)
