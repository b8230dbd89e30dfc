"""The checker reads files as onnxruntime and the verifier do, and its bounds hold."""

import shutil
import subprocess
import sys
from fractions import Fraction
from math import prod
from pathlib import Path

import numpy as np
import onnx
import pytest

import starverify_checker
from starverify.verification.proofs.mirror import graph_of
from starverify_checker.errors import BadInputError
from starverify_checker.question import Question
from starverify_checker.subdomains import Subdomains
from starverify_checker.vnnlib_reader import read_property
from tests.formats.onnx.graphs import Graph
from tests.proofs.instances import property_text
from tests.soundness.float_puzzles import FloatPuzzle, PoolingPuzzle

PACKAGE = Path(starverify_checker.__file__).parent
IMAGE = [1, 4, 5, 6]


def conv(outputs=4, inputs=4, **attributes):
    return lambda g: g.add(
        "Conv", "x", g.weights(outputs, inputs, 2, 3), g.weights(outputs), **attributes
    )


def plain(operator, *inputs, **attributes):
    return lambda g: g.add(operator, "x", *inputs, **attributes)


def normalised(g):
    g.add("BatchNormalization", "x", *g.weights(3, 4), g.weights(4) ** 2, epsilon=0.1)


def reshaped_by_its_shape(g):
    batch = g.add("Unsqueeze", g.add("Gather", g.add("Shape", "x"), 0), [0])
    g.add("Gemm", g.add("Reshape", "x", g.add("Concat", batch, [-1], axis=0)), g.weights(120, 3))


GRAPHS = {
    "abs": plain("Abs"),
    "average": plain("AveragePool", kernel_shape=[2, 3], pads=[1, 0, 0, 2], strides=[2, 1]),
    "average with padding": plain(
        "AveragePool", kernel_shape=[2, 2], pads=[1] * 4, count_include_pad=1
    ),
    "batch normalisation": normalised,
    "broadcast": lambda g: g.add("Sub", g.weights(2, 1, 1, 6), g.add("Mul", g.weights(5, 1), "x")),
    "clip": plain("Clip", -0.5, 0.25),
    "clip above": plain("Clip", "", 0.25),
    "concat": lambda g: g.add(
        "Concat", "x", g.weights(1, 1, 5, 6), g.add("Relu", "x"), "x", axis=1
    ),
    "conv": conv(pads=[0, 1, 2, 0], strides=[2, 1]),
    "conv dilated": conv(dilations=[2, 2], auto_pad="VALID"),
    "conv grouped": conv(6, 2, group=2),
    "conv same lower": conv(auto_pad="SAME_LOWER", strides=[1, 2]),
    "conv same upper": conv(auto_pad="SAME_UPPER"),
    "conv same with a pixel to spare": lambda g: g.add(
        "Conv", "x", g.weights(2, 4, 1, 1), auto_pad="SAME_UPPER", strides=[2, 2]
    ),
    "div": lambda g: g.add("Div", "x", g.weights(6)),
    "dropout": plain("Dropout"),
    "gather": plain("Gather", [[-1, 0], [2, 2]], axis=2),
    "gemm": lambda g: g.add(
        "Gemm",
        g.add("Flatten", "x", axis=2),
        g.weights(3, 4),
        g.weights(3),
        transA=1,
        transB=1,
        alpha=0.3,
        beta=-2.0,
    ),
    "global average": plain("GlobalAveragePool"),
    "hard sigmoid": plain("HardSigmoid"),
    "leaky": plain("LeakyRelu"),
    "matmul": lambda g: g.add("MatMul", "x", g.weights(6, 2)),
    "matmul from the left": lambda g: g.add("MatMul", g.weights(2, 5), "x"),
    "max": lambda g: g.add("Max", g.weights(6), "x", g.add("Neg", "x")),
    "max pool": plain("MaxPool", kernel_shape=[2, 2], pads=[1, 1, 0, 0], strides=[2, 2]),
    "mean": plain("ReduceMean", axes=[1, -1], keepdims=0),
    "min": lambda g: g.add("Min", "x", g.weights(4, 1, 1)),
    "pad": plain("Pad", [0, 0, 1, 0, 0, 1, 0, 2], 0.5),
    "prelu": lambda g: g.add("PRelu", "x", g.weights(4, 1, 1)),
    "shape": reshaped_by_its_shape,
    "squeeze": lambda g: g.add("Transpose", g.add("Squeeze", "x")),
    "sum": lambda g: g.add("Sum", "x", g.add("ReduceMean", "x", axes=[2]), g.weights(6)),
}


def bounded(folder, network, lower, upper, outputs, arithmetic="float"):
    """The region, and its bounds on each output."""
    path = folder / "outputs.vnnlib"
    margins = " ".join(f"(<= Y_{index} 0)" for index in range(outputs))
    path.write_text(property_text(lower, upper, outputs, f"(and {margins})"))
    region = Question.read(network, path).region(0, arithmetic)
    whole = Subdomains.whole(region)
    slopes = np.random.default_rng(0).integers(256, size=whole.lower.shape)
    whole.sweep(slopes, np.full(slopes.shape, 7))
    return region, *(ends[-outputs:, 0] for ends in whole.ranges)


