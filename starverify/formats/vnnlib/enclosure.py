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
from typing import NamedTuple

from starverify.formats.vnnlib.bounds import Bounds, Side, range_of
from starverify.formats.vnnlib.float_program import FloatProgram
from starverify.formats.vnnlib.formulas import Bound
from starverify.formats.vnnlib.limits import MAX_MAGNITUDE, Quota
from starverify.graph.property import Constraint

# Any rho below 1 is sound. Accurate multipliers leave about 1e-16.
_LARGEST_RESIDUAL = Fraction(1, 2)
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

    program = FloatProgram(
        [(dict(constraint.inputs), constraint.bound) for constraint in constraints],
        {i: range_of(i, bounds.at) for i in sorted(related)},
    )
    estimates = {}
    for side in sides:
        if not program.optimise(side.position, upward=side.is_upper):
            program.relax_to_include_origin()
            program.optimise(side.position, upward=side.is_upper)
        estimates[side] = _estimate(side, program.multipliers(), bounds, constraints)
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
