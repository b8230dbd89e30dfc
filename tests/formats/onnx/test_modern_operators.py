"""Curves, steps, products, normalisations, recurrence and control flow, against onnxruntime."""

from functools import partial

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from starverify.errors import InputError
from starverify.graph.graph import bound_node
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.merge import fitted_to, simplify
from starverify.graph.passes.rounding import add_rounding, run_errors
from tests.formats.onnx.modern import EXPANDED, GRAPHS, body, built, loop, recurrent


def simplify_over(graph, box):
    return simplify(fitted_to(graph, box))


def activations_in(graph):
    return [node.operator for node in graph.nodes if isinstance(node.operator, Activation)]


@pytest.mark.parametrize("name", GRAPHS)
def test_the_expansion_is_the_same_function_and_its_noise_holds_each_run(name, tmp_path):
    network = built(name, tmp_path).read()
    points = np.random.default_rng(0).normal(size=(8, 12)) * np.c_[[1e-6, 0.01, 1, 1, 1, 1, 3, 8]]
    points = points.astype(np.float32).astype(np.float64)
    box = Interval(points.min(axis=0), points.max(axis=0))
    for graph in (simplify(network.graph), simplify_over(network.graph, box)):
        found, expected = graph.evaluate(points[2:6]), network.evaluate(points[2:6])
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
    noisy = simplify_over(add_rounding(network.graph), box)
    widths = []
    for point in points:
        lower, upper = noisy.output(Interval(point, point), bound_node)
        assert all(((lower <= run) & (run <= upper)).all() for run in network.runtime.runs(point))
        widths.append(np.median((upper - lower) / (1 + abs(upper))))
    assert np.median(widths) < 1e-2


@pytest.mark.parametrize("name", EXPANDED)
def test_an_expanded_activation_is_one_curve(name, tmp_path):
    graph = built(name, tmp_path, inputs=2).read().graph
    assert len(activations_in(simplify(graph))) == 1
    assert all(node.size <= 12 for node in simplify(graph).nodes)


@pytest.mark.parametrize(("change", "slope", "layers"), [(0, 0.1, 2), (1e-6, 0.1, 3), (0, 0.2, 4)])
def test_two_copies_of_a_network_share_the_layers_that_are_the_same(
    new_graph, change, slope, layers
):
    graph = new_graph((1, 2))
    first, second = graph.weights(2, 2, 2)

    def copy(change, slope):
        hidden = graph.add("LeakyRelu", graph.add("MatMul", "x", first), alpha=slope)
        return graph.add("Tanh", graph.add("MatMul", hidden, second + change))

    graph.add("Concat", copy(0, 0.1), copy(change, slope), axis=1)
    assert len(activations_in(graph.check().graph)) == layers


def test_a_factor_that_the_box_fixes_leaves_no_product(new_graph):
    graph = new_graph((3,))
    values, mask = graph.add("Slice", "x", [0], [2]), graph.add("Slice", "x", [2], [3])
    graph.add("Div", values, mask)
    box = Interval(np.array([-1.0, -1, 3]), np.array([1.0, 1, 3]))
    fitted = simplify_over(graph.read().graph, box)
    assert activations_in(fitted) == []
    lower, upper = fitted.output(box, bound_node)
    assert (lower < -1 / 3).all()
    assert upper == pytest.approx(1 / 3, rel=1e-12)


def test_a_fixed_factor_errs_by_a_share_of_each_product(new_graph):
    graph = new_graph((3,))
    values, count = graph.add("Slice", "x", [0], [2]), graph.add("Slice", "x", [2], [3])
    graph.add("Div", values, count)
    point = np.array([1e-3, 1e3, 3])
    box = Interval(point, point)
    lower, upper = simplify_over(add_rounding(graph.read().graph), box).output(box, bound_node)
    assert (point[:2] / 3 - lower > 2.0**-24 * point[:2] / 3).all()
    assert upper == pytest.approx(point[:2] / 3, rel=1e-5)


def test_products_of_very_different_sizes_are_bounded_tightly(new_graph):
    graph = new_graph((2,))
    graph.add("Mul", graph.add("Gather", "x", [0]), graph.add("Gather", "x", [1]))
    box = Interval(np.array([1000.0, -1e-3]), np.array([3000.0, 1e-3]))
    lower, upper = simplify_over(graph.read().graph, box).output(box, bound_node)
    assert -3.1 < lower < -3 < 3 < upper < 3.1


def _if_on_the_input(graph):
    both = body([], ["a"], ("Neg", "x", "a"))
    condition = graph.add("Greater", graph.add("ReduceSum", "x"), 0.0)
    graph.add("If", condition, then_branch=both, else_branch=both)


def _endless_loop(graph):
    inner = body(["turn", "is_on", "h"], ["is_on", "h"])
    graph.add("Loop", "", True, "x", body=inner)


