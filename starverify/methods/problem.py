"""One case of a property on one network, in the float64 form that the methods work on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.composition import Expression
from starverify.graph.graph import Graph, Node
from starverify.graph.layers import Layer, LayeredNetwork
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.bilinear import LARGEST_FACTOR, Bilinear
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Dense
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.lower import as_layer, to_layers
from starverify.graph.passes.merge import fitted_to, simplify
from starverify.graph.passes.rounding import has_run_noise
from starverify.graph.property import Case, Constraint, Region, Terms
from starverify.sets.convex import Box, Star, Zonotope

Value = TypeVar("Value")

# Below this, no product of two of the methods' numbers overflows, and none magnifies what underflow
# has lost to more than UNDERFLOW.
_LARGEST_MAGNITUDE = 1e130


@frozen
class Problem:
    """Is there a point of `inputs` at which all the margins of some alternative are at most zero?

    `body` is the user's network in primitives, and `margins` reads its output and its input to give
    a margin for each constraint of the property. `cuts` has one for each constraint between the
    inputs, which lie in `box` but for the rounding of its bounds. Strict constraints count as
    closed, which can only add unsafe points.
    """

    body: Graph
    margins: Expression
    box: Box
    cuts: Layer
    alternatives: tuple[Indices, ...]
    # If the network has products: `body` as it was before they became squares.
    with_products: Graph | None = None

    @classmethod
    def from_case(cls, graph: Graph, case: Case) -> Self:
        """Raises OverflowError where the numbers are too large for rounding to be bounded."""
        places: dict[Constraint, int] = {}
        alternatives = tuple(
            np.array([places.setdefault(row, len(places)) for row in alternative], np.intp)
            for alternative in case.alternatives
        )
        box = _nearest_box(case.region)
        fitted = fitted_to(graph, Interval(box.lower, box.upper))
        body = simplify(fitted)
        margins, cuts = _margins(list(places), body), _margins(case.region.constraints, body)
        _check_sizes(body, box, margins, cuts)
        has_products = any(node.operator.name == "product" for node in fitted.nodes)
        return cls(
            body, margins, box, as_layer(*cuts), alternatives, fitted if has_products else None
        )

    def linearised(self) -> Self:
        """The same with bilinear operators for matrix products, for the batched search alone."""
        if not self.with_products:
            return self
        from starverify.graph.passes.linearise import linearise_products

        body, (operator, sources) = linearise_products(self.with_products), self.margins
        margins = Expression(operator, tuple(len(body.nodes) - 1 if s else 0 for s in sources))
        try:
            _check_sizes(body, self.box, margins)
        except OverflowError:
            return self
        return replace(self, body=body, margins=margins, with_products=None)

    @property
    def is_linearised(self) -> bool:
        return any(isinstance(node.operator, Bilinear) for node in self.body.nodes)

    @cached_property
    def graph(self) -> Graph:
        """From the input to the margins."""
        operator, sources = self.margins
        return Graph((*self.body.nodes, Node(operator, sources, (operator.size,))))

    @cached_property
    def network(self) -> LayeredNetwork:
        """The same as layers, for the small-network kernels. Raises TooLargeError."""
        layers, (operator, sources) = to_layers(self.body).layers, self.margins
        last = as_layer(operator, [len(layers) if source else 0 for source in sources])
        return LayeredNetwork(self.body.input_size, (*layers, last))

    @cached_property
    def inputs(self) -> Star:
        zonotope = Zonotope.from_box(self.box)
        if not self.cuts.width:
            return zonotope.to_star()
        margins = pre_activation(self.cuts, [zonotope]).with_variables(zonotope.variables)
        return zonotope.to_star().where_nonpositive(margins)

    @property
    def outer_box(self) -> Interval:
        """`box` has the floats nearest to the region's ends, which may lie inside the region."""
        return Interval(np.nextafter(self.box.lower, -np.inf), np.nextafter(self.box.upper, np.inf))

    @property
    def has_run_noise(self) -> bool:
        return has_run_noise(self.body)

    def is_empty(self) -> bool:
        """Whether the region is proved to hold no input."""
        return self.cuts.width > 0 and self.inputs.is_empty()


