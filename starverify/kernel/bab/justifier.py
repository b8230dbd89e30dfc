"""Bound a subdomain by only the steps that a proof can state, and say what they were.

It predicts the checker, and is not trusted. docs/proof-format.md has the steps. A *goal* is a bound
on one face of the box, or on a margin, given that the alternative's margins are at most zero.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_uchar
from cython.cimports.libc.string import memcpy, memset

# The gradient steps on the slopes, for the margins' cuts and for the goals.
MARGIN_STEPS = cython.declare(Index, 2)
GOAL_STEPS = cython.declare(Index, 3)
# A smaller share of a neuron's range, or of an input's, is not worth the checker's time.
LEAST_NEURON_GAIN = cython.declare(double, 0.02)
LEAST_INPUT_GAIN = cython.declare(double, 0.05)
# A multiplier with few bits compresses well.
MULTIPLIER_BITS = cython.declare(cython.int, 12)


class Justifier:
    def __init__(self, subdomain: Subdomain, radii, uses_intervals: bool, slack: double) -> None:
        """A variable's unit is its input's radius. A leaf has `slack` times its noise to spare."""
        self.arena = arena = Arena()
        self.subdomain, self.ranges, self.crown = subdomain, subdomain.ranges, subdomain.crown
        self.simplex, self.variables = subdomain.polytope.simplex, subdomain.polytope.variables
        self.margins, self.neurons = subdomain.margins.width, subdomain.ranges.neurons
        self.radii, self.uses_intervals, self.slack = arena.doubles_of(radii), uses_intervals, slack
        self.before, self.direction = arena.doubles(2 * self.neurons), arena.doubles(self.variables)
        self.of_rows = arena.doubles(self.margins)
        self.slopes = cython.cast(p_uchar, arena.allocate(2 * self.neurons))
        most: Index = 2 * self.variables
        self.faces, self.targets = arena.indices(most), arena.indices(most)
        self.bounds, self.errors = arena.doubles(most), arena.doubles(most)
        self.multipliers = arena.doubles(most * self.margins)
        self.own_slopes = cython.cast(p_uchar, arena.allocate(most * self.neurons))

    def places(self) -> list:
        """The index of each neuron. There are gaps between the layers."""
        return [each.first + place for each in self.ranges.layers for place in range(each.width)]

    def root(self, lower: double[:], upper: double[:]) -> bytes:
        """The state of the whole box, with these ranges."""
        k: Index
        i: Index
        for k, i in enumerate(self.places()):
            self.ranges.low[i], self.ranges.high[i] = lower[k], upper[k]
        for j in range(self.variables):
            self.simplex.lower[j], self.simplex.upper[j] = -1, 1
        self.simplex.rows = self.subdomain.polytope.count = 0
        return self.subdomain.save()

    def middle(self, variable: Index) -> double:
        return (self.simplex.lower[variable] + self.simplex.upper[variable]) / 2

    def sweep(self) -> bytes:
        """Bound each layer. Returns a slope for each neuron, and then its flags."""
        ranges, flags = self.ranges, self.slopes + self.neurons
        memset(flags, BY_INTERVALS * self.uses_intervals, self.neurons)
        self.subdomain.take_box()
        for index in range(self.subdomain.last + 1):
            layer: Layer = ranges.layers[index]
            ranges.measure_noise(layer)
            if index and self.uses_intervals:
                ranges.bound_by_intervals(layer)
            if index > self.uses_intervals:
                self.tighten(index, flags)
            ranges.relax(layer)
        for i in range(self.neurons):
            self.slopes[i] = STEEPEST * (ranges.high[i] > -ranges.low[i])
        return self.slopes[: 2 * self.neurons]

    def tighten(self, index: Index, flags: p_uchar) -> None:
        """Keep the bounds from CROWN that are worth stating."""
        layer: Layer = self.ranges.layers[index]
        low, high, before = self.ranges.low, self.ranges.high, self.before
        for i in range(layer.first, layer.end):
            before[2 * i], before[2 * i + 1] = low[i], high[i]
        self.subdomain.tighten_layer(index, 0)
        for i in range(layer.first, layer.end):
            least = LEAST_NEURON_GAIN * (before[2 * i + 1] - before[2 * i])
            if low[i] > before[2 * i] + least or before[2 * i] < 0 <= low[i]:
                flags[i] |= BY_CROWN_BELOW
            else:
                low[i] = before[2 * i]
            if high[i] < before[2 * i + 1] - least or high[i] <= 0 < before[2 * i + 1]:
                flags[i] |= BY_CROWN_ABOVE
            else:
                high[i] = before[2 * i + 1]

    def narrow(self, alternative: tuple) -> tuple:
        """Shrink the box. Returns the goals' records, and whether they leave nothing of it."""
        lower, upper = self.simplex.lower, self.simplex.upper
        self.plan_goals(alternative)
        for block in range(padded(self.goals) // BLOCK):
            self.bound_goals(block * BLOCK)
        records, spare = [], 0.0
        for goal in range(self.goals):
            face, bound = self.faces[goal], self.bounds[goal]
            spare = max(spare, self.slack * self.errors[goal])
            if face == NO_FACE:
                if bound > spare:
                    return self.record(goal), True
                continue
            j: Index = face // 2
            near, far = (-upper[j], -lower[j]) if face % 2 else (lower[j], upper[j])
            if bound > far + 2 * spare:
                return b"".join([*records, self.record(goal)]), True
            if near < bound < far:
                records.append(self.record(goal))
                (upper if face % 2 else lower)[j] = -bound if face % 2 else bound
        return b"".join(records), False

    def plan_goals(self, alternative: tuple) -> cython.int:
        """The multipliers are those of LPs over the margins' linear bounds."""
        subdomain, simplex, polytope = self.subdomain, self.simplex, self.subdomain.polytope
        low = self.ranges.low + subdomain.margins.first
        place: Index
        self.goals = simplex.rows = polytope.count = 0
        subdomain.bound_margins((alternative,), MARGIN_STEPS)
        best = subdomain.bound_of(alternative)
        for row, place in enumerate(alternative):
            self.of_rows[row] = low[place] == best
            polytope.cut(subdomain.forms + place * self.variables, subdomain.limits[place])
            # The branching heuristic takes no margin to be refuted, and a goal may yet fail.
            low[place] = min(low[place], -underflow())
        if best > 0:
            self.add_goal(NO_FACE, alternative)
        for face in range(2 * self.variables if best <= 0 else 0):
            j, sign = face // 2, 1.0 - 2 * (face % 2)
            near = simplex.upper[j] if face % 2 else simplex.lower[j]
            if polytope.touches(j, near):
                continue
            self.direction[j] = sign
            gain = polytope.minimize(self.direction, INFINITY) - sign * near
            self.direction[j] = 0
            simplex.read_multipliers(self.of_rows)
            if simplex.outcome == Outcome.INFEASIBLE:
                self.goals = 0
                self.add_goal(NO_FACE, alternative)
                break
            if gain > LEAST_INPUT_GAIN * (simplex.upper[j] - simplex.lower[j]):
                self.add_goal(face, alternative)
        simplex.rows = 0
        return 0

    def add_goal(self, face: Index, alternative: tuple) -> cython.int:
        """With no face, the margin of the largest multiplier is bounded, and gets a factor of 1."""
        goal, multipliers = self.goals, self.multipliers + self.goals * self.margins
        place: Index
        exponent = cython.declare(cython.int)
        largest: double = underflow()
        for place in range(self.margins):
            multipliers[place] = 0
        self.faces[goal], self.targets[goal] = face, alternative[0]
        for row, place in enumerate(alternative):
            multipliers[place] = max(self.of_rows[row], 0.0)
            if multipliers[place] > largest:
                largest, self.targets[goal] = multipliers[place], place
        if face == NO_FACE:
            multipliers[self.targets[goal]] = largest
        unit = self.unit(goal)
        for place in alternative:
            stated = multipliers[place] * (1 / largest if face == NO_FACE else unit)
            bits = rint(ldexp(frexp(stated, cython.address(exponent)), MULTIPLIER_BITS))
            single: cython.float = ldexp(bits, exponent - MULTIPLIER_BITS)
            multipliers[place] = single / unit
        self.goals += 1
        return 0

    def unit(self, goal: Index) -> double:
        return 1.0 if self.faces[goal] == NO_FACE else self.radii[self.faces[goal] // 2]

    def bound_goals(self, first: Index) -> None:
        """Up to a block of them, each in a lane."""
        crown, lanes = self.crown, min(self.goals - first, BLOCK)
        crown.begin(self.subdomain.last)
        for lane in range(lanes):
            self.bounds[first + lane], self.errors[first + lane] = -INFINITY, 0
            for place in range(self.margins):
                if self.multipliers[(first + lane) * self.margins + place] != 0:
                    crown.add_term(
                        lane, place, self.multipliers[(first + lane) * self.margins + place]
                    )
        crown.backward(Slopes.ADAPTIVE)
        self.keep_better(first, False)
        crown.reset_alphas()
        for step in range(GOAL_STEPS):
            if (
                self.faces[first] == NO_FACE
                and self.bounds[first] > self.slack * self.errors[first]
            ):
                break
            crown.forward(crown.top - 1, Rule.RELAXED)
            crown.step_alphas(step)
            self.round_alphas()
            crown.backward(Slopes.ALPHA)
            self.keep_better(first, True)

    def keep_better(self, first: Index, has_alphas: cython.bint) -> None:
        """Finish a pass back, and note the slopes of each lane that it has improved."""
        crown, ranges, lanes = self.crown, self.ranges, min(self.goals - first, BLOCK)
        for lane in range(lanes):
            face = self.faces[first + lane]
            if face != NO_FACE:
                lanes_of(crown.on_value + face // 2)[lane] += 1 - 2 * (face % 2)
        fill(crown.bound, -INFINITY, BLOCK)
        crown.minimize()
        for lane in range(lanes):
            if not crown.bound[lane] > self.bounds[first + lane]:
                continue
            self.bounds[first + lane], self.errors[first + lane] = (
                crown.bound[lane],
                crown.error[lane],
            )
            slopes = self.own_slopes + (first + lane) * self.neurons
            memcpy(slopes, self.slopes, self.neurons)
            for index in range(1, crown.top if has_alphas else 0):
                start = cython.cast(Layer, ranges.layers[index]).first
                for k in range(ranges.unstable_count[start]):
                    i = start + ranges.live[start + k]
                    below = ranges.envelopes[i].below
                    slope = below.slope + lanes_of(crown.alpha + i)[lane] * below.turn
                    slopes[i] = cython.cast(cython.uchar, slope * STEEPEST + 0.5)

    def round_alphas(self) -> None:
        """To a few of the slopes that a proof can state."""
        ranges = self.ranges
        for index in range(1, self.crown.top):
            start = cython.cast(Layer, ranges.layers[index]).first
            for k in range(ranges.unstable_count[start]):
                alphas = lanes_of(self.crown.alpha + start + ranges.live[start + k])
                for lane in range(BLOCK):
                    alphas[lane] = cython.cast(cython.int, alphas[lane] * 15 + 0.5) / 15.0

    def record(self, goal: Index) -> bytes:
        """The goal's end as a uint32, a float32 multiplier for each margin, and the slopes."""
        face, multipliers = self.faces[goal], self.multipliers + goal * self.margins
        numbers = cython.cast(cython.p_float, self.before)
        for place in range(self.margins):
            numbers[1 + place] = multipliers[place] * self.unit(goal)
        end: cython.uint = face % 2 * self.neurons + face // 2
        if face == NO_FACE:
            end = self.subdomain.margins.first + self.targets[goal]
            numbers[1 + self.targets[goal]] = 0
        memcpy(numbers, cython.address(end), 4)
        memcpy(numbers + 1 + self.margins, self.own_slopes + goal * self.neurons, self.neurons)
        return cython.cast(cython.p_char, numbers)[: 4 + 4 * self.margins + self.neurons]
