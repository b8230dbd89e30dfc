"""Gradient ascent on the slopes (alpha) and split multipliers (beta) of a batch, in float32.

This is alpha,beta-CROWN: Xu et al., "Fast and Complete", and Wang et al., "Beta-CROWN". A pass back
gives the bounds. A pass forward from the worst input, along the chosen lines, gives the gradients.
Nothing here is trusted: it only proposes multipliers for the certificate.
"""

from time import monotonic

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import float as single
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.string import memcpy, memset

# The last step as a share of the first, and how much of Adam's moments each step keeps.
LAST_RATE = cython.declare(single, 0.25)
MOMENTUM = cython.declare(single, 0.6)
VARIANCE = cython.declare(single, 0.9)


class Optimiser:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.arena, self.capacity = plan, Arena(), -1
        weights, self.values = plan.tables[0].weights.astype(np.float32), rows_of(plan.size)
        self.buffers = [weights, None]
        self.weights = cython.cast(cython.p_float, address_of(weights))
        self.batch = cython.cast(cython.pointer[Floats], address_of(self.values))
        folded = self.arena.allocate(plan.size * cython.sizeof(Folded))
        self.folded = cython.cast(cython.pointer[Folded], folded)
        self.polygon_of = cython.cast(cython.p_int, self.arena.indices(plan.size))
        self.row_of = cython.cast(cython.p_int, self.arena.indices(plan.size))
        self.polygon_size = cython.sizeof(Polygon) // cython.sizeof(Row) + 3 * plan.corners
        self.deadline = np.inf

    def prepare(self) -> None:
        plan = self.plan
        if plan.neurons > self.capacity:
            self.capacity = min(2 * plan.neurons, plan.size)
            self.state = rows_of(4 * self.capacity).reshape(-1, 4, LANES)
            self.buffers[1] = rows_of(self.capacity * self.polygon_size)
            self.neurons = cython.cast(cython.pointer[Neuron], address_of(self.state))
            self.polygons = cython.cast(cython.pointer[Floats], address_of(self.buffers[1]))
        for stage in range(plan.stages):
            step = plan.steps[stage]
            for i in range(step.leaves, step.end):
                line, folded = plan.lines + plan.rows[i], self.folded + i
                folded.bias, folded.noise = line.bias, line.noise
                if i < step.linear:
                    folded.intercept, folded.noise = line.value_center, line.value_radius
                elif i < step.unstable:
                    folded.slope, folded.intercept = line.slope, line.center
                else:
                    folded.slope, folded.intercept = line.slope, line.center + line.radius
                    neuron = step.neuron + i - step.unstable
                    self.row_of[neuron] = plan.rows[i]
                    for lane in range(LANES):
                        lanes(self.neurons[neuron].alpha)[lane] = line.alpha

    def start(self, objectives: cython.int[:, ::1], factors: cython.double[:, ::1]) -> None:
        self.objectives, self.factors, self.polygon_count = objectives, factors, 0
        for neuron in range(self.plan.neurons):
            self.polygon_of[neuron] = -1
            if self.plan.kinds[self.row_of[neuron]] != RELU:
                self.polygon(neuron)

    def restrict(
        self,
        in_lanes: Index[::1],
        neurons: Index[::1],
        polygons,
        betas: cython.double[:],
        scales: cython.double[:],
    ) -> None:
        corners = cython.cast(cython.pointer[Corner], address_of(polygons))
        for i in range(len(neurons)):
            polygon = self.polygon(neurons[i])
            self.set_lane(
                polygon, in_lanes[i], corners + i * self.plan.corners, betas[i], scales[i]
            )

    def betas(self, in_lanes: Index[::1], neurons: Index[::1]):
        result = np.empty(len(neurons))
        betas: cython.double[::1] = result
        for i in range(len(neurons)):
            betas[i] = lanes(self.polygon(neurons[i]).beta)[in_lanes[i]]
        return result

    def optimise(self, steps: Index, alpha_rate: single, beta_rate: single, goals: single[::1]):
        rates = cython.declare(Rates)
        for neuron in range(self.plan.neurons if steps else 0):
            memset(self.neurons[neuron].momentum, 0, 2 * cython.sizeof(Row))
        backward(self)
        for step in range(steps):
            active: Index = 0
            # Adam's correction for moments that start at zero.
            size = LAST_RATE ** (step / cython.cast(cython.double, steps))
            size *= (1 - VARIANCE ** (step + 1)) ** 0.5
            size /= 1 - MOMENTUM ** (step + 1)
            for lane in range(LANES):
                is_active: cython.bint = (
                    lane < len(goals) and not lanes(self.bound)[lane] > goals[lane]
                )
                lanes(rates.alpha)[lane] = alpha_rate * size * is_active
                lanes(rates.beta)[lane] = beta_rate * size * is_active
                active += is_active
            PyErr_CheckSignals()
            if not active or monotonic() > self.deadline:
                break
            forward(self, cython.address(rates))
            backward(self)
        return bounds_of(self)

    def multipliers(self):
        result = np.empty((self.plan.neurons, LANES), np.float32)
        write_multipliers(self, cython.cast(cython.pointer[Floats], address_of(result)))
        return result

    def trial(self, neurons: Index[::1], polygons):
        corners = cython.cast(cython.pointer[Corner], address_of(polygons))
        saved: single[:, ::1] = np.empty((LANES, self.polygon_size), np.float32)
        count = self.polygon_count
        for lane in range(len(neurons)):
            polygon = self.polygon(neurons[lane])
            for k in range(self.polygon_size):
                saved[lane, k] = lanes(polygon.beta)[k * LANES + lane]
            self.set_lane(polygon, lane, corners + lane * self.plan.corners, 0, 0)
        backward(self)
        for lane in range(len(neurons)):
            polygon = self.polygon(neurons[lane])
            for k in range(self.polygon_size):
                lanes(polygon.beta)[k * LANES + lane] = saved[lane, k]
        for lane in range(len(neurons)):
            if self.polygon_of[neurons[lane]] >= count:
                self.polygon_of[neurons[lane]] = -1
        self.polygon_count = count
        return bounds_of(self)

    def rank(self, used: Index, count: Index, weights: single[::1]):
        result = np.zeros((used, count), np.intp), np.zeros((used, count), np.float32)
        best: Index[:, ::1] = result[0]
        scores: single[:, ::1] = result[1]
        row, least = cython.declare(single[LANES]), cython.declare(single[LANES])
        memset(least, 0, cython.sizeof(Row))
        for neuron in range(self.plan.neurons):
            if not score(self, neuron, weights[neuron], row, least):
                continue
            for lane in range(used):
                if row[lane] > least[lane]:
                    k = count - 1
                    while k and scores[lane, k - 1] < row[lane]:
                        best[lane, k], scores[lane, k] = best[lane, k - 1], scores[lane, k - 1]
                        k -= 1
                    best[lane, k], scores[lane, k] = neuron, row[lane]
                    least[lane] = scores[lane, count - 1]
        return result

    def apply(self, stage: Index, is_transposed: cython.bint) -> None:
        step, tiles = self.plan.steps[stage], self.plan.tiles
        first = tiles + (step.backward if is_transposed else step.forward)
        last = tiles + (step.last if is_transposed else step.backward)
        add_float_tiles(self.batch, self.weights, self.plan.entries, first, last)

    def polygon(self, neuron: Index) -> cython.pointer[Polygon]:
        """The neuron's own polygons. At first each lane has the root's."""
        is_new: cython.bint = self.polygon_of[neuron] < 0
        if is_new:
            self.polygon_of[neuron] = self.polygon_count
            self.polygon_count += 1
        rows = self.polygons + 2 * cython.cast(Index, self.polygon_of[neuron]) * self.polygon_size
        polygon = cython.cast(cython.pointer[Polygon], rows)
        if is_new:
            corners = (
                self.plan.polygons + cython.cast(Index, self.row_of[neuron]) * self.plan.corners
            )
            self.set_lane(polygon, 0, corners, 0, 0)
            for k in range(self.polygon_size):
                value = lanes(rows + 2 * k)[0]
                for lane in range(LANES):
                    lanes(rows + 2 * k)[lane] = value
        return polygon

    def set_lane(
        self,
        polygon: cython.pointer[Polygon],
        lane: Index,
        corners: cython.pointer[Corner],
        beta: single,
        scale: single,
    ) -> None:
        lanes(polygon.beta)[lane], lanes(polygon.scale)[lane] = beta, scale
        lanes(polygon.momentum)[lane] = lanes(polygon.variance)[lane] = 0
        count, rows = self.plan.corners, corners_of(polygon)
        left, right = corners[0], corners[count - 1]
        for side in range(2):
            # The slopes of the hull's first and last edge, with the upper side mirrored.
            sign: cython.double = -1 if side else 1
            start, end = sign * left.center - left.radius, sign * right.center - right.radius
            chord = (end - start) / (right.z - left.z) if right.z > left.z else 0
            first, last, height = chord, chord, cython.cast(cython.double, 0)
            for k in range(count):
                z, y = corners[k].z, sign * corners[k].center - corners[k].radius
                lanes(rows + 6 * k)[lane] = z
                lanes(rows + 6 * k + 2 + 2 * side)[lane] = sign * y
                if left.z < z < right.z:
                    first = min(first, (y - start) / (z - left.z))
                    last = max(last, (end - y) / (right.z - z))
                    height = max(height, y - start - chord * (z - left.z))
            lanes(polygon.heights[side])[lane] = height
            lanes(polygon.slopes[2 * side])[lane] = sign * first
            lanes(polygon.slopes[2 * side + 1])[lane] = sign * (last - first)


