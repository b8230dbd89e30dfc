"""A property, as its unsafe set, in exact fractions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import field
from fractions import Fraction
from math import prod
from typing import NamedTuple, TypeAlias

from starverify.frozen import frozen

# Pairs of a variable's index and its non-zero coefficient, in the order of the indices.
Terms: TypeAlias = tuple[tuple[int, Fraction], ...]


def collected(terms: Iterable[tuple[int, Fraction]]) -> Terms:
    """The terms with each variable's coefficients summed, and zeros dropped."""
    factors: dict[int, Fraction] = defaultdict(Fraction)
    for index, factor in terms:
        factors[index] += factor
    return tuple(sorted(term for term in factors.items() if term[1]))


@frozen(eq=True)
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

    def as_difference(self) -> tuple[int, int, Fraction] | None:
        """(i, j, c) if it limits `X[i] - X[j]` to c, strictly or not."""
        if self.outputs or len(self.inputs) != 2:
            return None
        (first, factor), (second, other_factor) = self.inputs
        if factor != -other_factor:
            return None
        most = self.bound / abs(factor)
        return (first, second, most) if factor > 0 else (second, first, most)


class Distance(NamedTuple):
    """`weight * abs(X[position] - center)`, with a positive weight."""

    position: int
    weight: Fraction
    center: Fraction


@frozen(eq=True)
class Ball:
    """The inputs whose distances add up to at most `radius`, or to less if strict."""

    distances: tuple[Distance, ...]
    radius: Fraction
    strict: bool = False

    def holds(self, point: Sequence[Fraction]) -> bool:
        total = sum(weight * abs(point[index] - center) for index, weight, center in self.distances)
        return total < self.radius if self.strict else total <= self.radius

    def meets_box(self, lower: Sequence[Fraction], upper: Sequence[Fraction]) -> bool:
        """It may be wrongly true only for an input with several distances."""
        gaps = (w * max(lower[i] - c, c - upper[i], Fraction(0)) for i, w, c in self.distances)
        return sum(gaps) < self.radius if self.strict else sum(gaps) <= self.radius


@frozen(eq=True)
class Region:
    """A box of inputs that is finite and not empty, cut by constraints between the inputs.

    `open_below` and `open_above` list the inputs whose bound on that side is strict. `balls` cut
    the box too. Only a property that is read for a verdict alone has any.
    """

    lower: tuple[Fraction, ...]
    upper: tuple[Fraction, ...]
    constraints: tuple[Constraint, ...] = ()
    open_below: frozenset[int] = frozenset()
    open_above: frozenset[int] = frozenset()
    balls: tuple[Ball, ...] = ()

    @property
    def is_box(self) -> bool:
        return not (self.constraints or self.balls)

    def cuts_hold(self, point: Sequence[Fraction]) -> bool:
        """Whether the point meets the constraints and lies in the balls."""
        meets = all(constraint.holds(point, (), ()) for constraint in self.constraints)
        return meets and all(ball.holds(point) for ball in self.balls)


@frozen(eq=True)
class Case:
    """An input of the region is unsafe if it meets all the constraints of some alternative.

    An alternative with no constraints makes the whole region unsafe, and no alternative at all
    makes it safe.
    """

    region: Region
    alternatives: tuple[tuple[Constraint, ...], ...]


@frozen(eq=True)
class DeclaredTensor:
    """A variable whose elements lie in row-major order in the flat input or output, from `start`.

    A hidden tensor counts as an output, and `hidden_name` is its name in the network's file.
    """

    name: str
    element_type: str
    shape: tuple[int, ...]
    is_output: bool
    start: int
    line: int | None = None
    hidden_name: str | None = None

    @property
    def standard_type(self) -> str:
        """The element type as the standard spells it, such as `real` or `float32`."""
        name = self.element_type.lower()
        return {"float": "float32", "double": "float64"}.get(name, name)

    @property
    def positions(self) -> range:
        return range(self.start, self.start + prod(self.shape))

    def element_name(self, position: int) -> str:
        offset, indices = position - self.start, []
        for length in reversed(self.shape):
            offset, index = divmod(offset, length)
            indices.append(str(index))
        return f"{self.name}[{','.join(reversed(indices))}]" if indices else self.name


@frozen(eq=True)
class DeclaredNetwork:
    """A network as a query in VNN-LIB 2.0 declares it. It may refer to an earlier one by name."""

    name: str
    tensors: tuple[DeclaredTensor, ...]
    equal_to: str | None = None
    isomorphic_to: str | None = None

    @property
    def inputs(self) -> list[DeclaredTensor]:
        return [tensor for tensor in self.tensors if not tensor.is_output]

    @property
    def outputs(self) -> list[DeclaredTensor]:
        """The output tensors, without the hidden ones."""
        return [each for each in self.tensors if each.is_output and each.hidden_name is None]


@frozen(eq=True)
class Property:
    """The union of its cases. With no case, the input region is empty.

    The inputs of all its `networks` make one flat input, and their other tensors one flat output.
    VNN-LIB 1.0 declares no networks.
    """

    input_size: int
    output_size: int
    cases: tuple[Case, ...]
    networks: tuple[DeclaredNetwork, ...] = field(default=(), compare=False)

    @property
    def tensors(self) -> tuple[DeclaredTensor, ...]:
        return tuple(tensor for network in self.networks for tensor in network.tensors)
