"""A plain sum rounds less where its inputs are zero, or their signs are known."""

import numpy as np
import pytest

from starverify.graph.operators.linear import Linear
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.lower import to_layers
from starverify.graph.passes.merge import simplify
from starverify.graph.passes.rounding import add_rounding
from starverify.verification.refining.boxes import BoxBounder
from tests.formats.onnx.graphs import Graph
from tests.soundness.float_puzzles import WAYS

SIZE = 64


def product_graph(folder, weights, before=lambda graph, tensor: tensor):
    graph = Graph(folder, [1, 8, 8])
    flat = graph.add("Flatten", before(graph, graph.add("Relu", "x")))
    graph.add("Add", graph.add("MatMul", flat, weights), np.zeros(weights.shape[1], np.float32))
    return add_rounding(graph.read().graph)


def merged_product(*arguments):
    operator = simplify(product_graph(*arguments)).nodes[-1].operator
    assert isinstance(operator, Linear)
    return operator


@pytest.mark.parametrize("live", [1, 2, 9, SIZE])
@pytest.mark.parametrize("signs", [(1,), (1, -1)])
def test_no_order_of_a_sum_errs_by_more(live, signs, tmp_path):
    """A large term comes with many of just under half its ulp, which all round the same way."""
    random = np.random.default_rng(live)
    weights = np.float32(
        random.choice(signs, (SIZE, 40)) * 2.0**-24 * random.uniform(0.9, 1, (SIZE, 40))
    )
    weights[0], weights[1, 20:] = 1, -1
    point = (np.arange(SIZE) < live).astype(float)
    operator = merged_product(tmp_path, weights)
    allowed = operator.deviation_on(Interval(point, point))
    terms = point * weights.T.astype(float)
    errors = np.max([abs(way.total(terms, random) - terms.sum(axis=1)) for way in WAYS], axis=0)
    assert (errors <= allowed).all()
    if live == SIZE and signs == (1,):
        assert (errors / allowed)[[0, -1]].min() > 0.8
    assert (allowed < (live + 5) / SIZE * operator.deviation(point)).all()

    bounder = BoxBounder(to_layers(product_graph(tmp_path, weights)), np.zeros(SIZE))
    inputs = 2 * point[None] - 1
    in_kernel = terms.sum(axis=1) - bounder.bound(Interval(inputs, inputs)).least[0]
    assert (errors <= in_kernel).all()
    assert (in_kernel < (live + 5) / SIZE * operator.deviation(point)).all()


def test_a_reordering_keeps_the_saving_and_a_shift_or_a_repeat_does_not(tmp_path):
    def summation(before):
        return merged_product(tmp_path, np.ones((SIZE, 2), np.float32), before).summation

    assert summation(lambda graph, tensor: graph.add("Transpose", tensor, perm=[0, 2, 1]))
    assert not summation(lambda graph, tensor: graph.add("Add", tensor, np.float32(1)))
    assert not summation(lambda graph, x: graph.add("Gather", x, np.zeros(8, np.int64), axis=1))