def rows_of(count):
    """Zeroed rows of a batch, each on one cache line."""
    memory = np.zeros((count + 1) * LANES, np.float32)
    start = -memory.ctypes.data % cython.sizeof(Row) // cython.sizeof(single)
    return memory[start : start + count * LANES].reshape(count, LANES)


@cython.cfunc
def bounds_of(self: Optimiser):
    result = np.empty(LANES, np.float32)
    memcpy(address_of(result), self.bound, cython.sizeof(Row))
    return result


@cython.cfunc
@cython.exceptval(check=False)
def backward(self: Optimiser) -> wide_void:
    """Turn each row's coefficient of f(z) into that of z, from the last stage to the first."""
    plan, batch, rows = self.plan, self.batch, self.plan.rows
    total = cython.declare(Row)
    a: Floats
    c: Floats
    end: Floats
    zero: Floats = floats(0)
    total[0] = total[1] = self.bound[0] = self.bound[1] = zero
    for i in range(plan.row_count):
        batch[2 * rows[i]] = batch[2 * rows[i] + 1] = zero
    for stage in range(plan.stages - 1, -1, -1):
        step = plan.steps[stage]
        for i in range(step.leaves, step.linear):
            line, row = self.folded[i], batch + 2 * rows[i]
            for half in range(2):
                total[half] += row[half] * line.intercept - magnitude(row[half]) * line.noise
        for i in range(step.linear, step.unstable):
            line, row = self.folded[i], batch + 2 * rows[i]
            for half in range(2):
                a = row[half]
                row[half] = c = a * line.slope
                total[half] += a * line.intercept + c * line.bias - magnitude(c) * line.noise
        for i in range(step.unstable, step.end):
            line, row = self.folded[i], batch + 2 * rows[i]
            index = step.neuron + i - step.unstable
            neuron, slot = self.neurons + index, self.polygon_of[index]
            if slot < 0:
                for half in range(2):
                    neuron.coefficient[half] = a = row[half]
                    row[half] = c = a * if_above(a, zero, neuron.alpha[half], line.slope)
                    a = if_above(a, zero, zero, a)
                    total[half] += a * line.intercept + c * line.bias - magnitude(c) * line.noise
                continue
            polygon = polygon_at(self, slot)
            for half in range(2):
                neuron.coefficient[half] = a = row[half]
                choose_line(polygon, plan.corners, half, neuron)
                row[half] = c = a * polygon.slope[half] + polygon.beta[half]
                ends = corners_of(polygon) + half
                end = if_above(polygon.beta[half], zero, ends[6 * plan.corners - 6], ends[0])
                a = a * polygon.offset[half] - polygon.beta[half] * end
                total[half] += a + c * line.bias - magnitude(c) * line.noise
        for lane in range(self.objectives.shape[0]):
            for k in range(self.objectives.shape[1]):
                objective, factor = self.objectives[lane, k], self.factors[lane, k]
                if plan.starts[stage] <= objective < plan.starts[stage + 1]:
                    lanes(batch + 2 * objective)[lane] += factor
                    own = plan.lines + objective
                    lanes(self.bound)[lane] += factor * own.bias - abs(factor) * own.noise
        add_float_tiles(
            batch, self.weights, plan.entries, plan.tiles + step.backward, plan.tiles + step.last
        )
    for half in range(2):
        self.bound[half] += total[half]