@pytest.mark.parametrize("name", GRAPHS)
def test_an_operator_is_enclosed(name, tmp_path):
    graph = Graph(tmp_path, IMAGE)
    GRAPHS[name](graph)
    network, center = graph.check(), graph.weights(prod(IMAGE)).astype(float)
    region, lower, upper = bounded(
        tmp_path, graph.path, center, center, network.output_size, "real"
    )
    for found in (lower, upper, graph_of(region).evaluate(center)):
        np.testing.assert_allclose(found, network.evaluate(center), rtol=1e-6, atol=1e-6)
    _, lower, upper = bounded(tmp_path, graph.path, center - 0.5, center + 0.5, network.output_size)
    outputs = network.evaluate(center + graph.random.uniform(-0.5, 0.5, (200, len(center))))
    assert ((lower <= outputs) & (outputs <= upper)).all()


@pytest.mark.parametrize("kind", [FloatPuzzle, PoolingPuzzle])
def test_every_run_is_within_the_bounds(kind, tmp_path):
    checked = 0
    for seed in range(60):
        puzzle = kind(seed, tmp_path)
        box = (
            [f"(/ {e.numerator} {e.denominator})" for e in ends]
            for ends in (puzzle.lower, puzzle.upper)
        )
        if not puzzle.is_smooth:
            outputs = puzzle.outputs
            _, lower, upper = bounded(tmp_path, tmp_path / "network.onnx", *box, outputs.shape[1])
            is_unbounded = np.isinf(lower) & np.isinf(upper)
            assert (is_unbounded | ((lower <= outputs) & (outputs <= upper))).all(), seed
            checked += not is_unbounded.any()
    assert checked > 25


def test_the_default_epsilon_is_a_float32_in_a_model_of_float64(tmp_path):
    graph = Graph(tmp_path, [1, 1], dtype=np.float64)
    graph.add("BatchNormalization", "x", [1.0], [0.0], [0.0], [0.0])
    onnx.save(graph.model(), graph.path)
    _, lower, upper = bounded(tmp_path, graph.path, [1], [1], 1)
    assert 1e-5**-0.5 < lower[0] < float(np.float32(1e-5)) ** -0.5 < upper[0]


def test_gamma_allows_for_a_multiplier_on_each_end(tmp_path):
    graph, tensor = Graph(tmp_path, [1, 10]), "x"
    for _ in range(100):
        tensor = graph.add("Relu", tensor)
    onnx.save(graph.model(), graph.path)
    region, *_ = bounded(tmp_path, graph.path, [0] * 10, [1] * 10, 10)
    assert region.gamma >= 2 * (2 * region.network.neurons) * 2.0**-53


def doubled_often(g):
    tensor = "x"
    for _ in range(70):
        tensor = g.add("Add", tensor, tensor)


def with_one_name_twice(g):
    g.add("Add", "x", 1.0)
    g.initializers *= 2


def with_a_cut_initializer(g):
    g.add("Add", "x", g.weights(6))
    g.initializers[0].dims[0] = 7


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (plain("Tanh"), r"node 1 \(Tanh\): proofs cover only"),
        (plain("Mul", "x"), "depend on the input"),
        (plain("MaxPool", kernel_shape=[2, 2], ceil_mode=1), "not covered"),
        (plain("Relu", unheard_of=1), "not covered"),
        (plain("Cast", to=10), "proofs cover only"),
        (plain("Pad", [0] * 8, mode="edge"), "mode"),
        (plain("Div", 0.0), "divides by zero"),
        (plain("Add", np.nan), "not finite"),
        (plain("Clip", min=0.0), "not covered"),
        (plain("MaxPool", kernel_shape=[2, 2], dilations=[2, 2], auto_pad="SAME_UPPER"), "differ"),
        (
            plain("AveragePool", kernel_shape=[1, 1], strides=[1, 3], auto_pad="SAME_UPPER"),
            "differ",
        ),
        (plain("Pad", [2**25] * 8), "not covered"),
        (doubled_often, "too many roundings"),
        (with_one_name_twice, "two initializers"),
        (with_a_cut_initializer, "cannot be read"),
    ],
)
def test_what_is_not_covered_is_refused(build, reason, tmp_path):
    build(graph := Graph(tmp_path, IMAGE))
    onnx.save(graph.model(), graph.path)
    with pytest.raises(BadInputError, match=reason):
        bounded(tmp_path, graph.path, [0] * 120, [1] * 120, 120)


