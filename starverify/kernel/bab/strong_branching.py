"""Strong branching: choose the neuron to split by a trial pivot of the solved LP for each half.

Where the LP's bound gives no guidance, neurons are ranked by their activity in recent refutations,
as in a SAT solver's VSIDS. A poor choice costs time, and cannot make a verdict wrong.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_double
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.libc.math import fabs

# A value this close to the activation's, as a share of its size, is the LP's noise.
ON_GRAPH = cython.declare(double, 1e-11)
# How many of the best-scored neurons get a trial pivot, and the score's weight beside that pivot.
TRIALS = cython.declare(Index, 24)
SCORE_SHARE = cython.declare(double, 0.01)
# Each refutation weighs this much more than the one before.
RECENCY = cython.declare(double, 1.02)


class StrongBranching:
    def __init__(self, subdomain: Subdomain) -> None:
        self.arena = Arena()
        self.neuron_count = subdomain.ranges.neurons
        self.credit = self.arena.doubles(self.neuron_count)
        self.scores = self.arena.doubles(self.neuron_count)
        self.arguments = self.arena.doubles(self.neuron_count)
        self.award = 1

    def split(self, star: RelaxedStar, is_flat: cython.bint, any_unstable: cython.bint) -> tuple:
        """The two halves, the one with the lower bound last, or none if the optimum is exact.

        `is_flat` says that the bound is zero at every open node, so that activity has to guide the
        choice. With `any_unstable`, a neuron that is exact at the optimum may be split too.
        """
        self.locate(star.simplex)
        self.score(star, is_flat, any_unstable)
        best: Index = -1
        best_score: double = -1
        lower_last: cython.bint = False
        for _ in range(1 if is_flat else TRIALS):
            k = self.take_best(star.count)
            if k < 0:
                break
            point, least = self.point_of(star, k), SCORE_SHARE * self.scores[k]
            self.scores[k] = -1
            below = least + self.penalty(star, k, star.ends[2 * k], point)
            above = least + self.penalty(star, k, point, star.ends[2 * k + 1])
            if best < 0 or below * above > best_score:
                best, best_score = k, below * above
                lower_last = self.arguments[k] < point if is_flat else below < above
        if best < 0:
            return ()
        lower, upper, point = star.node(), star.node(), self.point_of(star, best)
        cython.cast(p_double, PyBytes_AS_STRING(lower))[2 * best + 1] = point
        cython.cast(p_double, PyBytes_AS_STRING(upper))[2 * best] = point
        return (upper, lower) if lower_last else (lower, upper)

    def give_credit(self, star: RelaxedStar, neurons: list) -> None:
        """Raise the activity of the neurons whose splits a refutation needed."""
        k: Index
        for k in neurons:
            self.credit[star.neurons[k].index] += self.award
        self.award *= RECENCY
        if self.award > 1e100:
            scale(self.credit, 1 / self.award, self.neuron_count)
            self.award = 1

    def locate(self, simplex: Simplex) -> cython.int:
        if self.capacity < simplex.columns + simplex.rows:
            self.capacity = 2 * (simplex.columns + simplex.rows)
            self.place_of = self.arena.indices(self.capacity)
        for i in range(simplex.rows):
            self.place_of[simplex.basic[i]] = i
        for j in range(simplex.columns):
            self.place_of[simplex.nonbasic[j]] = -1 - j
        return 0

    def score(self, star: RelaxedStar, is_flat: cython.bint, any_unstable: cython.bint) -> None:
        """Each neuron's distance from its graph times its reduced cost, or -1 if it is on it."""
        simplex = star.simplex
        cost = simplex.tableau + simplex.rows * star.stride
        least_price = 1e-6 * (star.resolution() - simplex.bound - star.offset)
        for k in range(star.count):
            neuron = star.neurons + k
            layer: Layer = star.layers[neuron.layer]
            self.scores[k] = -1
            if not is_unstable(layer, star.ends[2 * k], star.ends[2 * k + 1]):
                continue
            z = neuron.center + dot(star.forms + k * star.stride, simplex.point, star.stride)
            value = (
                neuron.chord * z + neuron.middle + neuron.radius * simplex.point[star.inputs + k]
            )
            violation = fabs(value - activate(layer, z))
            noise = ON_GRAPH * (neuron.size + fabs(value)) + 4 * neuron.error
            if any_unstable:
                violation = star.ends[2 * k + 1] - star.ends[2 * k]
            if violation > noise:
                place = self.place_of[star.inputs + k]
                price = fabs(cost[-1 - place]) if place < 0 else 0.0
                if is_flat:
                    price = self.credit[neuron.index] / self.award + 1e-6
                self.scores[k] = violation / neuron.radius * (price + least_price)
                self.arguments[k] = z

    def take_best(self, count: Index) -> Index:
        best: Index = -1
        for k in range(count):
            if self.scores[k] >= 0 and (best < 0 or self.scores[k] > self.scores[best]):
                best = k
        return best

    def point_of(self, star: RelaxedStar, k: Index) -> double:
        layer: Layer = star.layers[star.neurons[k].layer]
        return split_point(layer, star.ends[2 * k], star.ends[2 * k + 1], self.arguments[k])

    def penalty(self, star: RelaxedStar, k: Index, low: double, high: double) -> double:
        """How far the first pivot would raise the bound if the neuron had this range."""
        simplex = star.simplex
        layer: Layer = star.layers[star.neurons[k].layer]
        envelope = cython.declare(Envelope)
        enclose(layer, low, high, cython.address(envelope))
        most: double = 0
        for r in range(star.neurons[k].first_row, star.neurons[k].end_row):
            row = self.place_of[simplex.columns + r]
            if row >= 0:
                bounds, value = (
                    star.row_bounds(r, layer, cython.address(envelope)),
                    simplex.value[row],
                )
                shortfall = min(max(value, bounds.low), bounds.high) - value
                if shortfall != 0:
                    most = max(most, simplex.gain(row, shortfall))
        return most