@cython.cfunc
@cython.exceptval(check=False)
def forward(self: Optimiser, rates: cython.pointer[Rates]) -> wide_void:
    """Follow the worst input along the lines of the last pass back, and take a gradient step."""
    plan, batch, rows = self.plan, self.batch, self.plan.rows
    a: Floats
    z: Floats
    change: Floats
    zero: Floats = floats(0)
    for stage in range(plan.stages):
        step = plan.steps[stage]
        for i in range(step.linear, step.end):
            batch[2 * rows[i]] = batch[2 * rows[i] + 1] = floats(self.folded[i].bias)
        add_float_tiles(
            batch, self.weights, plan.entries, plan.tiles + step.forward, plan.tiles + step.backward
        )
        for i in range(step.leaves, step.linear):
            line, row = self.folded[i], batch + 2 * rows[i]
            low, high = line.intercept - line.noise, line.intercept + line.noise
            for half in range(2):
                a = if_above(zero, row[half], high, line.intercept)
                row[half] = if_above(row[half], zero, low, a)
        for i in range(step.linear, step.unstable):
            line, row = self.folded[i], batch + 2 * rows[i]
            for half in range(2):
                row[half] = row[half] * line.slope + line.intercept
        for i in range(step.unstable, step.end):
            line, row = self.folded[i], batch + 2 * rows[i]
            index = step.neuron + i - step.unstable
            neuron, slot = self.neurons + index, self.polygon_of[index]
            for half in range(2):
                a, z = neuron.coefficient[half], row[half]
                if slot < 0:
                    change = z * line.slope + line.intercept
                    row[half] = if_above(a, zero, z * neuron.alpha[half], change)
                    change = if_above(a, zero, a * z, zero)
                else:
                    polygon = polygon_at(self, slot)
                    row[half] = z * polygon.slope[half] + polygon.offset[half]
                    change = a * (z - polygon.hinge[half]) * polygon.turn[half]
                    step_beta(polygon, plan, half, cython.address(z), rates)
                adam(cython.address(change), neuron.momentum + half, neuron.variance + half)
                change = neuron.alpha[half] + rates.alpha[half] * change
                change = if_above(change, zero, change, zero)
                neuron.alpha[half] = if_above(change, floats(1), floats(1), change)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def score(
    self: Optimiser, neuron: Index, weight: single, scores: cython.p_float, least: cython.p_float
) -> cython.bint:
    """What the neuron's relaxation costs each lane's bound. Returns whether any beats `least`."""
    # The other side counts a little, since a split can change the coefficient's sign.
    other_side: single = 0.01
    coefficients, slot = lanes(self.neurons[neuron].coefficient), self.polygon_of[neuron]
    line = self.plan.lines + self.row_of[neuron]
    is_better: cython.bint = False
    height: single = weight * (line.center + line.radius)
    if slot < 0:
        for lane in range(LANES):
            scores[lane] = height * max(-coefficients[lane], other_side * coefficients[lane])
    else:
        heights: cython.pointer[Floats] = cython.address(polygon_at(self, slot).heights[0][0])
        for lane in range(LANES):
            a, below, above = coefficients[lane], lanes(heights)[lane], lanes(heights)[LANES + lane]
            scores[lane] = weight * max(
                a * (below + other_side * above), -a * (above + other_side * below)
            )
    for lane in range(LANES):
        is_better |= scores[lane] > least[lane]
    return is_better