@frozen(eq=True)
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


@frozen(eq=True)
class BatchFindings(Generic[Value]):
    """A consumer's `value` for one batch of stars. It took `check_seconds` of the `seconds`."""

    stars: int
    lps: int
    settled: float
    seconds: float
    check_seconds: float
    value: Value


def layer_noise(layer: Layer, values: Sequence[Zonotope]) -> Vector:
    """How far the argument of the layer's activation may be from what its weights give."""
    magnitudes = {source: values[source].magnitude for source in layer.weights}
    largest = max((each.max(initial=0) for each in magnitudes.values()), default=0)
    noise = layer.weight_error * largest + layer.bias_error
    for source, matrix in layer.weights.items() if layer.relative_error else ():
        noise = noise + layer.relative_error * (abs(matrix) @ magnitudes[source])
    return noise + rounding_error(noise, layer.fan_in + 2)


def pre_activation(layer: Layer, values: Sequence[Zonotope]) -> Zonotope:
    """The argument of the layer's activation, from the input and the layers before it."""
    noise, total = layer_noise(layer, values), None
    for source, matrix in layer.weights.items():
        image = values[source].affine_map(matrix, np.zeros(layer.width) if total else layer.bias)
        total = total + image if total else image
    return (total or Zonotope(layer.bias, np.empty((layer.width, 0)))).widen(noise)


def _nearest_box(region: Region) -> Box:
    return Box(np.array(region.lower, np.float64), np.array(region.upper, np.float64))


def _margins(constraints: Sequence[Constraint], body: Graph) -> Expression:
    """Each constraint's left side less its bound, with the rounding of its numbers as error."""
    sides = {
        len(body.nodes) - 1: [constraint.outputs for constraint in constraints],
        0: [constraint.inputs for constraint in constraints],
    }
    maps = {s: Dense(_matrix(rows, body.nodes[s].size)) for s, rows in sides.items() if any(rows)}
    bias = -np.array([constraint.bound for constraint in constraints], np.float64)
    size = sum((np.abs(each.entries).sum(axis=1) for each in maps.values()), np.zeros(len(bias)))
    error = Deviation(0.0, rounding_error(size, 0), rounding_error(np.abs(bias), 0))
    return Expression(Linear(tuple(maps.values()), bias, error), tuple(maps))


def _matrix(rows: Sequence[Terms], width: int) -> Matrix:
    matrix = np.zeros((len(rows), width))
    for row, terms in zip(matrix, rows, strict=True):
        for index, factor in terms:
            row[index] = factor
    return matrix


def _check_sizes(body: Graph, box: Box, *readers: Expression) -> None:
    largest = _largest_values(body, box)
    for operator, sources in readers:
        _linear_size(operator, max((largest[source] for source in sources), default=1.0))


def _largest_values(graph: Graph, box: Box) -> list[float]:
    """For each node, a bound of at least 1 on its values and on the terms that they sum."""

    def largest(node: Node, inputs: list[float]) -> float:
        if isinstance(operator := node.operator, Linear):
            return _linear_size(operator, max(inputs))
        if isinstance(operator, Bilinear):
            _linear_size(operator.tangent, max(inputs))
            return _linear_size(operator.sums, LARGEST_FACTOR**2)
        assert isinstance(operator, Activation)
        return _checked(operator.largest_value(inputs[0]))

    return [size for _, size in graph.walk(_checked(box.magnitude.max(initial=1)), largest)]


def _linear_size(operator: Linear, largest: float) -> float:
    gain, offset = operator.growth
    return _checked(max(gain * largest + offset, 1.0))


def _checked(size: float) -> float:
    if not size < _LARGEST_MAGNITUDE:
        raise OverflowError
    return float(size)
