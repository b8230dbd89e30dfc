"""A closed-loop problem, as its file states it."""

from collections.abc import Mapping
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from starverify.arithmetic import Matrix
from starverify.frozen import frozen
from starverify.graph.loop.expressions import Algebra, Expression
from starverify.graph.network import Network

Range: TypeAlias = tuple[Fraction, Fraction]


class Comparison(NamedTuple):
    """It holds where `margin` is above zero, and at zero too unless it is strict.

    `subject` is what it limits, such as `gap` in `gap >= 5`, and `label` is the text of that.
    """

    margin: Expression
    is_strict: bool
    subject: Expression
    label: str


class Junction(NamedTuple):
    """All or any of some conditions. An integer is the index of a comparison."""

    needs_all: bool
    parts: tuple["Junction | int", ...]


@frozen
class Requirement:
    """It must hold at all times from `start` to `end`."""

    text: str
    comparisons: tuple[Comparison, ...]
    condition: Junction | int
    start: Fraction
    end: Fraction

    def margin(self, margins: Matrix) -> Matrix:
        """From the comparisons' margins along the last axis. It rises with each of them."""

        def of(condition: Junction | int) -> Matrix:
            if isinstance(condition, int):
                return margins[..., condition]
            join = np.minimum if condition.needs_all else np.maximum
            return reduce(join, map(of, condition.parts))

        return of(self.condition)


@frozen
class LoopProblem:
    """`plant` has each state's derivative or, if `is_discrete`, its next value.

    `names` has all that an expression may use.
    """

    algebra: Algebra
    names: Mapping[str, Expression]
    controller: Network
    period: Fraction
    steps: int
    inputs: tuple[Expression, ...]
    controls: Mapping[str, Expression]
    plant: tuple[Expression, ...]
    is_discrete: bool
    initial: Mapping[str, Range]
    disturbances: Mapping[str, Range]
    requirements: tuple[Requirement, ...]

    @property
    def states(self) -> list[str]:
        return list(self.initial)

    @property
    def horizon(self) -> Fraction:
        """The last time that a requirement speaks of."""
        return max(each.end for each in self.requirements)


def output_names(controller: Network) -> list[str]:
    return [f"Y_{index}" for index in range(controller.output_size)]
