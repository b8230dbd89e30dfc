import pickle

import numpy as np
import pytest

from starverify.bounds.crown import Crown
from starverify.bounds.stages import stages_of
from starverify.graph.network import Network
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.piecewise_linear import ABS, IDENTITY, RELU, SATLIN, leaky_relu
from starverify.graph.operators.smooth import SIGMOID, SMOOTH_ACTIVATIONS, TANH
from tests.convolutional_networks import residual_network

ACTIVATIONS = [RELU, ABS, SATLIN, leaky_relu(0.1), SIGMOID, TANH]


def bounded(network, lower, upper, steps=0, depth=100):
    crown = Crown(stages_of(network.graph, Linear((), np.zeros(0))))
    bounds = crown.unbounded(Interval(lower, upper))
    for index in range(1, len(crown.stages)):
        crown.propagate(bounds, index)
    for index, stage in enumerate(crown.stages[1:], start=1):
        crown.propagate(bounds, index)
        crown.load(bounds)
        for sign in (1.0, -1.0):
            signs = np.full(len(stage.rows), sign)
            found = crown.neuron_bounds(stage.rows, signs, steps, max(index - depth, 0))
            bounds.narrow(stage.rows, *found)
    return crown, bounds


def arguments(crown, points):
    """Those of all the neurons, with a column for each row."""
    values, result = [], np.empty((len(points), crown.size))
    for stage in crown.stages:
        sources = [values[source] for source in stage.sources]
        result[:, stage.rows] = stage.linear.evaluate(*sources) if values else points
        values.append(stage.activation.evaluate(result[:, stage.rows]))
    return result


@pytest.mark.parametrize(("steps", "depth"), [(0, 1), (0, 100), (8, 100)])
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=lambda each: each.name)
def test_every_neuron_stays_within_its_bounds(activation, steps, depth):
    rng = np.random.default_rng(1)
    network = residual_network(rng, activation)
    center = rng.normal(size=network.input_size)
    # With few free inputs, the samples come close to the extremes.
    radius = np.where(rng.permutation(network.input_size) < 5, 1.0, 0)
    crown, bounds = bounded(network, center - radius, center + radius, steps, depth)
    points = center + radius * rng.uniform(-2, 2, (2000, len(center))).clip(-1, 1)
    values = arguments(crown, points)
    assert np.allclose(values[:, crown.stages[-2].rows], network.evaluate(points))
    assert (bounds.lower <= values).all()
    assert (values <= bounds.upper).all()
    assert np.median((bounds.upper - bounds.lower) - 2 * np.ptp(values, axis=0)) < 1e-4


def test_a_linear_network_gets_its_exact_range():
    network = residual_network(np.random.default_rng(2), IDENTITY, blocks=2)
    size = network.input_size
    crown, bounds = bounded(network, -np.ones(size), np.ones(size))
    center = arguments(crown, np.zeros((1, size)))[0]
    radius = np.abs(arguments(crown, np.eye(size)) - center).sum(axis=0)
    assert bounds.lower == pytest.approx(center - radius, abs=1e-4)
    assert bounds.upper == pytest.approx(center + radius, abs=1e-4)


def test_sparse_rows_share_their_columns_only_where_those_are_the_same():
    rng = np.random.default_rng(2)
    blocks = np.kron(np.eye(20), np.ones((3, 2))) * (rng.random((2, 60, 40)) < 0.8)
    first, second = blocks * rng.normal(size=blocks.shape)
    network = Network.from_arrays([first, second.T], [np.full(60, 99.0), np.zeros(40)])
    crown, bounds = bounded(network, -np.ones(40), np.ones(40))
    lower, upper = bounds.of(crown.stages[-2].rows)
    assert (upper - lower) / 2 == pytest.approx(abs(second.T @ first).sum(axis=1), abs=1e-6)


def test_gradient_steps_and_looking_further_back_tighten_the_bounds():
    network = residual_network(np.random.default_rng(3), RELU, blocks=2)
    ends = np.outer([-0.1, 0.1], np.ones(network.input_size))
    widths = []
    for steps, depth in [(0, 1), (0, 100), (10, 100)]:
        crown, bounds = bounded(network, *ends, steps, depth)
        widths.append((bounds.upper - bounds.lower)[crown.stages[-2].span].sum())
    assert widths[0] > 1.1 * widths[1] > 1.1 * 1.01 * widths[2]


def test_each_nodes_deviation_counts_by_its_coefficient():
    """Alone, a deviation in each node's output moves the last as far as its gradients add up to."""
    network = residual_network(np.random.default_rng(4), IDENTITY, error=Deviation(constant=0.01))
    point = np.zeros(network.input_size)
    crown, bounds = bounded(network, point, point)
    nodes = network.graph.nodes
    gradients = [np.zeros((3, node.size)) for node in nodes[:-1]] + [np.eye(3)]
    for node, upstream in zip(nodes[:0:-1], gradients[:0:-1], strict=True):
        values = [np.zeros(nodes[source].size) for source in node.inputs]
        for source, each in zip(
            node.inputs, node.operator.gradients(upstream, *values), strict=True
        ):
            gradients[source] += each
    noisy = (
        g for node, g in zip(nodes, gradients, strict=True) if isinstance(node.operator, Linear)
    )
    radius = 0.01 * sum(np.abs(each).sum(axis=1) for each in noisy)
    lower, upper = bounds.of(crown.stages[-2].rows)
    assert (upper - lower) / 2 == pytest.approx(radius, rel=1e-4)


def test_a_neuron_depends_only_on_its_receptive_field():
    network = residual_network(np.random.default_rng(5), TANH, side=32)
    crown, _ = bounded(network, *np.outer([-1, 1], np.ones(network.input_size)), depth=1)
    crown.focus(crown.stages[3].rows[:1])
    few = crown.plan.products()
    crown.focus(crown.stages[3].rows)
    assert 0 < 50 * few < crown.plan.products()


@pytest.mark.parametrize(
    "activation", [*ACTIVATIONS[:4], *SMOOTH_ACTIVATIONS], ids=lambda a: a.name
)
def test_a_polygon_holds_the_graph(activation):
    rng = np.random.default_rng(6)
    crown = Crown(stages_of(residual_network(rng, activation).graph, Linear((), np.zeros(0))))
    lower = rng.normal(size=200) * 3
    upper = lower + 10.0 ** rng.uniform(-9, 1, 200)
    with np.errstate(invalid="ignore"):
        polygons = crown.polygons(np.full(200, crown.stages[2].span.start), Interval(lower, upper))
    finite = np.isfinite(polygons).all(axis=(1, 2))
    assert finite.sum() > 50
    for (z, center, radius), low, high in zip(
        polygons[finite].swapaxes(1, 2), lower[finite], upper[finite], strict=True
    ):
        assert (z[0], z[-1]) == (low, high)
        inside = np.linspace(low, high, 50)
        error = np.abs(activation.evaluate(inside) - np.interp(inside, z, center))
        assert (error <= np.interp(inside, z, radius)).all()


def test_a_process_keeps_one_copy_of_the_bounds_that_it_is_sent():
    network = residual_network(np.random.default_rng(7), RELU)
    _, bounds = bounded(network, np.zeros(network.input_size), np.ones(network.input_size))
    first, second, other = (pickle.loads(pickle.dumps(b)) for b in (bounds, bounds, bounds.copy()))
    assert first is second
    assert first is not other
    assert np.array_equal(first.lower, bounds.lower)
