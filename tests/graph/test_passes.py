"""The passes keep a graph's function, and change its form as they promise."""

import numpy as np
import pytest

from starverify.graph.building.builder import GraphBuilder
from starverify.graph.building.tensors import activated, added, dense, multiplied, weighted
from starverify.graph.composites.maximum import Maximum
from starverify.graph.composites.softmax import LogSoftmax, Softmax
from starverify.graph.graph import bound_node
from starverify.graph.limits import ModelError
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Dense, Sparse
from starverify.graph.operators.operator import Interval, Primitive
from starverify.graph.operators.piecewise_linear import RELU
from starverify.graph.passes.expand import expand_composites
from starverify.graph.passes.lower import to_layers
from starverify.graph.passes.merge import merge_linear, simplify


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def layer(rng, signal, width):
    return dense(signal, rng.normal(size=(width, signal.size)), rng.normal(size=width))


def convolved(rng, signal):
    """Two channels of three pixels."""
    taps = np.array([[-1, 0, 1], [0, 1, 2], [1, 2, -1]])
    return weighted(signal, rng.normal(size=(1, 2, 2, 3)), lambda w: Convolution(w, taps, 3), (6,))


def form(graph):
    """The name of each operator, or those of its maps."""
    return [
        " + ".join(type(each).__name__ for each in node.operator.maps)
        if isinstance(node.operator, Linear)
        else node.operator.name
        for node in graph.nodes[1:]
    ]


def assert_same_function(rng, graph, *others):
    points = 3 * rng.normal(size=(20, graph.input_size))
    for other in others:
        np.testing.assert_allclose(other.evaluate(points), graph.evaluate(points), atol=1e-10)


def test_a_chain_of_linear_steps_becomes_one_node(rng):
    builder = GraphBuilder(3)
    hidden = activated(layer(rng, multiplied(builder.input, rng.normal(size=3)), 4), RELU)
    graph = builder.finish(layer(rng, layer(rng, hidden, 4), 2))
    assert form(merge_linear(graph)) == ["Dense", "ReLU", "Dense"]
    assert_same_function(rng, graph, merge_linear(graph))


def test_a_bottleneck_is_multiplied_out_only_for_the_layers(rng):
    builder = GraphBuilder(100)
    graph = builder.finish(layer(rng, layer(rng, builder.input, 2), 100))
    assert form(merge_linear(graph)) == ["Dense", "Dense"]
    assert form(merge_linear(graph, unroll=True)) == ["Dense"]
    assert_same_function(rng, graph, merge_linear(graph), to_layers(graph))


def test_a_convolution_absorbs_only_a_scaling_by_channel(rng):
    builder, by_channel = GraphBuilder(6), rng.normal(size=2).repeat(3)
    scaled = multiplied(convolved(rng, multiplied(builder.input, by_channel)), by_channel)
    assert form(merge_linear(builder.finish(scaled))) == ["Convolution"]
    graph = builder.finish(multiplied(scaled, rng.normal(size=6)))
    assert form(merge_linear(graph)) == ["Convolution", "Selection"]
    assert_same_function(rng, graph, merge_linear(graph), to_layers(graph))


def test_a_residual_sum_keeps_its_convolution(rng):
    builder = GraphBuilder(6)
    graph = builder.finish(activated(added(convolved(rng, builder.input), builder.input), RELU))
    assert form(merge_linear(graph)) == ["Convolution + Selection", "ReLU"]
    assert form(merge_linear(graph, unroll=True)) == ["Sparse", "ReLU"]
    assert_same_function(rng, graph, merge_linear(graph), to_layers(graph))


def test_a_signal_that_is_read_twice_counts_twice_in_the_layers(rng):
    builder = GraphBuilder(2)
    graph = builder.finish(added(builder.input, builder.input))
    assert to_layers(graph).evaluate(np.array([1.0, 2.0])).tolist() == [2, 4]


@pytest.mark.parametrize("storage", [Dense, Sparse.of])
@pytest.mark.parametrize("error", [(0.5, 0, 0), (0, 0.5, 0), (0, 0, 0.5)])
def test_errors_survive_a_merge_whose_weights_cancel(storage, error):
    """Each step may be off by its whole error, so `(x + 1) - (x + 1)` need not be zero."""
    builder, deviation = GraphBuilder(1), Deviation(*error)
    twice = Linear((storage(np.ones((2, 1))),), np.ones(2), deviation)
    difference = Linear((storage(np.array([[1.0, -1.0]])),), np.zeros(1), deviation)
    pair = builder.add(twice, [builder.input], (2,), None)
    graph = builder.finish(builder.add(difference, [pair], (1,), None))
    assert len(form(merged := merge_linear(graph))) == 1

    x = np.array([4.0])
    worst = twice.evaluate(x) + twice.deviation(x) * np.array([1, -1]) * (1 - 1e-9)
    highest = difference.evaluate(worst) + difference.deviation(abs(worst)) * (1 - 1e-9)
    assert 1 < highest <= merged.output(Interval(x, x), bound_node).upper


def test_a_merge_that_overflows_names_its_node():
    builder = GraphBuilder(1)
    first = multiplied(builder.input, np.array(1e200))
    builder.origin = "the second"
    with pytest.raises(ModelError, match=r"the second: .* overflow float64"):
        merge_linear(builder.finish(multiplied(first, np.array(1e200))))


@pytest.mark.parametrize("composite", [Maximum, Softmax, LogSoftmax])
@pytest.mark.parametrize("length", [1, 2, 3, 4, 7])
def test_composites_expand_into_primitives(rng, composite, length):
    builder = GraphBuilder(3)
    table = layer(rng, builder.input, 2 * length).reshape((2, length))
    graph = builder.finish(composite(length)(table))
    expanded = expand_composites(graph)
    assert all(isinstance(node.operator, Primitive) for node in expanded.nodes[1:])
    assert_same_function(rng, graph, expanded, simplify(graph), to_layers(graph))
    assert graph.evaluate(np.empty((0, 3))).shape == (0, graph.output_size)


def test_a_graph_of_primitives_is_not_copied(rng):
    builder = GraphBuilder(2)
    graph = builder.finish(activated(builder.input, RELU))
    assert expand_composites(graph) is merge_linear(graph) is graph


def test_points_may_come_in_a_grid(rng):
    builder = GraphBuilder(400)
    graph = builder.finish(dense(builder.input, np.eye(400)[::-1], np.zeros(400)))
    grid = rng.normal(size=(2, 3, 400))
    assert form(graph) == ["Sparse"]
    assert (graph.evaluate(grid) == grid[..., ::-1]).all()