@cython.cfunc
@cython.exceptval(check=False)
def write_multipliers(self: Optimiser, target: cython.pointer[Floats]) -> wide_void:
    a: Floats
    for index in range(self.plan.neurons):
        neuron, slot = self.neurons + index, self.polygon_of[index]
        chord: single = self.plan.lines[self.row_of[index]].slope
        for half in range(2):
            a = neuron.coefficient[half]
            if slot < 0:
                target[2 * index + half] = a * if_above(a, floats(0), neuron.alpha[half], chord)
            else:
                polygon = polygon_at(self, slot)
                target[2 * index + half] = a * polygon.slope[half] + polygon.beta[half]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def polygon_at(self: Optimiser, slot: Index) -> cython.pointer[Polygon]:
    return cython.cast(cython.pointer[Polygon], self.polygons + 2 * slot * self.polygon_size)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def choose_line(
    polygon: cython.pointer[Polygon], corners: Index, half: Index, neuron: cython.pointer[Neuron]
) -> cython.void:
    """The line with the neuron's slope that touches the polygon on the side that counts."""
    a: Floats = neuron.coefficient[half]
    zero: Floats = floats(0)
    turn: Floats = if_above(a, zero, polygon.slopes[1][half], polygon.slopes[3][half])
    slope: Floats = if_above(a, zero, polygon.slopes[0][half], polygon.slopes[2][half])
    slope += turn * neuron.alpha[half]
    sign: Floats = if_above(a, zero, floats(1), floats(-1))
    least: Floats = zero
    hinge: Floats = zero
    offset: Floats
    for k in range(corners):
        corner = corners_of(polygon) + 6 * k + half
        offset = sign * (if_above(a, zero, corner[2], corner[4]) - slope * corner[0])
        hinge = if_above(least, offset, corner[0], hinge) if k else corner[0]
        least = if_above(least, offset, offset, least) if k else offset
    polygon.slope[half], polygon.turn[half] = slope, turn
    polygon.hinge[half], polygon.offset[half] = hinge, sign * least


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def step_beta(
    polygon: cython.pointer[Polygon],
    plan: Plan,
    half: Index,
    argument: cython.pointer[Floats],
    rates: cython.pointer[Rates],
) -> cython.void:
    """A positive beta enforces the range's upper end, and a negative one its lower end."""
    zero: Floats = floats(0)
    z: Floats = argument[0]
    beta: Floats = polygon.beta[half]
    below: Floats = z - corners_of(polygon)[half]
    above: Floats = z - corners_of(polygon)[6 * plan.corners - 6 + half]
    change: Floats = if_above(above, zero, above, if_above(below, zero, zero, below))
    change = if_above(beta, zero, above, if_above(zero, beta, below, change))
    adam(cython.address(change), polygon.momentum + half, polygon.variance + half)
    change = beta + rates.beta[half] * (polygon.scale[half] + magnitude(beta)) * change
    polygon.beta[half] = if_above(zero, change * beta, zero, change)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def adam(
    change: cython.pointer[Floats],
    momentum: cython.pointer[Floats],
    variance: cython.pointer[Floats],
) -> cython.void:
    """Replace a gradient by Adam's step (Kingma and Ba)."""
    tiny: single = 1e-30
    gradient: Floats = change[0]
    momentum[0] = gradient + MOMENTUM * (momentum[0] - gradient)
    variance[0] = gradient * gradient + VARIANCE * (variance[0] - gradient * gradient)
    root: Floats = variance[0] + tiny
    take_roots(cython.address(root))
    change[0] = momentum[0] / root
