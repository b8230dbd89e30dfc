"""Convolutions and pools against onnxruntime."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csr_array

from tests.small_networks import layers_of

WINDOWS = [
    {},
    {"strides": [2, 3]},
    {"pads": [1, 0, 2, 1]},
    {"dilations": [2, 3]},
    {"strides": [2, 2], "pads": [0, 1, 1, 1], "dilations": [2, 1]},
    {"auto_pad": "VALID", "strides": [2, 1]},
    {"auto_pad": "SAME_UPPER"},
    {"auto_pad": "SAME_LOWER"},
    {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
    {"auto_pad": "SAME_LOWER", "strides": [3, 2]},
]


@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_conv(new_graph, window, groups):
    graph = new_graph((2, 4, 6, 7))
    filters = graph.weights(8, 4 // groups, 3, 2)
    graph.check_with_shape(
        graph.add("Conv", "x", filters, graph.weights(8), group=groups, **window)
    )


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    "window",
    [
        *WINDOWS,
        {"strides": [2, 3], "output_padding": [1, 2], "pads": [1, 0, 0, 1]},
        {"strides": [2, 2], "output_shape": [8, 7]},
        {"strides": [2, 2], "output_shape": [10, 9]},
        {"strides": [2, 2], "output_shape": [8, 7], "auto_pad": "SAME_UPPER"},
        {"strides": [4, 3], "auto_pad": "SAME_UPPER"},
    ],
    ids=str,
)
def test_conv_transpose(new_graph, window, groups):
    graph = new_graph((2, 4, 4, 4))
    inputs = "x", graph.weights(4, 3, 3, 2), graph.weights(3 * groups)
    graph.check_with_shape(graph.add("ConvTranspose", *inputs, group=groups, **window))


@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose", "AveragePool", "MaxPool"])
@pytest.mark.parametrize(("rank", "opset"), [(1, 7), (1, 22), (3, 11)])
def test_other_ranks_and_opsets(new_graph, operator, rank, opset):
    graph = new_graph((1, 2, *[5] * rank), opset=opset)
    filters = [graph.weights(2, 2, *[3] * rank)] * operator.startswith("Conv")
    window = {"kernel_shape": [3] * rank, "strides": [2] * rank, "pads": [1] * (2 * rank)}
    graph.check_with_shape(graph.add(operator, "x", *filters, **window))


@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    ("operator", "options"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
)
@pytest.mark.parametrize("window", [*WINDOWS, {"strides": [3, 2], "pads": [1, 1, 1, 1]}], ids=str)
def test_pools(new_graph, window, operator, options, ceil_mode):
    graph = new_graph((2, 2, 6, 7), opset=19)
    pooled = graph.add(operator, "x", kernel_shape=[3, 2], ceil_mode=ceil_mode, **window, **options)
    # With ceil_mode, onnxruntime's optimiser may fold a Shape node to lengths that no run has.
    assert graph.check() if ceil_mode else graph.check_with_shape(pooled)


def test_the_indices_of_a_max_pool_may_go_unused(new_graph):
    graph = new_graph((1, 1, 4))
    graph.add_many(2, "MaxPool", "x", kernel_shape=[2], storage_order=1)
    graph.check()


@pytest.mark.parametrize("operator", ["GlobalAveragePool", "GlobalMaxPool"])
@pytest.mark.parametrize("shape", [(2, 3, 5), (1, 2, 3, 3)])
def test_global_pools(new_graph, operator, shape):
    graph = new_graph(shape)
    graph.check_with_shape(graph.add(operator, "x"))


def residual_block(graph):
    channels = graph.shape[1]
    padded = graph.add("Pad", "x", [0, 0, 1, 1] * 2)
    convolved = graph.add("Conv", padded, graph.weights(channels, channels, 3, 3))
    statistics = np.abs(graph.weights(4, channels)) + 0.1
    normalised = graph.add("BatchNormalization", convolved, *statistics, momentum=0.9)
    pooled = graph.add("AveragePool", graph.add("Add", normalised, "x"), kernel_shape=[2, 2])
    return graph.add("Relu", pooled)


@pytest.mark.parametrize("side", [8, 48])
def test_a_convolution_stays_sparse_whatever_merges_with_it(new_graph, side):
    graph = new_graph((1, 4, side, side))
    residual_block(graph)
    tracemalloc.start()
    try:
        [layer] = layers_of(graph.check())
        assert tracemalloc.get_traced_memory()[1] < 100e6  # The larger is 650 MB if dense.
    finally:
        tracemalloc.stop()
    assert isinstance(layer.weights[0], csr_array)


@pytest.mark.parametrize("opset", [11, 13, 15, 21])
def test_float64_convolutions_which_onnxruntime_lacks(new_graph, opset):
    networks = []
    for dtype in (np.float32, np.float64):
        graph = new_graph((1, 2, 4, 4), opset=opset, dtype=dtype)
        graph.add("Softmax", residual_block(graph), axis=1)
        networks.append(graph.read())
    point = np.linspace(-1, 1, 32)
    single, double = (network.runtime.runs(point)[-1] for network in networks)
    np.testing.assert_allclose(double, single, atol=1e-4)
    np.testing.assert_allclose(networks[1].evaluate(point), double, atol=1e-6)
