"""Derive bounds in float64 from any multipliers. This and the plan are all that a proof trusts.

With `a` the coefficient of a neuron's value f(z), and any multiplier `c`,

    a f(z) = c z + (a f(z) - c z).

The second term is least at a corner of the polygon around the neuron's graph, and `c z` passes on
to the sources. A stable neuron takes `c = a * slope`. The lines' radii and noise already hold the
rounding of every product and sum here (see bounds/relaxation.py).
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.starverify.kernel.base.blocks import Arena, wide_void
from cython.cimports.starverify.kernel.base.lanes import Half, absolute, by_sign, each, lesser
from cython.cimports.starverify.kernel.batched.plan import RELU, Corner, Plan, address_of
from cython.cimports.starverify.kernel.batched.tiles import add_double_tiles
from cython.cimports.starverify.kernel.batched.vectors import LANES

# The lanes of a row in float64.
WIDTH = cython.declare(cython.const[Index], 8)


@cython.final
@cython.cclass
class Certificate:
    plan: Plan
    arena: Arena
    batch: cython.pointer[Half]
    # For each unstable neuron and lane: a and c with the cuts' parts, the least of `a f(z) - c z`,
    # and c without them.
    terms: double[:, :, ::1]
    has_multipliers: cython.bint

    def __init__(self, plan: Plan) -> None:
        self.plan, self.arena = plan, Arena()
        self.batch = cython.cast(cython.pointer[Half], self.arena.doubles(plan.size * WIDTH))

    def bounds(self, rows: cython.int[:, ::1], factors: double[:, ::1], multipliers, splits, cuts):
        plan = self.plan
        result = np.zeros((2, LANES))
        totals: double[:, ::1] = result
        terms = np.zeros((4, plan.neurons + 1, LANES))
        self.has_multipliers = multipliers is not None
        if self.has_multipliers:
            terms[3, :-1] = np.where(np.isfinite(multipliers), multipliers, 0)
        if cuts is not None:
            terms[:2, :-1] = cuts
        self.terms = terms
        for lane in range(0, len(rows), WIDTH):
            substitute(self, rows, factors, lane, totals)
        if splits is not None:
            self.restrict(splits[0], splits[1], splits[2])
        result[0] += terms[2].sum(axis=0)
        return result[0, : len(rows)], result[1, : len(rows)]

    @cython.cfunc
    def restrict(self, lanes: Index[::1], neurons: Index[::1], polygons):
        """Raise the terms of the neurons whose ranges are narrower than the root's."""
        corners = cython.cast(cython.pointer[Corner], address_of(polygons))
        for i in range(len(lanes)):
            a, c = self.terms[0, neurons[i], lanes[i]], self.terms[1, neurons[i], lanes[i]]
            least: double = INFINITY
            for k in range(self.plan.corners):
                corner = corners[i * self.plan.corners + k]
                term = a * corner.center - c * corner.z - fabs(a) * corner.radius
                least = min(term, least)
            if least > self.terms[2, neurons[i], lanes[i]]:
                self.terms[2, neurons[i], lanes[i]] = least


@cython.cfunc
@cython.exceptval(check=False)
def substitute(
    self: Certificate,
    objectives: cython.int[:, ::1],
    factors: double[:, ::1],
    first: Index,
    totals: double[:, ::1],
) -> wide_void:
    """One pass back for the lanes from `first` on. The unstable neurons' least terms are kept."""
    plan, batch = self.plan, self.batch
    center, radius, most = cython.declare(Half[2]), cython.declare(Half[2]), cython.declare(Half[2])
    centers, radii = cython.cast(cython.p_double, center), cython.cast(cython.p_double, radius)
    a: Half
    c: Half
    low: Half
    high: Half
    middle: Half
    spread: Half
    for half in range(2):
        center[half] = radius[half] = most[half] = each(0.0)
    for i in range(plan.row_count):
        batch[2 * plan.rows[i]] = batch[2 * plan.rows[i] + 1] = each(0.0)
    for stage in range(plan.stages - 1, -1, -1):
        step = plan.steps[stage]
        for i in range(step.leaves, step.linear):
            line, row = plan.lines + plan.rows[i], batch + 2 * plan.rows[i]
            for half in range(2):
                center[half] += row[half] * line.value_center
                radius[half] += absolute(row[half]) * line.value_radius
                row[half] = each(0.0)
        for i in range(step.linear, step.unstable):
            line, row = plan.lines + plan.rows[i], batch + 2 * plan.rows[i]
            for half in range(2):
                a = row[half]
                row[half] = c = a * line.slope
                center[half] += a * line.center + c * line.bias
                radius[half] += absolute(a) * line.radius + absolute(c) * line.noise
        for i in range(step.unstable, step.end):
            line, row = plan.lines + plan.rows[i], batch + 2 * plan.rows[i]
            corners = plan.polygons + cython.cast(Index, plan.rows[i]) * plan.corners
            neuron = step.neuron + i - step.unstable
            is_relu: cython.bint = plan.kinds[plan.rows[i]] == RELU
            for half in range(2):
                lane = first + half * WIDTH // 2
                vector(self, 0, neuron, lane)[0] = a = vector(self, 0, neuron, lane)[0] + row[half]
                c = vector(self, 3, neuron, lane)[0]
                if not self.has_multipliers:
                    c = a * by_sign(a, line.alpha if is_relu else line.slope, line.slope)
                row[half] = c
                center[half] += c * line.bias
                radius[half] += absolute(c) * line.noise
                vector(self, 1, neuron, lane)[0] = c = vector(self, 1, neuron, lane)[0] + c
                low = high = each(INFINITY)
                for k in range(plan.corners):
                    middle = a * corners[k].center - c * corners[k].z
                    spread = absolute(a) * corners[k].radius
                    low = lesser(middle - spread, low)
                    high = lesser(-middle - spread, high)
                vector(self, 2, neuron, lane)[0] = low
                most[half] -= high
        for lane in range(first, min(first + WIDTH, len(objectives))):
            for k in range(objectives.shape[1]):
                objective, factor = objectives[lane, k], factors[lane, k]
                if plan.starts[stage] <= objective < plan.starts[stage + 1]:
                    cython.cast(cython.p_double, batch + 2 * objective)[lane - first] += factor
                    centers[lane - first] += factor * plan.lines[objective].bias
                    radii[lane - first] += fabs(factor) * plan.lines[objective].noise
        add_double_tiles(
            batch, plan.weights, plan.entries, plan.tiles + step.backward, plan.tiles + step.last
        )
    for lane in range(WIDTH):
        totals[0, first + lane] = centers[lane] - radii[lane]
        totals[1, first + lane] = (
            centers[lane] + radii[lane] + cython.cast(cython.p_double, most)[lane]
        )


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def vector(self: Certificate, term: Index, neuron: Index, lane: Index) -> cython.pointer[Half]:
    return cython.cast(cython.pointer[Half], cython.address(self.terms[term, neuron, lane]))
