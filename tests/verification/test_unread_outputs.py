"""Branches that lead only to outputs which the property does not read."""

import numpy as np
import pytest

from starverify import verify
from starverify.verification.presolve.unread_outputs import without_unread_outputs
from tests.formats.onnx.graphs import Graph
from tests.small_networks import constraint, unsafe_set


def heads(folder, last):
    """Y_0 and Y_1 are ReLUs, Y_2 and Y_3 tanhs, and Y_4 and Y_5 of a long sum and `last`."""
    graph = Graph(folder, (2,))
    wide = graph.add("Sin", graph.add("MatMul", "x", graph.weights(2, 200)))
    long = graph.add("MatMul", graph.add(last, wide), graph.weights(200, 2))
    plain = graph.add("Concat", graph.add("Relu", "x"), graph.add("Tanh", "x"), axis=0)
    graph.add("Concat", plain, long, axis=0)
    return graph.read()


@pytest.mark.parametrize(
    ("read", "kept"),
    [([1], {"ReLU"}), ([0, 3], {"ReLU", "tanh"}), ([2, 5], {"tanh", "sin", "cos"})],
)
def test_the_outputs_that_are_read_keep_their_values_and_their_branches(tmp_path, read, kept):
    network = heads(tmp_path, "Cos")
    [case] = unsafe_set(
        network, [constraint(np.eye(6, dtype=int)[k].tolist(), 0) for k in read]
    ).cases
    pruned, point = without_unread_outputs(network, case), np.array([0.3, 0.8])
    assert {node.operator.name for node in pruned.graph.nodes} - {"input", "linear"} == kept
    assert (pruned.evaluate(point)[read] == network.evaluate(point)[read]).all()


@pytest.mark.parametrize(("last", "expected"), [("Cos", "SAFE"), ("Log", "UNKNOWN")])
def test_another_output_adds_no_rounding_but_keeps_its_domain(tmp_path, last, expected):
    network = heads(tmp_path, last)
    unsafe = unsafe_set(network, [constraint([0, 0, -1, 0, 0, 0], -np.tanh(1) - 2e-6)])
    assert verify(network, unsafe, jobs=1, timeout=2 if last == "Cos" else 0.2).verdict == expected


@pytest.mark.parametrize(
    ("operator", "weights"), [("Mul", [1, 0]), ("MatMul", [[1, 1], [0, 0]])], ids=str
)
def test_a_branch_with_a_weight_of_zero_may_still_overflow(tmp_path, operator, weights):
    graph = Graph(tmp_path, (1,))
    huge = graph.add("Relu", graph.add("Mul", "x", np.float32([3e38])))
    both = graph.add("Concat", graph.add("Relu", "x"), graph.add("Add", huge, huge), axis=0)
    graph.add(operator, both, np.float32(weights))
    network = graph.read()
    unsafe = unsafe_set(network, [constraint([0, -1], -5)])
    assert verify(network, unsafe, jobs=1, timeout=0.3).verdict == "UNKNOWN"
