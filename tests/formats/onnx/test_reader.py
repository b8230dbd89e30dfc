"""The layers that a file becomes, and the runtime that comes with them."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper
from scipy.sparse import csr_array

from starverify.formats.onnx import read_onnx
from starverify.graph.operators.piecewise_linear import IDENTITY, RELU
from tests.small_networks import layers_of


@pytest.fixture
def graph(new_graph):
    graph = new_graph(("batch", 3))
    scaled = graph.add("Div", graph.add("Sub", "x", graph.weights(3)), graph.weights(3))
    hidden = graph.add("Relu", graph.add("Gemm", scaled, graph.weights(3, 4), graph.weights(4)))
    graph.add("MatMul", hidden, graph.weights(4, 2))
    return graph


def test_affine_operators_merge_into_one_layer(graph):
    assert [layer.activation for layer in layers_of(graph.check())] == [RELU, IDENTITY]


def test_a_final_activation_is_the_last_layer(graph):
    graph.add("Reshape", graph.add("Relu", "t4"), [2, 1])
    assert [layer.activation for layer in layers_of(graph.check())] == [RELU, RELU]


@pytest.mark.parametrize("kept", [0, 1])
def test_unused_layers_are_dropped(new_graph, kept):
    graph = new_graph((2,))
    graph.add("Sinh", "x")
    both = graph.add("Concat", graph.add("Relu", "x"), graph.add("LeakyRelu", "x"), axis=0)
    graph.add("Slice", both, [2 * kept], [2 * kept + 2])
    names = [layer.activation.name for layer in layers_of(graph.check())]
    assert names == [["ReLU", "leaky ReLU"][kept], "identity"]


@pytest.mark.parametrize("source", ["x", [1.0, 2.0]])
def test_an_output_that_is_the_input_or_a_constant(new_graph, source):
    graph = new_graph((3,))
    graph.add("Identity", source)
    assert graph.check().input_size == 3


def test_initializers_listed_as_inputs(graph):
    model = graph.model()
    for tensor in graph.initializers:
        listed = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.insert(0, listed)
    assert graph.check(model).input_size == 3


def test_nodes_out_of_order(graph):
    model = graph.model()
    model.graph.node.reverse()
    graph.check(model)


def test_dense_weights_suit_compiled_code(new_graph):
    graph = new_graph((1, 3), dtype=np.float64)
    hidden = graph.add("Relu", graph.add("Gemm", "x", graph.weights(4, 3), transB=1))
    graph.add("MatMul", hidden, graph.weights(4, 2))
    for layer in layers_of(graph.check()):
        [matrix] = layer.weights.values()
        assert matrix.dtype == np.float64
        assert matrix.flags.carray


def test_large_weights_that_are_mostly_zero_stay_sparse(new_graph):
    graph = new_graph((1, 600))
    band = np.eye(600) - np.eye(600, k=1) / 2
    graph.add("MatMul", graph.add("MatMul", "x", band), band)
    [layer] = layers_of(graph.check())
    assert isinstance(layer.weights[0], csr_array)
    assert layer.weights[0].dtype == np.float64
    assert not layer.weight_error.any()


@pytest.mark.parametrize(
    ("dtype", "ir_version", "engine"),
    [(np.float32, 8, "onnxruntime"), (np.float32, 3, "onnxruntime"), (np.float64, 999, "onnx.")],
)
def test_a_network_does_not_keep_its_file_s_zeros(new_graph, dtype, ir_version, engine):
    graph = new_graph((1, 1024), dtype=dtype)
    graph.add("MatMul", "x", np.eye(1024, k=1))
    model = graph.model()
    model.ir_version = ir_version
    [stored] = graph.initializers
    model.graph.input.append(helper.make_tensor_value_info("c0", stored.data_type, stored.dims))
    content = pickle.dumps(graph.read(model))
    assert len(content) < 1e5
    runtime = pickle.loads(content).runtime
    assert runtime.runs(np.arange(1.0, 1025))[-1].tolist() == list(range(1024))
    assert runtime.name.startswith(engine)


def test_a_large_tensor_needs_no_dense_identity(new_graph):
    graph = new_graph((1, 3, 100, 100))
    hidden = graph.add("Relu", graph.add("Mul", "x", graph.weights(3, 1, 1)))
    mixed = graph.add("Add", hidden, graph.add("Transpose", hidden, perm=[0, 1, 3, 2]))
    graph.add("Concat", mixed, "x", axis=1)
    tracemalloc.start()
    try:
        graph.check()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_reading_a_small_network_imports_nothing_slow(graph):
    graph.read()
    script = (
        "import sys; from starverify.formats.onnx import read_onnx; read_onnx(sys.argv[1]);"
        "print(*sys.modules.keys() & {'scipy', 'numpy.random', 'onnx'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, graph.path]).split() == []


def test_the_runtime_keeps_the_model_and_its_external_data(graph, tmp_path):
    point = np.array([0.5, -1.0, 2.0])
    expected = graph.check().evaluate(point)
    onnx.save(graph.model(), graph.path, save_as_external_data=True, size_threshold=0)
    network = read_onnx(graph.path)
    for file in tmp_path.iterdir():
        file.unlink()
    assert network.evaluate(point).tolist() == expected.tolist()
    np.testing.assert_allclose(network.runtime.runs(point)[-1], expected, rtol=1e-4)


@pytest.mark.parametrize(("dtype", "expected"), [(np.float32, 0.0), (np.float64, 1.0)])
@pytest.mark.parametrize("ir_version", [8, 999])
def test_the_runtime_rounds_as_the_file_does(new_graph, capfd, dtype, expected, ir_version):
    graph = new_graph((1, 1), dtype=dtype)
    graph.add("Sub", graph.add("Add", "x", 2.0**30), 2.0**30)
    model = graph.model()
    model.ir_version = ir_version  # onnxruntime refuses one that it does not know
    network = graph.read(model)
    assert network.runtime.input_type == dtype
    assert network.runtime.runs(np.ones(1))[-1].tolist() == [expected]
    assert network.evaluate(np.ones(1)).tolist() == [1.0]
    assert capfd.readouterr() == ("", "")


def test_a_runtime_in_use_can_be_pickled(graph):
    network = graph.read()
    expected = network.runtime.runs(np.ones(3))[-1].tolist()
    assert pickle.loads(pickle.dumps(network)).runtime.runs(np.ones(3))[-1].tolist() == expected


def test_nodes_that_nothing_needs_do_not_stop_the_runtime(new_graph):
    graph = new_graph((1,))
    graph.add("Unheard", "x")
    graph.add("Relu", "x")
    assert graph.read().runtime.runs(np.ones(1))[-1].tolist() == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_reading_starts_no_thread(graph, monkeypatch):
    graph.read()
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    script = (
        "import os, sys; from starverify.formats.onnx import read_onnx;"
        "kept = read_onnx(sys.argv[1]); print(len(os.listdir('/proc/self/task')))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, graph.path]) == b"1\n"


@pytest.mark.parametrize("folder", ["acasxu", "paper", "vnncomp"])
def test_shared_networks_agree_with_onnxruntime(shared_data, folder):
    paths = sorted((shared_data / folder).rglob("*.onnx"))
    assert paths
    random = np.random.default_rng(0)
    for path in paths:
        network = read_onnx(path)
        point = random.random(network.input_size, np.float32).astype(np.float64)
        expected = network.runtime.runs(point)[-1]
        np.testing.assert_allclose(network.evaluate(point), expected, rtol=1e-4, atol=1e-3)
        assert network.runtime.name == "onnxruntime"
