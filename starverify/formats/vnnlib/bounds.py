"""The tightest bounds known on the inputs, which need not yet make a finite box."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from starverify.formats.vnnlib.formulas import Bound
from starverify.graph.property import Constraint, Region

# An input's bound on one side, from its position and whether the upper one is meant.
BoundLookup: TypeAlias = Callable[[int, bool], Bound | None]


class Side(NamedTuple):
    """The lower or the upper end of one input."""

    position: int
    is_upper: bool


class Bounds:
    """The tightest of the given bounds on each side, by the input's position."""

    def __init__(self, bounds: Iterable[Bound] = ()) -> None:
        self.lower: dict[int, Bound] = {}
        self.upper: dict[int, Bound] = {}
        self._add(bounds)

    def __iter__(self) -> Iterator[Bound]:
        yield from self.lower.values()
        yield from self.upper.values()

    def at(self, position: int, is_upper: bool) -> Bound | None:
        return (self.upper if is_upper else self.lower).get(position)

    def implies(self, bound: Bound) -> bool:
        known = self.at(bound.position, bound.is_upper)
        return known is not None and known.implies(bound)

    def tightened(self, bounds: Iterable[Bound]) -> "Bounds":
        result = Bounds()
        result.lower, result.upper = self.lower.copy(), self.upper.copy()
        result._add(bounds)
        return result

    def contradict(self, positions: Iterable[int]) -> bool:
        """Whether they leave no value for one of these inputs."""
        for position in positions:
            low, high = self.lower.get(position), self.upper.get(position)
            if low and high and low.contradicts(high):
                return True
        return False

    def missing(self, size: int) -> Iterator[Side]:
        if len(self.lower) == len(self.upper) == size:
            return
        for position in range(size):
            for is_upper in (False, True):
                if self.at(position, is_upper) is None:
                    yield Side(position, is_upper)

    def region(self, constraints: tuple[Constraint, ...]) -> Region:
        """The region that they enclose, once no side is missing."""
        positions = range(len(self.lower))
        return Region(
            tuple([self.lower[position].value for position in positions]),
            tuple([self.upper[position].value for position in positions]),
            constraints,
            frozenset(bound.position for bound in self.lower.values() if bound.strict),
            frozenset(bound.position for bound in self.upper.values() if bound.strict),
        )

    def _add(self, bounds: Iterable[Bound]) -> None:
        for bound in bounds:
            known = self.upper if bound.is_upper else self.lower
            if bound.position not in known or bound.implies(known[bound.position]):
                known[bound.position] = bound


def range_of(position: int, bound_at: BoundLookup) -> list[Fraction | None]:
    ends = bound_at(position, False), bound_at(position, True)
    return [end.value if end else None for end in ends]
