"""Bound the unbounded inputs through difference constraints, `X_i - X_j <= c`.

A query on two networks bounds the first one's inputs, and ties the second's to them. A
breadth-first search along those constraints is far quicker than a linear program for each input.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from fractions import Fraction

from starverify.formats.vnnlib.bounds import Bounds, Side
from starverify.formats.vnnlib.formulas import Bound
from starverify.formats.vnnlib.numerals import within_limits
from starverify.graph.property import Constraint


def propagate(bounds: Bounds, constraints: Sequence[Constraint]) -> list[Bound]:
    """Valid bounds, not always the tightest, for the ends of inputs that have none."""
    # A bound b on one end gives the bound `b + offset` on each of its successors.
    successors: dict[Side, list[tuple[Side, Fraction]]] = defaultdict(list)
    for constraint in constraints:
        if difference := constraint.as_difference():
            i, j, c = difference
            if i not in bounds.upper:
                successors[Side(j, is_upper=True)].append((Side(i, is_upper=True), c))
            if j not in bounds.lower:
                successors[Side(i, is_upper=False)].append((Side(j, is_upper=False), -c))

    derived: dict[Side, Bound] = {}
    pending = deque(side for side in successors if bounds.at(*side))
    while pending:
        side = pending.popleft()
        known = bounds.at(*side) or derived[side]
        for successor, offset in successors.get(side, ()):
            bound = Bound(*successor, within_limits(known.value + offset, line=None), strict=False)
            if successor not in derived:
                pending.append(successor)
            if successor not in derived or bound.implies(derived[successor]):
                derived[successor] = bound
    return list(derived.values())
