"""Propagates bounds between inputs through difference constraints, `X_i - X_j <= c`.

Queries on two networks bound the first one's inputs, and tie the second's to them. A linear
program for each of those would take far too long.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from fractions import Fraction

from starverify.formats.vnnlib.bounds import Bounds, Side
from starverify.formats.vnnlib.formulas import Bound
from starverify.formats.vnnlib.numerals import within_limits
from starverify.graph.property import Constraint


def propagate(bounds: Bounds, constraints: Sequence[Constraint]) -> list[Bound]:
    """Bounds for the unbounded sides that difference constraints link to a bounded side."""
    followers: dict[Side, list[tuple[Side, Fraction]]] = defaultdict(list)
    for constraint in constraints:
        if difference := constraint.as_difference():
            left, right, most = difference
            if left not in bounds.upper:
                followers[Side(right, True)].append((Side(left, True), most))
            if right not in bounds.lower:
                followers[Side(left, False)].append((Side(right, False), -most))

    derived: dict[Side, Bound] = {}
    pending = deque(side for side in followers if bounds.at(*side))
    while pending:
        side = pending.popleft()
        known = bounds.at(*side) or derived[side]
        for follower, offset in followers.get(side, ()):
            bound = Bound(*follower, within_limits(known.value + offset, None), strict=False)
            if follower not in derived:
                pending.append(follower)
            if follower not in derived or bound.implies(derived[follower]):
                derived[follower] = bound
    return list(derived.values())
