"""A finite box around a region that is bounded only by constraints between its inputs.

HiGHS proposes multipliers, and all that follows from them is worked out in fractions.

Write z for the value of a side that has no bound: x_i for an upper side and -x_i for a lower one.
Let M be the largest z at a feasible point, or 0 if that is more. Any non-negative multipliers of
the constraints prove `z <= offset + residual * M` for one side. If no residual exceeds rho < 1,
then `M <= max(offsets, 0) / (1 - rho)`, and putting that back bounds each side.
"""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from math import inf, isfinite
from typing import NamedTuple

from starverify.formats.vnnlib.bounds import Bounds, Side
from starverify.formats.vnnlib.formulas import Bound
from starverify.formats.vnnlib.limits import MAX_MAGNITUDE, Quota
from starverify.graph.property import Constraint

# Any rho below 1 is sound. Accurate multipliers leave about 1e-16.
_LARGEST_RESIDUAL = Fraction(1, 2)
# HiGHS takes 1e20 for infinity. Clipping can loosen the box, but the proof uses the true numbers.
_LARGEST_FOR_SOLVER = Fraction(10**15)
SOLVER_SECONDS = 10.0
# The fixed cost of a solve, counted in terms of a constraint.
_TERMS_PER_SOLVE = 100


class UnboundedError(Exception):
    def __init__(self, side: Side) -> None:
        super().__init__(side)
        self.side = side


class _Estimate(NamedTuple):
    offset: Fraction
    residual: Fraction


def enclose(
    bounds: Bounds, constraints: Sequence[Constraint], size: int, quota: Quota
) -> list[Bound]:
    """For each missing side, a bound that holds throughout the region."""
    related = {position for constraint in constraints for position, _ in constraint.inputs}
    sides = []
    for side in bounds.missing(size):
        if side.position not in related:
            raise UnboundedError(side)
        sides.append(side)
    if not sides:
        return []
    terms = sum(len(constraint.inputs) for constraint in constraints)
    quota.spend(len(sides) * (terms + _TERMS_PER_SOLVE))

    solver = MultiplierSolver(bounds, constraints, sorted(related))
    estimates = {}
    for side in sides:
        estimates[side] = _estimate(side, solver.multipliers(side), bounds, constraints)
        if estimates[side].residual > _LARGEST_RESIDUAL:
            raise UnboundedError(side)
    rho = max(estimate.residual for estimate in estimates.values())
    radius = max(Fraction(0), *(estimate.offset for estimate in estimates.values())) / (1 - rho)

    derived = []
    for side, (offset, residual) in estimates.items():
        # Raising an upper bound is sound, and keeps it within the range of floats.
        most = max(offset + residual * radius, Fraction(-MAX_MAGNITUDE))
        if most > MAX_MAGNITUDE:
            raise UnboundedError(side)
        derived.append(Bound(*side, most if side.is_upper else -most, strict=False))
    return derived


def _estimate(
    side: Side, multipliers: dict[int, Fraction], bounds: Bounds, constraints: Sequence[Constraint]
) -> _Estimate:
    """Subtract the weighted constraints from the side, and bound what is left of each input."""
    left_over = defaultdict(Fraction, {side.position: Fraction(1 if side.is_upper else -1)})
    offset = residual = Fraction(0)
    for row, multiplier in multipliers.items():
        if multiplier > 0:
            offset += multiplier * constraints[row].bound
            for position, factor in constraints[row].inputs:
                left_over[position] -= multiplier * factor
    for position, factor in left_over.items():
        if bound := bounds.at(position, is_upper=factor > 0):
            offset += factor * bound.value
        else:
            residual += abs(factor)
    return _Estimate(offset, residual)


class MultiplierSolver:
    """The region as a linear program in floats, with a column for each of `positions`."""

    def __init__(
        self, bounds: Bounds, constraints: Sequence[Constraint], positions: Sequence[int]
    ) -> None:
        import highspy

        # HiGHS refuses to run if its shared pool was started with another number of threads.
        highspy.Highs.resetGlobalScheduler(True)
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("threads", 1)
        self._highs.setOptionValue("time_limit", SOLVER_SECONDS)
        self._highs.setOptionValue("small_matrix_value", 1e-12)

        self._columns = {position: column for column, position in enumerate(positions)}
        self._ranges = []
        for position in positions:
            low, high = bounds.lower.get(position), bounds.upper.get(position)
            self._ranges.append(
                (for_solver(low.value) if low else -inf, for_solver(high.value) if high else inf)
            )
            self._highs.addVar(*self._ranges[-1])
        self._scales = [max(abs(factor) for _, factor in row.inputs) for row in constraints]
        self._limits = []
        for row, scale in zip(constraints, self._scales, strict=True):
            self._limits.append(for_solver(row.bound / scale))
            columns = [self._columns[position] for position, _ in row.inputs]
            factors = [float(factor / scale) for _, factor in row.inputs]
            self._highs.addRow(-inf, self._limits[-1], len(columns), columns, factors)

    def multipliers(self, side: Side) -> dict[int, Fraction]:
        """Multipliers by row. They bound the side only if the solver has succeeded."""
        column = self._columns[side.position]
        self._highs.changeColCost(column, -1.0 if side.is_upper else 1.0)
        if not self._solve():
            self._relax_to_include_origin()
            self._solve()
        duals = self._highs.getSolution().row_dual
        self._highs.changeColCost(column, 0.0)
        return {
            row: Fraction(-dual) / self._scales[row]
            for row, dual in enumerate(duals)
            if dual and isfinite(dual)
        }

    def _solve(self) -> bool:
        self._highs.run()
        return bool(self._highs.getModelStatus() == self._optimal)

    def _relax_to_include_origin(self) -> None:
        """Relax a program that may be infeasible. Multipliers are valid for any right-hand side."""
        for column, (low, high) in enumerate(self._ranges):
            self._highs.changeColBounds(column, min(low, 0.0), max(high, 0.0))
        for row, limit in enumerate(self._limits):
            self._highs.changeRowBounds(row, -inf, max(limit, 0.0))


def for_solver(number: Fraction) -> float:
    return float(max(-_LARGEST_FOR_SOLVER, min(number, _LARGEST_FOR_SOLVER)))