def _attention(graph, **attributes):
    graph.opset = 25
    graph.add("Attention", "x", "x", "x", q_num_heads=1, kv_num_heads=1, **attributes)


@pytest.mark.parametrize(
    ("attributes", "seen"),
    [
        ({"is_causal": 1}, [[0], [0, 1], [0, 1, 2]]),
        ({"is_causal": 1, "left_window_size": 1}, [[0], [0, 1], [1, 2]]),
        ({"left_window_size": 0, "right_window_size": 1}, [[0, 1], [1, 2], [2]]),
        ({"softcap": 0.7, "scale": 0.25, "softmax_precision": TensorProto.DOUBLE}, [[0, 1, 2]] * 3),
    ],
)
def test_attention_weighs_the_keys_that_each_query_may_see(new_graph, attributes, seen):
    _attention(graph := new_graph((1, 3, 1)), **attributes)
    x, cap = np.array([0.5, -1, 2]), np.float32(attributes.get("softcap", 0))
    scores = np.outer(x, x) * attributes.get("scale", 1)
    weights = np.exp(cap * np.tanh(scores / cap) if cap else scores)
    expected = [np.average(x[k], weights=row[k]) for row, k in zip(weights, seen, strict=True)]
    assert graph.read().evaluate(x) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("output", [0, 1, 2])
def test_a_batch_first_layer_is_the_usual_one_with_its_axes_swapped(new_graph, output):
    layer = partial(recurrent, operator="LSTM", output=output, direction="bidirectional", clip=0.4)
    first, usual = new_graph((2, 2, 3)), new_graph((2, 2, 3))
    layer(first, "x", layout=1)
    result = layer(usual, usual.add("Transpose", "x", perm=[1, 0, 2]))
    usual.add("Transpose", result, perm=[1, 0, 2] if output else [2, 0, 1, 3])
    for state in usual.initializers[3:5]:
        swapped = numpy_helper.to_array(state).swapaxes(0, 1)
        state.CopyFrom(numpy_helper.from_array(swapped, state.name))
    point = np.linspace(-1, 1, 12)
    assert first.read().evaluate(point) == pytest.approx(usual.check().evaluate(point), rel=1e-12)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (_if_on_the_input, r"\(If\): its condition depends on the network's input; choose with"),
        (_endless_loop, "pass the limit"),
        (lambda g: loop(g, "x", turns=0), "it takes no turn"),
        (lambda g: g.add("Sinh", "x"), r"node 1 \(Sinh\): this operator is not supported; `star"),
        (lambda g: g.add("Add", "x", g.add("RandomNormal", shape=[3])), "not supported"),
        (lambda g: g.add("Div", g.add("ArgMax", "x"), 2), "cast them to a float first"),
        (lambda g: g.add("Cast", "x", to=TensorProto.INT64), "keep it a float"),
        (lambda g: g.add("Add", "x", -np.inf), "may only lead into a Softmax"),
        (lambda g: g.add("Neg", g.add("Add", "x", -np.inf)), "may only lead into a Softmax"),
        (lambda g: g.add("Softmax", g.add("Add", "x", -np.inf)), "hides all of a row"),
        (lambda g: g.add("Pow", "x", [1.0, 2.0, 99.0]), "exponent may be at most 64"),
        (lambda g: g.add("QuantizeLinear", "x", g.add("ReduceMax", "x")), "statically"),
        (lambda g: g.add("Add", "x", g.add("Range", 0.0, 0.3, 0.1)), "use whole numbers"),
        (partial(_attention, softcap=-1.0), "'softcap' not negative"),
        (partial(_attention, softmax_precision=TensorProto.FLOAT16), "or a wider one"),
        (lambda g: g.add("Einsum", "x", equation="ab->a"), "does not fit"),
        (lambda g: recurrent(g, "x", "RNN", activations=["Elu"]), "activation_alpha"),
    ],
)
def test_a_refusal_says_why(new_graph, build, message):
    build(graph := new_graph((2, 2, 3)))
    with pytest.raises(InputError, match=message):
        graph.read()


@pytest.mark.parametrize(("order", "may_start_the_sum"), [([0, 1], False), ([1, 0], True)])
def test_a_function_of_a_sum_cannot_start_that_sum(new_graph, order, may_start_the_sum):
    graph = new_graph((200,))
    sums = graph.add("MatMul", "x", np.linspace(1, 2, 400, dtype=np.float32).reshape(200, 2))
    scaled = graph.add("Mul", graph.add("Gather", sums, order), 0.3)
    graph.add("Sub", sums, graph.add("Relu", scaled))
    roundings = run_errors(graph.read().graph)[-1].relative / 2.0**-24
    assert (roundings > 200) == may_start_the_sum