def formula_of(text, tmp_path):
    path = tmp_path / "formula.vnnlib"
    path.write_text(f"(declare-const X_0 Real) (declare-const Y_0 Real) {text}")
    return [
        [
            (
                *(str(factor) for _, factor in each.terms),
                "<" if each.is_strict else "<=",
                each.bound,
            )
            for each in some
        ]
        for some in read_property(path).unsafe
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(assert (>= Y_0 .1))", [[("-1", "<=", Fraction(-1, 10))]]),
        ("(assert (not (<= Y_0 (- 2))))", [[("-1", "<", 2)]]),
        ("(assert (not (< 0 Y_0 1)))", [[("1", "<=", 0)], [("-1", "<=", -1)]]),
        (
            "(assert (=> (> X_0 0) (= Y_0 1)))",
            [[("1", "<=", 0)], [("1", "<=", 1), ("-1", "<=", -1)]],
        ),
        ("(assert (< (- (* 2 X_0 3) (/ Y_0 4) 1) 1e1))", [[("6", "-1/4", "<", 11)]]),
        ("(assert (or false (< Y_0 Y_0) (<= Y_0 Y_0)))", [[]]),
        ('(set-info :source "a ; ( b") (exit) (assert false)', [[]]),
        ('(set-info :a"b) (assert false) (echo c")', [[]]),
        ("(set-info :a|b) (assert false) (echo c|)", [[]]),
        ("(echo a[) (assert false) (echo ])", []),
    ],
)
def test_a_formula(text, expected, tmp_path):
    assert formula_of(text, tmp_path) == expected


@pytest.mark.parametrize(
    "text",
    ["(assert (<= (abs Y_0) 1))", "(assert (<= (* Y_0 X_0) 1))", "(assert (<= Y_1 0))", "(push)",
     "(assert (<= (/ 1 0) Y_0))", "(assert (<= Y_0 1e99999999))", "(assert ())", "(assert", "word",
     "(declare-const (X_1) Real)", "(declare-const X_0 Real)", "(check-sat (assert false))",
     "(assert (<= X_\x1c0 1))", "(vnnlib-version <3.0>)", f"(assert (< Y_0 (* {'1e999 ' * 20})))"],
)  # fmt: skip
def test_a_formula_that_is_not_covered_is_refused(text, tmp_path):
    with pytest.raises(BadInputError):
        formula_of(text, tmp_path)


def test_the_limit_on_cases_is_for_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr("starverify_checker.vnnlib_reader._MOST_COMPARISONS", 1000)
    cases = f"(and {'(or (< Y_0 0) (> Y_0 1))' * 5})"
    assert len(formula_of(f"(assert {cases})", tmp_path)) == 32
    with pytest.raises(BadInputError, match="too many cases"):
        formula_of(f"(assert (and false {cases * 10}))", tmp_path)


def query(tmp_path, declarations, corner="X[1,2]"):
    """For a network from [2, 3] to [2, 3]."""
    graph, path = Graph(tmp_path, [2, 3]), tmp_path / "query.vnnlib"
    graph.add("Relu", "x")
    onnx.save(graph.model(), graph.path)
    network = f"(declare-network f {declarations} (declare-output Y float32 [2,3]))"
    path.write_text(f"{network} (assert (< {corner} Y[1,0])) (assert (<= 1 {corner} 0))")
    return Question.read(graph.path, path)


@pytest.mark.parametrize(
    ("shape", "corner"),
    [(" [2,3]", "X[1,2]"), ("[2, 3]", "X [1 2]"), (" [6]", "X[5]"), (" [1,2,1,3]", "X[0,1,0,2]")],
)
def test_an_element_of_a_tensor(shape, corner, tmp_path):
    question = query(tmp_path, f"(declare-input X float32{shape})", corner)
    assert question.property.unsafe[0][0].terms == ((("X", 5), 1), (("Y", 3), -1))


@pytest.mark.parametrize(
    ("declarations", "corner", "reason"),
    [
        ("(declare-input X float32 [3,2])", "X[2,1]", "do not fit"),
        ("(declare-input X float32 [99999,99999])", "X[1,2]", "do not fit"),
        ("(declare-input X float32 [2,3])", "X[0,5]", "not this"),
        ("(declare-input X int32 [2,3])", "X[1,2]", "X cannot be declared"),
        ("(declare-input Y float32 [2,3])", "Y[1,2]", "Y cannot be declared"),
    ],
)
def test_a_tensor_that_is_not_the_networks_is_refused(declarations, corner, reason, tmp_path):
    with pytest.raises(BadInputError, match=reason):
        query(tmp_path, declarations, corner)


def test_it_can_be_read_in_an_afternoon():
    assert sum(len(path.read_text().splitlines()) for path in PACKAGE.glob("*.py")) <= 1500


def test_a_copy_checks_a_stored_proof_of_version_1_with_only_numpy_and_onnx(edge, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name)
    for name in ("starverify", "onnxruntime", "scipy", "click"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    root = edge.parents[2]
    files = root / "networks/cruise_control.onnx", root / "specs/brakes_when_closing_in.vnnlib"
    command = [
        sys.executable,
        "-m",
        PACKAGE.name,
        *files,
        edge.parent / "proofs/brakes_version_1.proof",
    ]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert output == "VALID  SAFE over the real numbers and in every run of the file\n"
