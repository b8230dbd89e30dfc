import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


@pytest.fixture
def ending_in(tmp_path):
    """Write a network that ends in this operator, and a property with a threshold on it."""

    def write(operator, threshold=0.9):
        ports = [[helper.make_tensor_value_info(name, 1, [1, 3])] for name in "xy"]
        nodes = [
            helper.make_node("MatMul", ["x", "w"], ["z"]),
            helper.make_node(operator, ["z"], ["y"]),
        ]
        weights = [numpy_helper.from_array(np.eye(3, dtype=np.float32), "w")]
        graph = helper.make_graph(nodes, "smooth", *ports, weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        onnx.save(model, tmp_path / "net.onnx")
        unsafe = tmp_path / f"above_{threshold}.vnnlib"
        unsafe.write_text(
            "".join(f"(declare-const {side}_{i} Real)" for side in "XY" for i in range(3))
            + "".join(f"(assert (>= X_{i} -1))(assert (<= X_{i} 1))" for i in range(3))
            + f"(assert (>= Y_0 {threshold}))"
        )
        return tmp_path / "net.onnx", unsafe

    return write


@pytest.mark.parametrize("command", ["reach", "counterset"])
@pytest.mark.parametrize("operator", ["Sigmoid", "Tanh", "Softmax"])
def test_an_exact_set_is_refused_with_the_methods_that_apply(cli, ending_in, command, operator):
    run = cli(command, *ending_in(operator))
    assert (run.exit_code, run.stdout) == (2, "")
    assert f"has {operator.lower()}" in run.stderr
    assert "`run -m auto`" in run.stderr
    assert "`reach -m approx`" in run.stderr


def test_auto_builds_the_tightest_set_that_the_network_allows(cli, ending_in, tmp_path):
    for operator, method, highest in (("Relu", "exact", 1), ("Tanh", "approx", np.tanh(1))):
        found = json.loads(
            cli("reach -m auto --json --save", tmp_path / "set.zip", *ending_in(operator)).stdout
        )
        assert found["method"] == method
        assert highest <= found["upper"][0] < highest + 1e-6


def test_several_properties_pass_through_a_last_curve_as_one_does(cli, ending_in):
    (network, holds), (_, fails) = ending_in("Sigmoid", 0.9), ending_in("Sigmoid", 0.6)
    lines = cli("run -m exact --json", network, holds, fails).stdout.splitlines()
    assert [json.loads(line)["verdict"] for line in lines] == ["SAFE", "UNSAFE"]
