"""Inputs that a region makes equal to each other, as a query on two equivalent networks does."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

from starverify.graph.graph import Graph
from starverify.graph.joining import with_inputs_from
from starverify.graph.property import Case, Constraint, Region, collected

_FALSE = Constraint((), (), Fraction(-1))


def merge_equal_inputs(graph: Graph, case: Case) -> tuple[Graph, Case]:
    """The same question, in which each set of equal inputs has one variable.

    Inputs keep their positions, so a point needs only `EqualInputs.originals` applied.
    """
    equal = EqualInputs(case.region)
    if not equal:
        return graph, case
    merged = Case(equal.merged_region(), tuple(map(equal.merged, case.alternatives)))
    return with_inputs_from(graph, tuple(equal.originals)), merged


class EqualInputs:
    """Input i equals input `originals[i]`, which is the first of those that it must equal."""

    def __init__(self, region: Region) -> None:
        self._region = region
        differences = filter(None, (each.as_difference() for each in region.constraints))
        ordered = {(left, right) for left, right, most in differences if most == 0}
        self.originals = list(range(len(region.lower)))
        pairs = [(left, right) for left, right in ordered if (right, left) in ordered]
        for pair in pairs:
            first, last = sorted(map(self._original_so_far, pair))
            self.originals[last] = first
        for position, original in enumerate(self.originals):
            self.originals[position] = self.originals[original]
        self._copies = [copy for copy, original in enumerate(self.originals) if copy != original]

    def __bool__(self) -> bool:
        return bool(self._copies)

    def merged_region(self) -> Region:
        """Each original takes on its copies' bounds and constraints, and the copies are zero."""
        region = self._region
        if not self:
            return region
        # With a bound's strictness as its second part, the tighter of two is the greater.
        lows = [(low, i in region.open_below) for i, low in enumerate(region.lower)]
        highs = [(-high, i in region.open_above) for i, high in enumerate(region.upper)]
        for copy in self._copies:
            original = self.originals[copy]
            for ends in (lows, highs):
                ends[original] = max(ends[original], ends[copy])
                ends[copy] = Fraction(0), False
        for (low, is_open), (negated_high, is_also_open) in zip(lows, highs, strict=True):
            if low > -negated_high or (low == -negated_high and (is_open or is_also_open)):
                return replace(region, constraints=(_FALSE,))
        return Region(
            tuple(low for low, _ in lows),
            tuple(-negated_high for negated_high, _ in highs),
            self.merged(region.constraints),
            frozenset(position for position, (_, is_open) in enumerate(lows) if is_open),
            frozenset(position for position, (_, is_open) in enumerate(highs) if is_open),
        )

    def merged(self, constraints: Iterable[Constraint]) -> tuple[Constraint, ...]:
        """The constraints on the originals, without those that the equalities make true."""
        kept = []
        for constraint in constraints:
            inputs = collected((self.originals[i], factor) for i, factor in constraint.inputs)
            merged = replace(constraint, inputs=inputs)
            if inputs or merged.outputs:
                kept.append(merged)
            elif not merged.holds((), (), ()):
                return (_FALSE,)
        return tuple(kept)

    def _original_so_far(self, position: int) -> int:
        originals = self.originals
        while originals[position] != position:
            originals[position] = originals[originals[position]]
            position = originals[position]
        return position
