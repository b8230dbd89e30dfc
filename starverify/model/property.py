"""A property, as the unsafe set that it states, in exact fractions."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

# Pairs of a variable's index and its non-zero coefficient, in the order of the indices.
Terms: TypeAlias = tuple[tuple[int, Fraction], ...]


@dataclass(frozen=True)
class Constraint:
    """`inputs . X + outputs . Y <= bound`, or `<` if strict."""

    inputs: Terms
    outputs: Terms
    bound: Fraction
    strict: bool = False

    def holds(
        self, point: Sequence[Fraction], lowest: Sequence[Fraction], highest: Sequence[Fraction]
    ) -> bool:
        """Whether it holds at this input, for every output from `lowest` to `highest`."""
        total = sum(factor * point[index] for index, factor in self.inputs) + sum(
            factor * (highest if factor > 0 else lowest)[index] for index, factor in self.outputs
        )
        return total < self.bound if self.strict else total <= self.bound


@dataclass(frozen=True)
class Region:
    """A box of inputs that is finite and not empty, cut by constraints between the inputs.

    `open_below` and `open_above` list the inputs whose bound on that side is strict.
    """

    lower: tuple[Fraction, ...]
    upper: tuple[Fraction, ...]
    constraints: tuple[Constraint, ...] = ()
    open_below: frozenset[int] = frozenset()
    open_above: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Case:
    """An input of the region is unsafe if it meets all the constraints of some alternative.

    An alternative with no constraints makes the whole region unsafe, and no alternative at all
    makes it safe.
    """

    region: Region
    alternatives: tuple[tuple[Constraint, ...], ...]


@dataclass(frozen=True)
class Property:
    """The union of its cases. With no case, the input region is empty."""

    input_size: int
    output_size: int
    cases: tuple[Case, ...]
