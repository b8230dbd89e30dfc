"""One case of a property on one network, in the float64 form that the methods work on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.graph.network import Layer, Network
from starverify.graph.operators.piecewise_linear import IDENTITY
from starverify.graph.property import Case, Constraint, Region, Terms
from starverify.sets.convex import Box, Star, Zonotope

# Below this, no product of two of the methods' numbers overflows, and none magnifies what underflow
# has lost to more than UNDERFLOW.
_LARGEST_MAGNITUDE = 1e130


@dataclass(frozen=True, eq=False)
class Problem:
    """Is there a point of `inputs` at which all the margins of some alternative are at most zero?

    `network` is the user's with one more layer, which has a margin for each constraint of the
    property. `cuts` has one for each constraint between the inputs, which lie in `box` but for the
    rounding of its bounds. Strict constraints count as closed, which can only add unsafe points.
    """

    network: Network
    box: Box
    cuts: Layer
    alternatives: tuple[Indices, ...]

    @classmethod
    def from_case(cls, network: Network, case: Case) -> Self:
        """Raises OverflowError where the numbers are too large for rounding to be bounded."""
        margins: dict[Constraint, int] = {}
        alternatives = tuple(
            np.array([margins.setdefault(row, len(margins)) for row in alternative], np.intp)
            for alternative in case.alternatives
        )
        last = _margin_layer(list(margins), network.widths)
        extended = Network(network.input_size, (*network.layers, last))
        box = _nearest_box(case.region)
        cuts = _margin_layer(case.region.constraints, [box.dimension])
        _check_magnitudes(extended, box.magnitude)
        _check_magnitudes(Network(box.dimension, (cuts,)), box.magnitude)
        return cls(extended, box, cuts, alternatives)

    @cached_property
    def inputs(self) -> Star:
        zonotope = Zonotope.from_box(self.box)
        margins = pre_activation(self.cuts, [zonotope]).with_variables(zonotope.variables)
        return zonotope.to_star().where_nonpositive(margins)

    def is_empty(self) -> bool:
        """Whether the region is proved to hold no input."""
        return self.cuts.width > 0 and self.inputs.is_empty()


@dataclass(frozen=True)
class Findings:
    """What a method found in one slice of work.

    `undecided` says that some part was given up without a proof, and `doubtful`, if it is given,
    holds that part's variables in `Problem.inputs`. `candidates` are inputs that may be unsafe.
    `check_seconds` is the part of `seconds` that went on the safety check.
    """

    stars: int = 0
    lps: int = 0
    settled: float = 0.0
    seconds: float = 0.0
    check_seconds: float = 0.0
    undecided: bool = False
    candidates: tuple[Vector, ...] = ()
    doubtful: Box | None = None


def pre_activation(layer: Layer, values: Sequence[Zonotope]) -> Zonotope:
    """The argument of the layer's activation, from the input and the layers before it."""
    largest = max((values[source].magnitude.max(initial=0) for source in layer.weights), default=0)
    merging = layer.weight_error * largest + layer.bias_error
    total = Zonotope(layer.bias, np.empty((layer.width, 0)), merging + rounding_error(merging, 2))
    for source, matrix in layer.weights.items():
        total += values[source].affine_map(matrix, np.zeros(layer.width))
    return total


def _nearest_box(region: Region) -> Box:
    return Box(np.array(region.lower, np.float64), np.array(region.upper, np.float64))


def _margin_layer(constraints: Sequence[Constraint], widths: Sequence[int]) -> Layer:
    """Each constraint's left side less its bound, with the rounding of its numbers as error."""
    sides = {
        len(widths) - 1: [constraint.outputs for constraint in constraints],
        0: [constraint.inputs for constraint in constraints],
    }
    weights = {source: _matrix(rows, widths[source]) for source, rows in sides.items() if any(rows)}
    bias = -np.array([constraint.bound for constraint in constraints], np.float64)
    size = sum((np.abs(matrix).sum(axis=1) for matrix in weights.values()), np.zeros(len(bias)))
    return Layer(weights, bias, IDENTITY, rounding_error(size, 0), rounding_error(np.abs(bias), 0))


def _matrix(rows: Sequence[Terms], width: int) -> Matrix:
    matrix = np.zeros((len(rows), width))
    for row, terms in zip(matrix, rows, strict=True):
        for index, factor in terms:
            row[index] = factor
    return matrix


def _check_magnitudes(network: Network, inputs: Vector) -> None:
    largest = [float(inputs.max(initial=1))]
    for layer in network.layers:
        with np.errstate(over="ignore", invalid="ignore"):
            size = np.abs(layer.bias) + layer.bias_error + layer.weight_error * max(largest)
            for source, matrix in layer.weights.items():
                size = size + abs(matrix).sum(axis=1) * largest[source]
        largest.append(layer.activation.largest_value(float(size.max(initial=1))))
    if not all(size < _LARGEST_MAGNITUDE for size in largest):
        raise OverflowError
