"""The falsifier: projected gradient descent (PGD) with momentum, from the best of many samples.

Each lane has a descent of its own. A point is unsafe if it meets the subdomain's cuts and all the
margins of some alternative are at most zero. Rounding is ignored, since the point is replayed.

Paper: Madry et al., "Towards Deep Learning Models Resistant to Adversarial Attacks".
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_double
from cython.cimports.libc.math import INFINITY, pow

STEPS = cython.declare(Index, 24)
# A descent's first step, as a share of the box, lies between these, and its last is far shorter.
SHORTEST_START = cython.declare(double, 0.02)
LONGEST_START = cython.declare(double, 0.6)
LAST_STEP = cython.declare(double, 0.02)
MOMENTUM = cython.declare(double, 0.5)
# For each descent, with up to eight variables. In many dimensions all samples are much alike.
SAMPLES = cython.declare(Index, 32)
# Inactive neurons have no gradient. So some rounds use a secant instead, over a span that starts at
# this many times the neuron's spread among the descents and shrinks to zero.
MIN_SMOOTHING = cython.declare(double, 3.0)
MAX_SMOOTHING = cython.declare(double, 12.0)
SMOOTHED_SHARE = cython.declare(double, 0.5)


class PGD:
    """Attacks the polytope that the subdomain holds at the time."""

    def __init__(self, subdomain: Subdomain) -> None:
        self.arena, neurons = Arena(), subdomain.ranges.neurons
        self.layers, self.margins = subdomain.ranges.layers, subdomain.margins
        self.polytope, self.variables = subdomain.polytope.simplex, subdomain.polytope.variables
        self.argument = self.arena.lanes(neurons)
        self.value = self.arena.lanes(neurons)
        self.gradient = self.arena.lanes(neurons)
        self.every = self.arena.indices_of(range(neurons))
        self.nonzero = self.arena.indices_of(range(neurons))
        self.nonzero_count = self.arena.indices_of([self.variables] * (neurons + 1))
        self.used = self.arena.indices(neurons)
        self.start = self.arena.lanes(self.variables)
        self.direction = self.arena.lanes(self.variables)
        self.best_point = self.arena.doubles(self.variables)
        self.targets = [()] * BLOCK
        self.largest = self.arena.doubles(BLOCK)

    def attack(self, alternatives: tuple, hint, seed: cython.longlong):
        """One round, with a descent from `hint` if given. Returns an unsafe point or None."""
        self.state = seed
        self.choose_starts(alternatives)
        if hint is not None:
            given: double[::1] = hint
            for j in range(self.variables):
                lanes_of(self.value + j)[0] = given[j]
        smoothing = MIN_SMOOTHING + (MAX_SMOOTHING - MIN_SMOOTHING) * self.random()
        self.forward()
        self.aim(alternatives)
        least = self.descend(smoothing if self.random() < SMOOTHED_SHARE else 0)
        return to_array(self.best_point, self.variables) if least <= 0 else None

    def random(self) -> double:
        """Uniform in [0, 1), by SplitMix64."""
        self.state += cython.cast(uint64_t, 0x9E3779B97F4A7C15)
        bits: uint64_t = self.state
        bits = (bits ^ (bits >> 30)) * cython.cast(uint64_t, 0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> 27)) * cython.cast(uint64_t, 0x94D049BB133111EB)
        return ((bits ^ (bits >> 31)) >> 11) * 2.0**-53

    def choose_starts(self, alternatives: tuple) -> cython.int:
        """Give each lane any alternative, and put its best sample for that one into `value`."""
        least = cython.declare(double[BLOCK])
        for lane in range(BLOCK):
            self.targets[lane] = alternatives[cython.cast(Index, self.random() * len(alternatives))]
        for block in range(max(SAMPLES * 8 // max(self.variables, 8), 1)):
            self.sample()
            self.forward()
            self.measure()
            for lane in range(BLOCK):
                if block == 0 or self.largest[lane] < least[lane]:
                    least[lane] = self.largest[lane]
                    for j in range(self.variables):
                        lanes_of(self.start + j)[lane] = lanes_of(self.value + j)[lane]
        copy(lanes_of(self.value), lanes_of(self.start), self.variables * BLOCK)
        return 0

    def sample(self) -> None:
        lower, upper = self.polytope.lower, self.polytope.upper
        for lane in range(BLOCK):
            # Stretching puts some coordinates on the faces, where extremes tend to lie.
            stretch = 1 + self.random()
            for j in range(self.variables):
                share = min(max(0.5 + stretch * (self.random() - 0.5), 0.0), 1.0)
                lanes_of(self.value + j)[lane] = lower[j] * (1 - share) + upper[j] * share

    def aim(self, alternatives: tuple) -> cython.int:
        """Turn half of the descents to the alternative that is nearest to their start."""
        for half in range(BLOCK // 2):
            least = INFINITY
            for alternative in alternatives:
                if (margin := self.largest_margin(alternative, 2 * half)) < least:
                    least, self.targets[2 * half] = margin, alternative
        return 0

    def descend(self, smoothing: double) -> double:
        """The least of the largest margins on the way. Its point is put into `best_point`."""
        steps = cython.declare(double[BLOCK])
        for lane in range(BLOCK):
            steps[lane] = SHORTEST_START * pow(LONGEST_START / SHORTEST_START, self.random())
        fill(lanes_of(self.direction), 0, self.variables * BLOCK)
        least = INFINITY
        for step in range(STEPS):
            before = least
            self.measure()
            for lane in range(BLOCK):
                if self.largest[lane] < least:
                    least = self.largest[lane]
                    for j in range(self.variables):
                        self.best_point[j] = lanes_of(self.value + j)[lane]
            if least == before <= 0:
                break
            self.seed_gradient()
            self.backward(smoothing * (STEPS - 1 - step) / (STEPS - 1))
            self.move(steps)
            scale(steps, pow(LAST_STEP, 1.0 / STEPS), BLOCK)
            self.forward()
        return least

    def largest_margin(self, alternative: tuple, lane: Index) -> double:
        place: Index
        largest = -INFINITY
        for place in alternative:
            margin = lanes_of(self.value + self.margins.first + place)[lane]
            largest = max(largest, margin if margin == margin else INFINITY)
        return largest

    def measure(self) -> cython.int:
        """The cuts count among the margins of every alternative."""
        for lane in range(BLOCK):
            self.largest[lane] = self.largest_margin(self.targets[lane], lane)
            for row in range(self.polytope.rows):
                self.largest[lane] = max(self.largest[lane], self.excess(row, lane))
        return 0

    def excess(self, row: Index, lane: Index) -> double:
        coefficients = self.polytope.matrix + row * self.polytope.stride
        total = -self.polytope.upper[self.variables + row]
        for j in range(self.variables):
            total += coefficients[j] * lanes_of(self.value + j)[lane]
        return total

    def seed_gradient(self) -> cython.int:
        """Descend on the sum of the unmet margins or, if all are met, on the largest."""
        place: Index
        first, polytope = self.margins.first, self.polytope
        fill(lanes_of(self.gradient), 0, self.margins.end * BLOCK)
        for lane in range(BLOCK):
            limit = min(self.largest[lane], 0.0)
            for place in cython.cast(tuple, self.targets[lane]):
                margin = lanes_of(self.value + first + place)[lane]
                lanes_of(self.gradient + first + place)[lane] = margin >= limit
            for row in range(polytope.rows):
                for j in range(self.variables if self.excess(row, lane) >= limit else 0):
                    lanes_of(self.gradient + j)[lane] += polytope.matrix[row * polytope.stride + j]
        return 0

    def forward(self) -> None:
        link: Link
        for index in range(1, len(self.layers)):
            layer: Layer = self.layers[index]
            argument, value = self.argument + layer.first, self.value + layer.first
            for place in range(layer.width):
                set_lanes(argument[place], layer.bias[place])
            for link in layer.links:
                first = link.source.first
                link.by_target.add_to_lanes(
                    link.by_source, argument, self.every, layer.width,
                    self.value + first, self.nonzero + first, self.nonzero_count[first],
                )  # fmt: skip
            count: Index = 0
            for place in range(layer.width):
                activate_lanes(layer, value[place], argument[place])
                self.nonzero[layer.first + count] = place
                count += absolute_sum(lanes_of(value + place), BLOCK) != 0
            self.nonzero_count[layer.first] = count

    def backward(self, span: double) -> None:
        """Each slope is a secant, over `span` times the neuron's spread to either side."""
        link: Link
        reach = cython.declare(Lanes)
        left = cython.declare(Lanes)
        right = cython.declare(Lanes)
        for index in range(len(self.layers) - 1, 0, -1):
            layer: Layer = self.layers[index]
            argument, gradient = self.argument + layer.first, self.gradient + layer.first
            count: Index = 0
            for place in range(layer.width):
                front: Half = argument[place][0]
                back: Half = argument[place][1]
                mean = lane_sum(front + back) / BLOCK
                spread = lane_sum(absolute(front - mean) + absolute(back - mean)) / BLOCK
                for half in range(HALVES):
                    z: Half = argument[place][half]
                    reach[half] = (span + 1e-9) * spread + 1e-9 * absolute(z) + 1e-100
                    left[half], right[half] = z - reach[half], z + reach[half]
                activate_lanes(layer, left, left)
                activate_lanes(layer, right, right)
                for half in range(HALVES):
                    gradient[place][half] *= (right[half] - left[half]) / (2 * reach[half])
                self.used[count] = place
                count += absolute_sum(lanes_of(gradient + place), BLOCK) != 0
            for link in layer.links:
                link.by_source.add_to_lanes(
                    link.by_target, self.gradient + link.source.first, self.every,
                    link.source.width, gradient, self.used, count,
                )  # fmt: skip

    def move(self, steps: p_double) -> None:
        """Step against the sign of the momentum, and project into the box."""
        lower, upper = self.polytope.lower, self.polytope.upper
        for half in range(HALVES):
            size: Half = each(1e-300)
            for j in range(self.variables):
                size += absolute(self.gradient[j][half])
            for j in range(self.variables):
                way: Half = MOMENTUM * self.direction[j][half] + self.gradient[j][half] / size
                length: Half = halves_of(steps)[half] * (upper[j] - lower[j])
                x: Half = self.value[j][half] - by_sign(way, length, by_sign(-way, -length, 0.0))
                self.direction[j][half] = way
                self.value[j][half] = by_sign(x - lower[j], lesser(x, upper[j]), lower[j])
