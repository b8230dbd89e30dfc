"""Small networks and properties for tests, and a brute-force oracle that shares no engine code."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import linprog

from starverify.graph.building.builder import GraphBuilder
from starverify.graph.building.tensors import activated
from starverify.graph.layers import Layer
from starverify.graph.network import Network
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Dense, LinearMap, Sparse
from starverify.graph.operators.piecewise_linear import ABS, RELU, SATLIN, SATLINS, clip, leaky_relu
from starverify.graph.passes.lower import to_layers
from starverify.graph.property import Case, Constraint, Property, Region
from starverify.methods.batches import SingleStarSource
from starverify.methods.problem import Problem
from starverify.methods.propagation import Propagation
from starverify.parallel.work import Budget

PAPER_ACTIVATIONS = {"relu": RELU, "leaky": leaky_relu(0.1), "satlin": SATLIN, "satlins": SATLINS}
ACTIVATIONS = PAPER_ACTIVATIONS | {
    "abs": ABS,
    "steep leaky": leaky_relu(3.0),
    "ceiling": clip(-np.inf, 0.25),
}

seeds = st.integers(0, 2**32 - 1)


def _as_map(matrix):
    if isinstance(matrix, LinearMap):
        return matrix
    return Dense(matrix) if isinstance(matrix, np.ndarray) else Sparse.of(matrix)


def from_layers(size, layers):
    """A network whose graph has a linear node for each layer, and then its activation."""
    builder = GraphBuilder(size)
    values = [builder.input]
    for layer in layers:
        maps = tuple(map(_as_map, layer.weights.values()))
        linear = Linear(maps, layer.bias, Deviation(0.0, layer.weight_error, layer.bias_error))
        argument = builder.add(linear, [values[s] for s in layer.weights], (layer.width,), None)
        values.append(activated(argument, layer.activation))
    return Network(builder.finish(values[-1]))


@dataclass
class Float32Sum:
    """A runtime for a network that adds up its inputs. It is off by `offset`."""

    offset: float = 0.0
    name, input_type, is_onnxruntime = "a float32 sum", np.dtype(np.float32), True
    is_requantised = False

    def runs(self, point):
        return [np.array([point.astype(np.float32).sum() + self.offset], np.float64)]

    def trace(self, point):
        return {}


def layers_of(network):
    return to_layers(network.graph).layers


def random_network(rng, activation, widths, residual=False):
    layers = []
    for index, (before, after) in enumerate(pairwise(widths)):
        sources = range(index + 1) if residual else [index]
        weights = {source: rng.normal(size=(after, widths[source])) for source in sources}
        weights[index] = weights[index] * 1.5 / np.sqrt(before)
        kind = [activation] if index < len(widths) - 2 else []
        layers.append(Layer.exact(weights, 0.4 * rng.normal(size=after), *kind))
    return from_layers(widths[0], tuple(layers))


def small_network(rng, activation):
    hidden = rng.integers(1, 4, size=rng.integers(1, 3))
    widths = [int(rng.integers(1, 4)), *map(int, hidden), 2]
    return random_network(rng, activation, widths, residual=rng.random() < 0.3)


def constraint(outputs=(), bound=0, inputs=(), strict=False):
    def terms(factors):
        return tuple((i, Fraction(factor)) for i, factor in enumerate(factors) if factor)

    return Constraint(terms(inputs), terms(outputs), Fraction(bound), strict)


def unsafe_set(network, *alternatives, lower=-1, upper=1, cuts=()):
    lower, upper = (np.broadcast_to(end, network.input_size).tolist() for end in (lower, upper))
    region = Region(tuple(map(Fraction, lower)), tuple(map(Fraction, upper)), tuple(cuts))
    case = Case(region, tuple(map(tuple, alternatives)))
    return Property(network.input_size, network.output_size, (case,))


def problem_of(network, *alternatives, **region):
    return Problem.from_case(network.graph, unsafe_set(network, *alternatives, **region).cases[0])


def linear_regions(network):
    """(rows, bounds, matrix, offset) for each pattern of pieces with an interior in [-1, 1]^n."""
    size, layers = network.input_size, layers_of(network)

    def has_interior(rows, bounds):
        lifted = np.column_stack([rows, np.linalg.norm(rows, axis=1)])
        ball = linprog([0] * size + [-1], lifted, bounds, bounds=[(None, None)] * size + [(0, 1)])
        return ball.status == 0 and ball.x[-1] > 1e-9

    def extend(rows, bounds, values, done):
        if len(values) > len(layers):
            yield rows, bounds, values[-1][:, :-1], values[-1][:, -1]
            return
        layer = layers[len(values) - 1]
        if len(done) == layer.width:
            yield from extend(rows, bounds, [*values, np.array(done)], [])
            return
        form = sum(matrix[len(done)] @ values[source] for source, matrix in layer.weights.items())
        form[-1] += layer.bias[len(done)]
        activation = layer.activation
        ends = pairwise([-1e9, *activation.breakpoints, 1e9])
        for (low, high), slope, intercept in zip(
            ends, activation.slopes, activation.intercepts, strict=True
        ):
            new_rows = np.vstack([rows, form[:-1], -form[:-1]])
            new_bounds = np.append(bounds, [high - form[-1], form[-1] - low])
            is_constant = not form[:-1].any()
            if low < form[-1] <= high if is_constant else has_interior(new_rows, new_bounds):
                value = slope * form + intercept * np.eye(size + 1)[-1]
                yield from extend(new_rows, new_bounds, values, [*done, value])

    box = np.vstack([np.eye(size), -np.eye(size)])
    return list(extend(box, np.ones(2 * size), [np.eye(size, size + 1)], []))


def lowest(regions, direction):
    """The least of `direction @ output`."""
    return min(
        linprog(direction @ matrix, rows, bounds, bounds=(None, None)).fun + direction @ offset
        for rows, bounds, matrix, offset in regions
    )


def reachable_set(method):
    source = SingleStarSource(method) if isinstance(method, Propagation) else method
    nodes, stars = source.roots(), []
    while nodes:
        batch, nodes = source.collect(nodes, Budget(np.inf, np.inf))
        stars += batch.stars
    return stars
