"""A dense dual simplex over bounded variables, whose bounds are proved apart from its pivots.

It minimises `objective . x` where `lower <= x <= upper` and each row's activity `matrix[i] . x`
has bounds too. Every corner of the box is dual feasible, so there is no first phase, and each
step raises a valid bound, so a caller can stop as soon as the bound is good enough.

Only `certify` has to be right for the bound to be sound.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double
from cython.cimports.cpython.time import monotonic
from cython.cimports.libc.math import INFINITY, fabs, isfinite

# A violation below this share of a row's size is rounding noise, not worth a pivot.
FEASIBLE = cython.declare(double, 1e-11)
# Added to each reduced cost in the ratio test, so that ties go to the largest pivot.
TIE_BREAK = cython.declare(double, 1e-14)
# A column that repairs less than this share of a violation would be an unstable pivot.
NEGLIGIBLE = cython.declare(double, 1e-9)


class Simplex:
    """The box must stay within [-1, 1], which the rounding errors are sized for."""

    def __init__(self, columns: Index) -> None:
        self.columns = columns
        self.stride = padded(columns)
        self.deadline = INFINITY
        self.arena = Arena()
        self.objective = self.arena.doubles(columns)
        self.nonbasic = self.arena.indices(columns)
        self.position = self.arena.doubles(columns)
        self.move = self.arena.doubles(columns)
        self.flipped = self.arena.indices(columns)
        self.residual = self.arena.doubles(columns)
        self.point = self.arena.doubles(columns)
        self.candidates = cython.cast(
            cython.pointer[Candidate], self.arena.allocate(columns * cython.sizeof(Candidate))
        )
        self.reserve(32)
        for j in range(columns):
            self.lower[j], self.upper[j], self.size[j] = -1, 1, 1

    def reserve(self, capacity: Index) -> cython.int:
        """Make room for this many rows. The tableau does not survive it."""
        if capacity <= self.capacity:
            return 0
        matrix, lower, upper, size = self.matrix, self.lower, self.upper, self.size
        self.matrix = self.arena.doubles(capacity * self.stride)
        self.lower = self.arena.doubles(self.columns + capacity)
        self.upper = self.arena.doubles(self.columns + capacity)
        self.size = self.arena.doubles(self.columns + capacity)
        self.tableau = self.arena.doubles((capacity + 1) * self.stride)
        self.value = self.arena.doubles(capacity + 1)
        self.basic = self.arena.indices(capacity)
        self.least = self.arena.doubles(capacity)
        self.most = self.arena.doubles(capacity)
        self.weight = self.arena.doubles(capacity + BLOCK)
        if self.capacity:
            copy(self.matrix, matrix, self.rows * self.stride)
            for v in range(self.columns + self.rows):
                self.lower[v], self.upper[v], self.size[v] = lower[v], upper[v], size[v]
        self.capacity = capacity
        return 0

    def add_row(self, coefficients: p_const_double, upper: double) -> cython.int:
        """Require `coefficients . x <= upper`."""
        if self.rows == self.capacity:
            self.reserve(2 * self.capacity)
        row = self.matrix + self.rows * self.stride
        size: double = 0
        for j in range(self.columns):
            row[j] = coefficients[j]
            size += fabs(row[j])
        size += underflow()
        variable = self.columns + self.rows
        self.size[variable] = size
        self.upper[variable] = upper
        # Any finite bound that the box implies will do; it keeps every basis dual feasible.
        self.lower[variable] = min(-2 * size, upper)
        self.rows += 1
        return 0

    def remove_row(self, row: Index) -> None:
        """Put the last row in this one's place."""
        self.rows -= 1
        for j in range(self.columns):
            self.matrix[row * self.stride + j] = self.matrix[self.rows * self.stride + j]
        gone, last = self.columns + row, self.columns + self.rows
        self.lower[gone], self.upper[gone] = self.lower[last], self.upper[last]
        self.size[gone] = self.size[last]

    def minimize(self, objective: p_const_double, enough: double) -> double:
        """A proved lower bound, infinite if no point exists. It may stop on reaching `enough`."""
        self.start(objective)
        self.solve(enough)
        return self.bound

    def start(self, objective: p_const_double) -> None:
        """Set up the tableau at the corner of the box that is best for this objective."""
        cost = self.tableau + self.rows * self.stride
        copy(self.tableau, self.matrix, self.rows * self.stride)
        size: double = 0
        for j in range(self.columns):
            self.objective[j] = cost[j] = objective[j]
            size += fabs(objective[j])
            self.nonbasic[j] = j
            near = self.lower[j] if objective[j] >= 0 else self.upper[j]
            far = self.upper[j] if objective[j] >= 0 else self.lower[j]
            self.position[j] = near
            self.move[j] = far - near
        self.objective_size = size
        for i in range(self.rows):
            self.set_basic(i, self.columns + i)
        self.evaluate_rows()

    def resume(self) -> None:
        """Take up changed bounds in the present basis, which stays dual feasible."""
        cost = self.tableau + self.rows * self.stride
        tie = TIE_BREAK * self.objective_size
        for j in range(self.columns):
            lower, upper = self.lower[self.nonbasic[j]], self.upper[self.nonbasic[j]]
            at_lower: cython.bint = cost[j] > 0 if fabs(cost[j]) > tie else self.move[j] >= 0
            self.position[j] = lower if at_lower else upper
            self.move[j] = upper - lower if at_lower else lower - upper
        for i in range(self.rows):
            self.set_basic(i, self.basic[i])
        self.evaluate_rows()

    def set_basic(self, row: Index, variable: Index) -> None:
        self.basic[row], self.weight[row] = variable, 1 / self.size[variable]
        self.least[row], self.most[row] = self.lower[variable], self.upper[variable]

    def evaluate_rows(self) -> None:
        fill(self.weight + self.rows, 0, BLOCK)
        for i in range(self.rows + 1):
            if self.stride == BLOCK:
                self.value[i] = dot(self.tableau + i * BLOCK, self.position, BLOCK)
            else:
                self.value[i] = dot(self.tableau + i * self.stride, self.position, self.stride)

    def solve(self, enough: double) -> None:
        """Pivot from the present basis, and set `outcome`, `bound` and, if optimal, `point`."""
        self.solves += 1
        self.outcome = Outcome.STALLED
        cost = self.tableau + self.rows * self.stride
        # The proved bound is a little lower than the tableau's.
        enough += FEASIBLE * self.objective_size
        for step in range(1, 50 + 10 * (self.rows + self.columns)):
            if self.value[self.rows] > enough:
                self.outcome = Outcome.ENOUGH
                break
            row = self.choose_row()
            if row < 0:
                self.outcome = Outcome.OPTIMAL
                self.read_point()
                break
            variable = self.basic[row]
            target = min(max(self.value[row], self.lower[variable]), self.upper[variable])
            shortfall = target - self.value[row]
            column = self.choose_column(row, shortfall)
            if column < 0:
                if self.proves_empty(row, -1.0 if shortfall > 0 else 1.0):
                    self.outcome, self.bound = Outcome.INFEASIBLE, INFINITY
                    return
                break
            self.pivot(row, column, target)
            if step % 32 == 0 and monotonic() > self.deadline:
                break
        if self.outcome == Outcome.STALLED:
            self.read_point()
        copy(self.residual, self.objective, self.stride)
        self.bound = self.certify(cost, 1.0, 0.0, self.objective_size)

    def choose_row(self) -> Index:
        """The row that is furthest out of bounds for its length, or -1."""
        # True lengths save pivots, but in a narrow tableau they cost more than they save.
        if self.stride == BLOCK:
            return self.worst_row()
        best: Index = -1
        best_score: double = -1
        for i in range(self.rows):
            excess = max(self.least[i] - self.value[i], self.value[i] - self.most[i])
            if excess * self.weight[i] > FEASIBLE:
                row = self.tableau + i * self.stride
                score = excess * excess / (dot(row, row, self.stride) + underflow())
                best = i if score > best_score else best
                best_score = max(score, best_score)
        return best

    def worst_row(self) -> Index:
        """The row that is furthest out of bounds for its size, or -1."""
        least, most, value = halves_of(self.least), halves_of(self.most), halves_of(self.value)
        rows: Half = lane_numbers()
        best: Half = each(-1.0)
        best_slack: Half = each(-FEASIBLE)
        for k in range(HALVES * padded(self.rows) // BLOCK):
            slack: Half = lesser(value[k] - least[k], most[k] - value[k])
            slack *= halves_of(self.weight)[k]
            best = by_sign(best_slack - slack, rows, best)
            best_slack = lesser(slack, best_slack)
            rows += BLOCK // HALVES
        return cython.cast(Index, at_least_lane(best_slack, best))

    def choose_column(self, row: Index, shortfall: double) -> Index:
        """The long-step ratio test: list the columns to flip, and return the one to enter, or -1.

        Columns repair the row in order of their price. One that cannot repair all that is left
        goes to its other bound and stays out of the basis.
        """
        if self.stride == BLOCK:
            return self.choose_among_few(row, shortfall)
        entries = self.tableau + row * self.stride
        cost = self.tableau + self.rows * self.stride
        heap = self.candidates
        direction = 1.0 if shortfall > 0 else -1.0
        left = fabs(shortfall)
        least = NEGLIGIBLE * left
        tie_break = TIE_BREAK * self.objective_size + underflow()
        count: Index = 0
        for j in range(self.columns):
            price = max(cost[j] * self.move[j], 0.0) + tie_break * fabs(self.move[j])
            repair = direction * entries[j] * self.move[j]
            heap[count].ratio, heap[count].column = price / repair, j
            count += repair > least
        for parent in range(count // 2 - 1, -1, -1):
            sift_down(heap, parent, count)
        self.flips = 0
        tolerance = FEASIBLE * self.size[self.basic[row]]
        while count:
            column = heap[0].column
            left -= fabs(entries[column] * self.move[column])
            if left <= tolerance:
                return column
            self.flipped[self.flips] = column
            self.flips += 1
            count -= 1
            heap[0] = heap[count]
            sift_down(heap, 0, count)
        return -1

    def choose_among_few(self, row: Index, shortfall: double) -> Index:
        """`choose_column` for one block of columns, in which a search is faster than a heap."""
        entries, move = self.tableau + row * BLOCK, halves_of(self.move)
        cost = halves_of(self.tableau + self.rows * BLOCK)
        direction = 1.0 if shortfall > 0 else -1.0
        left = fabs(shortfall)
        tie_break = TIE_BREAK * self.objective_size + underflow()
        ratios = cython.declare(Lanes)
        for half in range(HALVES):
            price: Half = cost[half] * move[half]
            price = by_sign(price, price, 0.0) + tie_break * absolute(move[half])
            repair: Half = direction * halves_of(entries)[half] * move[half]
            ratios[half] = by_sign(repair - NEGLIGIBLE * left, price / repair, INFINITY)
        front: Half = lane_numbers()
        back: Half = front + BLOCK // HALVES
        self.flips = 0
        tolerance = FEASIBLE * self.size[self.basic[row]]
        while self.flips < self.columns:
            cheaper: Half = lesser(ratios[1], ratios[0])
            places: Half = by_sign(ratios[0] - ratios[1], back, front)
            place = at_least_lane(cheaper, by_sign(INFINITY - cheaper, places, -1.0))
            if place < 0:
                break
            column = cython.cast(Index, place)
            left -= fabs(entries[column] * self.move[column])
            if left <= tolerance:
                return column
            self.flipped[self.flips] = column
            self.flips += 1
            ratios[0] = by_sign(absolute(front - place), ratios[0], INFINITY)
            ratios[1] = by_sign(absolute(back - place), ratios[1], INFINITY)
        return -1

    def gain(self, row: Index, shortfall: double) -> double:
        """How far one pivot that moved this row's variable by `shortfall` would raise the bound."""
        entries = self.tableau + row * self.stride
        cost = self.tableau + self.rows * self.stride
        column = self.choose_column(row, shortfall)
        if column < 0:
            return INFINITY
        total: double = 0
        for k in range(self.flips):
            j = self.flipped[k]
            total += cost[j] * self.move[j]
            shortfall -= entries[j] * self.move[j]
        return total + cost[column] * shortfall / entries[column]

    def pivot(self, row: Index, column: Index, target: double) -> None:
        """Make the listed flips, and swap `column` for the row's variable, held at `target`."""
        self.pivots += 1
        stride, tableau, value = self.stride, self.tableau, self.value
        for k in range(self.flips):
            j = self.flipped[k]
            move = self.move[j]
            for i in range(self.rows + 1):
                value[i] += tableau[i * stride + j] * move
            self.position[j] += move
            self.move[j] = -move
        entries = tableau + row * stride
        inverse = 1 / entries[column]
        step = (target - value[row]) * inverse
        if stride == BLOCK:
            self.eliminate_narrow(row, column, step)
        else:
            for i in range(self.rows + 1):
                other = tableau + i * stride
                factor = other[column]
                if i != row and factor != 0:
                    value[i] += factor * step
                    add_scaled(other, -factor * inverse, entries, stride)
                    other[column] = factor * inverse
            scale(entries, -inverse, stride)
            entries[column] = inverse
        leaving = self.basic[row]
        self.set_basic(row, self.nonbasic[column])
        self.nonbasic[column] = leaving
        value[row] = self.position[column] + step
        self.position[column] = target
        far = self.upper[leaving] if target == self.lower[leaving] else self.lower[leaving]
        self.move[column] = far - target

    def eliminate_narrow(self, row: Index, column: Index, step: double) -> None:
        """The pivot's row operations on rows of one block, with no branch and no single stores."""
        tableau, value = cython.cast(cython.pointer[Lanes], self.tableau), self.value
        inverse = 1 / lanes_of(tableau + row)[column]
        kept = cython.declare(Lanes)
        entries = cython.declare(Lanes)
        for half in range(HALVES):
            first: double = half * (BLOCK // HALVES) - column
            distance: Half = absolute(first + lane_numbers())
            kept[half] = by_sign(distance, 1.0, 0.0)
            entries[half] = by_sign(distance, -inverse * tableau[row][half], inverse)
        for i in range(self.rows + 1):
            factor = lanes_of(tableau + i)[column]
            value[i] += factor * step
            for half in range(HALVES):
                tableau[i][half] = kept[half] * tableau[i][half] + factor * entries[half]
        for half in range(HALVES):
            tableau[row][half] = entries[half]

    def read_point(self) -> None:
        for j in range(self.columns):
            if self.nonbasic[j] < self.columns:
                self.point[self.nonbasic[j]] = self.position[j]
        for i in range(self.rows):
            j = self.basic[i]
            if j < self.columns:
                self.point[j] = min(max(self.value[i], self.lower[j]), self.upper[j])

    def read_multipliers(self, target: p_double) -> None:
        """For each row, the weight of its upper bound in the last bound or proof of emptiness."""
        row, sign = self.rows, 1.0
        for i in range(self.rows):
            target[i] = 0
        if self.outcome == Outcome.INFEASIBLE:
            row = self.choose_row()
            sign = 1.0 if self.value[row] > self.most[row] else -1.0
            if self.basic[row] >= self.columns:
                target[self.basic[row] - self.columns] = sign
        entries = self.tableau + row * self.stride
        for j in range(self.columns):
            if self.nonbasic[j] >= self.columns:
                target[self.nonbasic[j] - self.columns] = -sign * entries[j]

    def proves_empty(self, row: Index, sign: double) -> cython.bint:
        """Whether this row of the tableau shows that `sign * variable` always exceeds its bound."""
        variable = self.basic[row]
        fill(self.residual, 0, self.stride)
        if variable < self.columns:
            self.residual[variable] = sign
        else:
            coefficients = self.matrix + (variable - self.columns) * self.stride
            add_scaled(self.residual, sign, coefficients, self.stride)
        limit = self.upper[variable] if sign > 0 else -self.lower[variable]
        entries = self.tableau + row * self.stride
        return self.certify(entries, sign, -limit, self.size[variable] + fabs(limit)) > 0

    def certify(self, multipliers: p_double, sign: double, total: double, size: double) -> double:
        """A lower bound on `residual . x + total` by weak duality, less all rounding.

        For any multipliers y, `c . x = (c - y A) . x + y . (A x)`, and each term on the right is
        least at a bound. `size` bounds the absolute terms of `residual . x + total`.
        """
        terms = self.columns
        for j in range(self.columns):
            variable = self.nonbasic[j]
            if variable >= self.columns:
                multiplier = sign * multipliers[j]
                coefficients = self.matrix + (variable - self.columns) * self.stride
                add_scaled(self.residual, -multiplier, coefficients, self.stride)
                limit = self.lower[variable] if multiplier > 0 else self.upper[variable]
                total += multiplier * limit
                size += fabs(multiplier) * (self.size[variable] + fabs(limit))
                terms += 2
        for j in range(self.columns):
            total += min(self.residual[j] * self.lower[j], self.residual[j] * self.upper[j])
        total -= rounding_share(terms) * size + underflow()
        return total if isfinite(total) else -INFINITY


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def sift_down(heap: cython.pointer[Candidate], parent: Index, count: Index) -> cython.void:
    item = heap[parent]
    child: Index = 2 * parent + 1
    while child < count:
        child += child + 1 < count and heap[child + 1].ratio < heap[child].ratio
        if item.ratio <= heap[child].ratio:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = item
