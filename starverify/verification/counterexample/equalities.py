"""The equalities between a region's inputs, solved so that a rounded point can meet them again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import gcd, lcm
from typing import TypeAlias

from starverify.graph.property import Region

# Factors by input, and a constant under _CONSTANT. Their sum must be zero.
_Equation: TypeAlias = dict[int, Fraction]
_CONSTANT = -1
# Elimination is cubic. An equality that is left unsolved can only cost a counterexample.
_MOST_OPERATIONS = 100_000
# A pivot's term must span this share of the widest term, or it would magnify their rounding.
_PIVOT_THRESHOLD = Fraction(1, 100)


class Equalities:
    """Each equality is solved for one input, in terms of free inputs and those solved later."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._solved: dict[int, _Equation] = {}
        self._operations = 0
        for equation in _equations(region):
            self._eliminate_solved(equation)
            if self._operations > _MOST_OPERATIONS:
                break
            if (pivot := self._pivot(equation)) is not None:
                divisor = -equation.pop(pivot)
                self._solved[pivot] = {key: factor / divisor for key, factor in equation.items()}

    @property
    def dependents(self) -> list[int]:
        return list(self._solved)

    def complete(self, point: Sequence[Fraction]) -> list[Fraction]:
        """The point with its dependent inputs worked out from its free ones."""
        values = [*point, Fraction(1)]
        for position, terms in reversed(self._solved.items()):
            products = (factor * values[key] for key, factor in terms.items())
            values[position] = sum(products, Fraction(0))
        return values[:_CONSTANT]

    def _eliminate_solved(self, equation: _Equation) -> None:
        while self._operations <= _MOST_OPERATIONS and (
            positions := [key for key in equation if key in self._solved]
        ):
            for position in positions:
                weight = equation.pop(position)
                self._operations += len(self._solved[position])
                for key, factor in self._solved[position].items():
                    equation[key] = equation.get(key, 0) + weight * factor

    def _pivot(self, equation: _Equation) -> int | None:
        """An input that is free to move. Dividing by a power of two keeps a float a float."""
        lower, upper = self._region.lower, self._region.upper
        spans = {
            key: abs(factor) * (upper[key] - lower[key])
            for key, factor in equation.items()
            if key != _CONSTANT and factor and lower[key] < upper[key]
        }
        if not spans:
            return None
        enough = _PIVOT_THRESHOLD * max(spans.values())
        unit = Fraction(
            gcd(*(factor.numerator for factor in equation.values())),
            lcm(*(factor.denominator for factor in equation.values())),
        )
        return max(
            (key for key, span in spans.items() if span >= enough),
            key=lambda key: (int(equation[key] / unit).bit_count() == 1, spans[key]),
        )


def _equations(region: Region) -> Iterator[_Equation]:
    """An equality is two constraints that differ only by a negative factor."""
    directions: dict[tuple[tuple[int, Fraction], ...], set[bool]] = defaultdict(set)
    for constraint in region.constraints:
        if constraint.inputs:
            first = constraint.inputs[0][1]
            terms = (*constraint.inputs, (_CONSTANT, -constraint.bound))
            directions[tuple((key, factor / first) for key, factor in terms)].add(first > 0)
    return (dict(terms) for terms, seen in directions.items() if len(seen) == 2)
