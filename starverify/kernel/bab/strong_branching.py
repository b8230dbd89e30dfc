"""Which neuron of a solved star to split. A bad choice costs time, and never soundness."""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_double
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.libc.math import fabs

# A value this close to the activation's, as a share of its size, is the LP's noise.
ON_GRAPH = cython.declare(double, 1e-11)
# How many of the best-scored neurons get a trial pivot, and what the score still counts for then.
TRIALS = cython.declare(Index, 24)
SCORE_SHARE = cython.declare(double, 0.01)
# Each proof counts for this much more than the one before.
RECENCY = cython.declare(double, 1.02)


class StrongBranching:
    def __init__(self, subdomain: Subdomain) -> None:
        self.arena = Arena()
        self.neurons = subdomain.ranges.neurons
        self.credit = self.arena.doubles(self.neurons)
        self.scores = self.arena.doubles(self.neurons)
        self.arguments = self.arena.doubles(self.neurons)
        self.award = 1

    def split(self, star: RelaxedStar, is_level: cython.bint, insists: cython.bint) -> tuple:
        """Two nodes, the one with the lower bound last, or none if the point is on the graph.

        A level star's bound is zero at every node that is open, so it cannot guide the choice.
        The neurons that closed other nodes do. With `insists`, any neuron that is unstable will do.
        """
        self.locate(star.simplex)
        self.score(star, is_level, insists)
        best: Index = -1
        best_score: double = -1
        lower_last: cython.bint = False
        for _ in range(1 if is_level else TRIALS):
            k = self.take_best(star.count)
            if k < 0:
                break
            point, least = self.point_of(star, k), SCORE_SHARE * self.scores[k]
            self.scores[k] = -1
            below = least + self.penalty(star, k, star.ends[2 * k], point)
            above = least + self.penalty(star, k, point, star.ends[2 * k + 1])
            if best < 0 or below * above > best_score:
                best, best_score = k, below * above
                lower_last = self.arguments[k] < point if is_level else below < above
        if best < 0:
            return ()
        lower, upper, point = star.node(), star.node(), self.point_of(star, best)
        cython.cast(p_double, PyBytes_AS_STRING(lower))[2 * best + 1] = point
        cython.cast(p_double, PyBytes_AS_STRING(upper))[2 * best] = point
        return (upper, lower) if lower_last else (lower, upper)

    def give_credit(self, star: RelaxedStar, bends: list) -> None:
        """To the neurons whose splits a proof needed."""
        k: Index
        for k in bends:
            self.credit[star.bends[k].neuron] += self.award
        self.award *= RECENCY
        if self.award > 1e100:
            scale(self.credit, 1 / self.award, self.neurons)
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

    def score(self, star: RelaxedStar, is_level: cython.bint, insists: cython.bint) -> None:
        """How far each bend is off its graph, times its price. Those that are on it get -1."""
        simplex = star.simplex
        cost = simplex.tableau + simplex.rows * star.stride
        least_price = 1e-6 * (star.resolution() - simplex.bound - star.offset)
        for k in range(star.count):
            bend = star.bends + k
            layer: Layer = star.layers[bend.layer]
            self.scores[k] = -1
            if not is_unstable(layer, star.ends[2 * k], star.ends[2 * k + 1]):
                continue
            z = bend.center + dot(star.forms + k * star.stride, simplex.point, star.stride)
            value = bend.chord * z + bend.middle + bend.radius * simplex.point[star.inputs + k]
            violation = fabs(value - activate(layer, z))
            noise = ON_GRAPH * (bend.size + fabs(value)) + 4 * bend.error
            if insists:
                violation = star.ends[2 * k + 1] - star.ends[2 * k]
            if violation > noise:
                place = self.place_of[star.inputs + k]
                price = fabs(cost[-1 - place]) if place < 0 else 0.0
                if is_level:
                    price = self.credit[bend.neuron] / self.award + 1e-6
                self.scores[k] = violation / bend.radius * (price + least_price)
                self.arguments[k] = z

    def take_best(self, count: Index) -> Index:
        best: Index = -1
        for k in range(count):
            if self.scores[k] >= 0 and (best < 0 or self.scores[k] > self.scores[best]):
                best = k
        return best

    def point_of(self, star: RelaxedStar, k: Index) -> double:
        layer: Layer = star.layers[star.bends[k].layer]
        return split_point(layer, star.ends[2 * k], star.ends[2 * k + 1], self.arguments[k])

    def penalty(self, star: RelaxedStar, k: Index, low: double, high: double) -> double:
        """How far the first pivot would raise the bound if the neuron had this range."""
        simplex = star.simplex
        layer: Layer = star.layers[star.bends[k].layer]
        envelope = cython.declare(Envelope)
        enclose(layer, low, high, cython.address(envelope))
        most: double = 0
        for r in range(star.bends[k].first_row, star.bends[k].end_row):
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
