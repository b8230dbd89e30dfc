"""A network from a path, from an ONNX model in memory, or from arrays."""

import gzip

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from starverify.errors import InputError
from starverify.formats.networks import read_network
from starverify.graph.network import Network
from starverify.graph.operators.piecewise_linear import leaky_relu
from starverify.options import Method
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.small_networks import constraint, unsafe_set


def packed(path, folder):
    (folder / "pair.onnx.gz").write_bytes(gzip.compress(path.read_bytes()))
    return folder / "pair.onnx.gz"


def as_arrays(path, folder):
    stored = {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    return Network.from_arrays([stored["w0"], stored["w1"]], [np.zeros(4), np.zeros(3)])


@pytest.mark.parametrize(
    "source",
    [lambda path, _: str(path), packed, lambda path, _: onnx.load(path), as_arrays],
    ids=["path", "packed", "model", "arrays"],
)
def test_each_source_is_verified_and_replayed(edge, tmp_path, source):
    network = read_network(source(edge / "pair.onnx", tmp_path))  # The first output is |x0|.
    reached, missed = (
        Verification(network, unsafe_set(network, [constraint([-1], -least)]), Method.EXACT).run()
        for least in (0.75, 1.25)
    )
    assert (reached.verdict, missed.verdict) == (Verdict.UNSAFE, Verdict.SAFE)
    assert reached.counterexample.output[0] == abs(reached.counterexample.input[0]) >= 0.75


def test_a_model_in_memory_is_left_as_it_was_and_not_needed_again(edge):
    model = onnx.load(edge / "pair.onnx")
    network = read_network(model, outputs=["a0"])
    assert model == onnx.load(edge / "pair.onnx")
    model.Clear()
    assert network.runtime.runs(np.ones(2))[-1].tolist() == network.evaluate(np.ones(2)).tolist()


def test_a_model_in_memory_reads_no_file(edge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(edge / "pair.onnx")
    onnx.save(model, "pair.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match=r"^the ONNX model: the external data .* not been loaded"):
        read_network(model)


def test_what_is_no_network_is_refused():
    with pytest.raises(InputError, match="not a dict"):
        read_network({})
    with pytest.raises(InputError, match="need an ONNX graph"):
        read_network(Network.from_arrays([[[1]]], [[0]]), outputs=["hidden"])


@pytest.mark.parametrize(
    ("activations", "expected"),
    [((), 1.0), (("Tanh",), 1 + 2 * np.tanh(-2)), ((leaky_relu(0.5), "satlin"), 0.0)],
)
def test_arrays_are_copied_and_activated(activations, expected):
    weights = [np.array([[1.0, -1.0]]), np.float32([[2]])]
    network = Network.from_arrays(weights, [[0], [1]], *activations)
    weights[0][:] = 7
    assert network.evaluate(np.array([1.0, 3.0])) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([], []), "there are 0 and 0"),
        (([[[1]]], [[0], [0]]), "there are 1 and 2"),
        (([[[1, 2]]], [[0, 0]]), r"weights\[0\] has the shape \(1, 2\)"),
        (([[[1]], [[1, 2]]], [[0], [0]]), r"weights\[1\] has the shape"),
        (([[1]], [[0]]), "must be a matrix"),
        (([[[1], [1, 2]]], [[0, 0]]), "not an array of real numbers"),
        (([[[1j]]], [[0]]), "not an array of real numbers"),
        (([[[1]]], [[np.inf]]), r"biases\[0\] holds a value that is NaN or infinite"),
        (([[[1]]], [[0]], "gelu"), "must be one of identity, relu"),
        (([[[1]]], [[0]], np.tanh), "must be one of"),
    ],
)
def test_bad_arrays(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Network.from_arrays(*arguments)
