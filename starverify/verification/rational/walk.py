"""The exact star method with no rounding at all."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from time import monotonic, thread_time
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import DenseOrSparse, Vector, as_dense
from starverify.frozen import frozen
from starverify.graph.graph import Graph
from starverify.graph.layers import Layer
from starverify.graph.passes.lower import to_layers, unrolled_size
from starverify.graph.property import Case, Constraint, Region
from starverify.methods.problem import Findings
from starverify.parallel.work import Budget
from starverify.sets.convex import Box
from starverify.verification.rational.arrays import Integers, Rationals
from starverify.verification.rational.polyhedron import Polyhedron

# What counts as small: the inputs that vary, the products in one pass, and the processor's time.
_MOST_VARIABLES = 64
_MOST_PRODUCTS = 1_000_000
_MOST_SECONDS = 5.0


class _Piece(NamedTuple):
    """`values` has the forms of the input and of the layers so far, a row for each neuron.

    The next layer's activation has `argument`, and its first neurons lie on `pieces`.
    """

    predicate: Polyhedron
    values: tuple[Rationals, ...]
    argument: Rationals
    pieces: tuple[int, ...] = ()


class _Remainder(NamedTuple):
    """The one node of the search. It has no `cells` before the start."""

    cells: tuple[_Piece, ...] = ()
    seconds: float = 0.0


@frozen
class RationalWalk:
    """Split the part of the case's region that is in `box`, until the layers are affine on each.

    Needs: a small problem, piecewise-linear activations, and weights that no merge has rounded.
    Otherwise its findings are undecided.
    Sound: yes. Complete: yes, for strict comparisons too.
    Paper: section 3.1.
    """

    graph: Graph
    case: Case
    box: Box

    def roots(self) -> list[_Remainder]:
        return [_Remainder()]

    def advance(self, nodes: list[_Remainder], budget: Budget) -> tuple[Findings, list[_Remainder]]:
        [(cells, seconds)], start, before = nodes, monotonic(), thread_time()
        if seconds > _MOST_SECONDS or not (cells or self._is_within_means()):
            return Findings(undecided=True), []
        candidates: list[Vector] = []
        try:
            stack = list(cells) or self._first_cells()
            while stack:
                stack += self._step(stack.pop(), candidates)
                if candidates or monotonic() > budget.until:
                    break
        except OverflowError:
            return Findings(undecided=True), []
        findings = Findings(
            seconds=monotonic() - start, undecided=bool(candidates), candidates=tuple(candidates)
        )
        rest = _Remainder(tuple(stack), seconds + thread_time() - before)
        # Past a violation there is no proof, and the floats have already tried the likelier points.
        return findings, [rest] if stack and not candidates else []

    def _is_within_means(self) -> bool:
        if len(self._free) > _MOST_VARIABLES or unrolled_size(self.graph) > _MOST_PRODUCTS:
            return False
        weights = sum(layer.width * layer.fan_in for layer in self.layers)
        is_exact = all(layer.is_exact and layer.activation.slopes for layer in self.layers)
        return is_exact and weights * (len(self._free) + 1) <= _MOST_PRODUCTS

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return to_layers(self.graph).layers

    def _first_cells(self) -> list[_Piece]:
        forms = np.zeros((self.box.dimension, 1 + len(self._free)), object)
        forms[:, 0] = [low for low, _ in self._ranges]
        for column, index in enumerate(self._free, start=1):
            forms[index, column] = self._ranges[index][1] - self._ranges[index][0]
        values = (_exactly(forms),)
        limits = [*self.case.region.constraints, *_strict_bounds(self.case.region)]
        predicate = _meeting(Polyhedron.unit_cube(len(self._free)), limits, values)
        return [_Piece(predicate, values, self._argument(values))] if predicate else []

    def _step(self, cell: _Piece, candidates: list[Vector]) -> list[_Piece]:
        """Place or split one neuron, or go on to the next layer, or check a finished cell."""
        layer = self.layers[len(cell.values) - 1]
        if len(cell.pieces) < layer.width:
            return _placed(cell, layer.activation.breakpoints)
        values = (*cell.values, _activated(layer, cell.argument, list(cell.pieces)))
        if len(values) <= len(self.layers):
            return [_Piece(cell.predicate, values, self._argument(values))]
        for alternative in self.case.alternatives:
            if unsafe := _meeting(cell.predicate, alternative, values):
                inner = _meeting(cell.predicate, alternative, values, all_strict=True) or unsafe
                point = values[0].numerators @ np.array([Fraction(1), *inner.point()])
                candidates.append(np.array(point / values[0].denominator, np.float64))
        return []

    def _argument(self, values: Sequence[Rationals]) -> Rationals:
        index = len(values) - 1
        total = _constants(self.layers[index].bias, like=values[0])
        for source, matrix in self._weights[index].items():
            total += matrix @ values[source]
        return total

    @cached_property
    def _weights(self) -> list[dict[int, Rationals]]:
        return [{s: _exactly(each) for s, each in layer.weights.items()} for layer in self.layers]

    @cached_property
    def _ranges(self) -> list[tuple[Fraction, Fraction]]:
        region, box = self.case.region, self.box
        lower = map(max, region.lower, map(Fraction, box.lower.tolist()))
        upper = map(min, region.upper, map(Fraction, box.upper.tolist()))
        return list(zip(lower, upper, strict=True))

    @cached_property
    def _free(self) -> list[int]:
        return [index for index, (low, high) in enumerate(self._ranges) if low < high]


def _placed(cell: _Piece, breakpoints: Sequence[float]) -> list[_Piece]:
    """The cell with its next neuron on one piece, or else the halves at a breakpoint."""
    predicate, form = cell.predicate, cell.argument.numerators[len(cell.pieces)]
    piece = 0
    for numerator, denominator in map(float.as_integer_ratio, map(float, breakpoints)):
        height = form * denominator
        height[0] -= numerator * cell.argument.denominator
        if not predicate.has_positive(height):
            break
        if predicate.has_positive(-height):
            halves = (predicate.where(side, strict=False) for side in (height, -height))
            return [cell._replace(predicate=half) for half in halves if half]
        piece += 1
    return [cell._replace(pieces=(*cell.pieces, piece))]


def _activated(layer: Layer, argument: Rationals, pieces: list[int]) -> Rationals:
    slopes = _exactly(np.take(layer.activation.slopes, pieces)[:, None])
    sloped = Rationals(
        slopes.numerators * argument.numerators, slopes.denominator * argument.denominator
    )
    return sloped + _constants(np.take(layer.activation.intercepts, pieces), like=argument)


def _meeting(
    predicate: Polyhedron,
    constraints: Iterable[Constraint],
    values: Sequence[Rationals],
    all_strict: bool = False,
) -> Polyhedron | None:
    """The part that meets the constraints, for the input and the output in `values`."""
    for constraint in constraints:
        room = _constants(np.array([constraint.bound]), like=values[0])
        for terms, forms in ((constraint.inputs, values[0]), (constraint.outputs, values[-1])):
            for index, factor in terms:
                room -= Rationals(forms.numerators[index], forms.denominator) * factor
        if not (part := predicate.where(room.numerators[0], all_strict or constraint.strict)):
            return None
        predicate = part
    return predicate


def _strict_bounds(region: Region) -> Iterator[Constraint]:
    for index in region.open_below:
        yield Constraint(((index, Fraction(-1)),), (), -region.lower[index], strict=True)
    for index in region.open_above:
        yield Constraint(((index, Fraction(1)),), (), region.upper[index], strict=True)


def _constants(numbers: Vector, like: Rationals) -> Rationals:
    """Forms that have these values everywhere, over the same variables as `like`."""
    exact = Rationals.of(numbers.tolist())
    forms = np.zeros((len(numbers), like.numerators.shape[1]), object)
    forms[:, 0] = exact.numerators
    return Rationals(forms, exact.denominator)


def _exactly(matrix: "DenseOrSparse | Integers") -> Rationals:
    dense = as_dense(matrix)
    flat = Rationals.of(dense.ravel().tolist())
    return Rationals(flat.numerators.reshape(dense.shape), flat.denominator)
