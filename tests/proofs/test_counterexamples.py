"""A proof of UNSAFE is valid only if its input fails, over the real numbers or in a true run."""

import onnx
import pytest

from starverify_checker.counterexample import check_counterexample
from starverify_checker.errors import InvalidProofError
from starverify_checker.question import Question
from tests.formats.onnx.graphs import Graph
from tests.proofs.instances import property_text


def judged(graph, unsafe, digits, arithmetic="float"):
    """For a graph of one input in [0, 2], and one output."""
    onnx.save(graph.model(), graph.path)
    path = graph.path.with_suffix(".vnnlib")
    path.write_text(property_text([0], [2], 1, unsafe))
    try:
        return check_counterexample(Question.read(graph.path, path), arithmetic, digits)
    except InvalidProofError as error:
        return str(error)


def test_a_mistake_of_the_reference_implementation_is_no_run(tmp_path, monkeypatch):
    graph = Graph(tmp_path, [1, 1])
    graph.add("Neg", "x")
    monkeypatch.setattr("onnx.reference.ReferenceEvaluator.run", lambda _, __, feeds: [feeds["x"]])
    assert "not shown" in judged(graph, "(>= Y_0 0.5)", ["1"])


def test_statistics_are_not_taken_from_the_batch(tmp_path):
    """The reference implementation does that in opsets 9 to 13, and gives 0.95 here."""
    graph = Graph(tmp_path, [1, 1], opset=13)
    graph.add("BatchNormalization", "x", [1.0], [0.0], [0.0], [1.0])
    assert judged(graph, "(<= Y_0 0.97)", ["1"]).startswith("its input")


def test_a_run_is_compared_with_the_input_that_it_was_given(tmp_path):
    graph = Graph(tmp_path, [1, 1])
    graph.add("Identity", "x")
    assert judged(graph, "(> Y_0 X_0)", ["0.1"]) == "its input is not shown to violate the property"
    assert judged(graph, "(and (<= X_0 0.1) (> Y_0 0.1))", ["0.1"]) == "in a run of the file"
    assert "not shown" in judged(graph, "(and (<= X_0 0.1) (> Y_0 0.1))", ["0.1"], "real")


@pytest.mark.parametrize(
    ("digits", "outcome"),
    [
        (["2"], "over the real numbers"),
        (["2.00000000000000000000001"], "not shown"),
        (["1", "1"], "does not fit"),
        *(([each], "not a list of decimals") for each in (1.5, "nan", "3/2", "1e999")),
    ],
)
def test_the_input_is_taken_exactly(digits, outcome, tmp_path):
    graph = Graph(tmp_path, [1, 1])
    graph.add("Relu", "x")
    assert outcome in judged(graph, "(>= Y_0 1)", digits)
