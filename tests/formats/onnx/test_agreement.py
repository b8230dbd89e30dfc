"""The check on loading catches a wrong reading, and lets honest rounding pass."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import starverify
from starverify.errors import InputError
from starverify.formats.onnx import runtime
from starverify.formats.onnx.operators import OPERATORS
from starverify.graph.agreement import check_agreement


@pytest.fixture
def graph(new_graph):
    graph = new_graph((1, 3))
    hidden = graph.add("LeakyRelu", graph.add("MatMul", "x", graph.weights(3, 4)), name="leak")
    graph.add("MatMul", hidden, graph.weights(4, 2))
    return graph


def test_an_operator_that_is_lowered_wrongly(graph, monkeypatch):
    monkeypatch.setitem(OPERATORS, "LeakyRelu", OPERATORS["Relu"])
    with pytest.raises(InputError, match=r"'leak' \(LeakyRelu\): it differs .* and onnxruntime"):
        graph.read()


@pytest.mark.parametrize("ask", [starverify.verify, starverify.reach, starverify.counterset])
def test_a_disagreement_within_the_region_is_refused(faults, ask):
    with pytest.raises(InputError, match=r"pool\.onnx: .*\(MaxPool\): it differs"):
        ask(faults / "pool.onnx", faults / "pool.vnnlib")


def test_an_optimiser_that_changes_the_outputs_is_noticed(faults, monkeypatch):
    """Some releases of onnxruntime fold a Pad into a MaxPool, whose own padding is not zero."""
    folded = onnx.load(faults / "padpool.onnx")
    pool = folded.graph.node[1]
    pool.input[0] = "x"
    pool.attribute.append(onnx.helper.make_attribute("pads", [1] * 4))
    session = runtime.start_onnxruntime(folded.SerializeToString())
    monkeypatch.setattr(runtime, "start_onnxruntime", lambda model, optimises: session)
    with pytest.raises(InputError, match=r"padpool\.onnx: .*default graph optimisations"):
        starverify.verify(faults / "padpool.onnx", faults / "padpool.vnnlib")


def test_cancellation_is_no_disagreement(graph):
    graph.add("Sub", graph.add("Add", "t2", 2.0**30), 2.0**30)
    network = graph.read()
    assert network.evaluate(np.ones(3)).all()
    assert not network.runtime.runs(np.ones(3))[-1].any()


def test_a_run_that_gives_nan_for_no_reason_is_a_disagreement(graph):
    def runs(point):
        return [np.full(2, np.nan)]

    broken = SimpleNamespace(
        name="it", input_type=np.float32, runs=runs, trace=lambda point: {}, is_requantised=False
    )
    with pytest.raises(InputError, match="its output: it differs"):
        check_agreement(replace(graph.read(), runtime=broken), np.ones((1, 3)))


def test_a_run_that_overflows_to_nan_is_no_disagreement(graph):
    huge = graph.add("Mul", graph.add("Mul", "t2", 1e30), 1e30)
    graph.add("Sub", huge, huge)
    assert np.isnan(graph.read().runtime.runs(np.ones(3))[-1]).all()
