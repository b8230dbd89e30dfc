"""Small graphs with each operator that is not piecewise linear, or that unrolls.

Each function adds nodes that read a tensor of the shape `SHAPE`.
"""

from functools import partial
from math import pi, sqrt

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.formats.onnx.graphs import Graph

SHAPE = (2, 2, 3)


def unary(operator, *constants, shift=0.0, **attributes):
    return lambda g, x: g.add(operator, g.add("Add", x, shift), *constants, **attributes)


def other(g, x):
    return g.add("MatMul", x, g.weights(3, 3) / 2)


def gelu_by_erf(g, x):
    gate = g.add("Add", g.add("Erf", g.add("Div", x, sqrt(2))), 1.0)
    return g.add("Mul", g.add("Mul", x, gate), 0.5)


def gelu_by_tanh(g, x, cubic=0.044715, by_power=False):
    cube = g.add("Pow", x, 3.0) if by_power else g.add("Mul", x, g.add("Mul", x, x))
    inner = g.add("Mul", g.add("Add", x, g.add("Mul", cube, cubic)), sqrt(2 / pi))
    return g.add("Mul", g.add("Mul", x, 0.5), g.add("Add", 1.0, g.add("Tanh", inner)))


def swish(g, x):
    g.opset = 24
    return g.add("Swish", x, alpha=1.5)


def where(g, x, comparison, limit, chosen, otherwise):
    """A branch is a multiple of x, or a constant in a list."""

    def branch(c):
        return c if isinstance(c, list) else x if c == 1 else g.add("Mul", x, c)

    return g.add("Where", g.add(comparison, x, limit), branch(chosen), branch(otherwise))


def recurrent(g, x, operator, *, output=0, with_state=True, **attributes):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    shapes = (ways, gates * 2, 3), (ways, gates * 2, 2), (ways, gates * 4)
    inputs = [g.weights(*shape) / 2 for shape in shapes]
    if with_state:
        inputs += ["", g.weights(ways, 2, 2)]
        inputs += [g.weights(ways, 2, 2), g.weights(ways, 6)] * (operator == "LSTM")
    outputs = g.add_many(output + 1, operator, x, *inputs, hidden_size=2, **attributes)
    return g.add("Identity", outputs[output])


def attention(g, x, mask=lambda g, scores: scores):
    scores = g.add("MatMul", other(g, x), g.add("Transpose", other(g, x), perm=[0, 2, 1]))
    return g.add("MatMul", g.add("Softmax", mask(g, g.add("Div", scores, sqrt(3)))), x)


def layer_norm_by_steps(g, x):
    centred = g.add("Sub", x, g.add("ReduceMean", x, [-1]))
    variance = g.add("ReduceMean", g.add("Pow", centred, 2.0), [-1])
    return g.add("Div", centred, g.add("Sqrt", g.add("Add", variance, 1e-3)))


def quantised(g, x):
    scale, zero = [0.02, 0.05], np.int8([3, -100])
    levels = g.add("QuantizeLinear", x, scale, zero)
    weights = g.add("DequantizeLinear", np.int8([7, -120, 33]), 0.01)
    return g.add("Mul", g.add("DequantizeLinear", levels, scale, zero), weights)


def resized(g, x, placing, **target):
    image = g.add("Unsqueeze", x, [0])
    inputs = ["", "", target["sizes"]] if "sizes" in target else ["", np.float32(target["scales"])]
    return g.add("Resize", image, *inputs, mode="linear", coordinate_transformation_mode=placing)


def body(inputs, outputs, *nodes, **constants):
    """A node is an operator, its inputs and its output. Names that start with "is" are truths."""

    def declared(name):
        kind = {"is": TensorProto.BOOL, "turn": TensorProto.INT64}.get(name.partition("_")[0])
        return helper.make_tensor_value_info(name, kind or TensorProto.FLOAT, [] if kind else None)

    return helper.make_graph(
        [helper.make_node(operator, sources, [result]) for operator, *sources, result in nodes],
        "body",
        list(map(declared, inputs)),
        list(map(declared, outputs)),
        [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )


def branch(g, x, size):
    # Only the branch reads this tensor.
    chosen = body([], ["a"], ("Tanh", other(g, x), "a"))
    condition = g.add("Equal", g.add("Size", x), size)
    return g.add("If", condition, then_branch=chosen, else_branch=body([], ["b"], ("Neg", x, "b")))


def loop(g, x, turns):
    """The body ends it after three turns."""
    nodes = ("Less", "turn", "last", "is_next"), ("Add", "h", x, "sum"), ("Tanh", "sum", "next")
    nodes += (("Neg", "h", "item"),)
    inner = body(["turn", "is_on", "h"], ["is_next", "next", "item"], *nodes, last=np.int64(2))
    return g.add("Add", *g.add_many(2, "Loop", turns, True, other(g, x), body=inner))


def scan(g, x):
    nodes = ("Add", "h", "item", "sum"), ("Relu", "sum", "next"), ("Neg", "sum", "out")
    inner = body(["h", "item"], ["next", "out"], *nodes)
    last, items = g.add_many(
        2, "Scan", g.weights(2, 2), x, body=inner, num_scan_inputs=1, scan_input_axes=[2],
        scan_input_directions=[1], scan_output_axes=[0], scan_output_directions=[1],
    )  # fmt: skip
    return g.add("Add", last, items)


def as_float(g, tensor):
    return g.add("Cast", tensor, to=TensorProto.FLOAT)


def logic(g, x):
    low, high = g.add("LessOrEqual", x, 0.3), g.add("GreaterOrEqual", other(g, x), x)
    either = g.add("Or", g.add("And", low, high), g.add("Equal", g.add("Floor", x), 1.0))
    return as_float(g, g.add("Xor", either, g.add("Not", g.add("Less", x, -0.5))))


_PLAIN = "Erf Mish HardSwish Softsign Exp Sin Cos Atan Sign Round Floor Ceil Gelu Celu Selu Elu"
_PLACINGS = "half_pixel half_pixel_symmetric pytorch_half_pixel asymmetric align_corners"
_SCALE, _SHIFT = [0.5, -2.0, 1.5], [0.1, 0.2, -0.3]

# Each of these must become one activation.
# fmt: off
EXPANDED = {
    "silu": lambda g, x: g.add("Mul", x, g.add("Sigmoid", x)),
    "quick gelu": lambda g, x: g.add("Mul", g.add("Sigmoid", g.add("Mul", x, 1.702)), x),
    "gelu by erf": gelu_by_erf,
    "gelu by tanh": gelu_by_tanh,
    "gelu by tanh and pow": partial(gelu_by_tanh, by_power=True),
    "mish": lambda g, x: g.add("Mul", x, g.add("Tanh", g.add("Softplus", x))),
    "hardswish": lambda g, x: g.add("Mul", x, g.add("HardSigmoid", x, alpha=1 / 6)),
    "hardswish by clip": lambda g, x: g.add(
        "Mul", x, g.add("Div", g.add("Clip", g.add("Add", x, 3.0), 0.0, 6.0), 6.0)),
    "softsign": lambda g, x: g.add("Div", x, g.add("Add", g.add("Abs", x), 1.0)),
    "square": lambda g, x: g.add("Mul", x, x),
    "leaky where": partial(where, comparison="Greater", limit=0.0, chosen=1, otherwise=0.1),
    "abs where": partial(where, comparison="LessOrEqual", limit=0.0, chosen=-1.0, otherwise=1),
    "min where": partial(where, comparison="Less", limit=0.5, chosen=1, otherwise=[0.5]),
    "max where": partial(where, comparison="GreaterOrEqual", limit=0.5, chosen=1, otherwise=[0.5]),
}
GRAPHS = EXPANDED | {
    **{name: unary(name) for name in _PLAIN.split()},
    **{name: unary(name, shift=30.0) for name in ("Log", "Sqrt", "Reciprocal")},
    **{f"power {p}": unary("Pow", p, shift=30.0 * (p != 3)) for p in (3.0, -2.0, 1.5)},
    **{f"{name} {a}": unary(name, alpha=a) for name in ("Celu", "Elu") for a in (0.4, 2.5)},
    "tan": lambda g, x: g.add("Tan", g.add("Tanh", x)),
    "swish": swish,
    "gelu tanh": unary("Gelu", approximate="tanh"),
    "nearly gelu": partial(gelu_by_tanh, cubic=0.0447),
    "nearly silu": lambda g, x: g.add("Mul", x, g.add("Sigmoid", g.add("Add", x, 0.5))),
    "several powers": lambda g, x: g.add("Pow", x, [3.0, 0.0, 2.0]),
    "computed power": lambda g, x: g.add("Pow", g.add("Exp", x), g.add("Div", _SCALE, 3.0)),
    "constant base": lambda g, x: g.add("Pow", [2.0, 0.3, 10.0], x),
    "of constants": lambda g, x: g.add("Mul", x, g.add("Exp", g.add("Sinh", g.weights(3)))),
    "product": lambda g, x: g.add("Mul", other(g, x), g.add("ReduceSum", x, [1])),
    "quotient": lambda g, x: g.add("Div", other(g, x), g.add("Add", g.add("Exp", x), 0.5)),
    "norm": lambda g, x: g.add("ReduceL2", x, [2]),
    "attention": attention,
    "added mask": partial(attention, mask=lambda g, s: g.add("Add", s, [[0.3, -np.inf], [0, 1]])),
    "chosen mask": partial(attention, mask=lambda g, s: g.add("Add", 0.5, g.add(
        "Where", [[False, True], [False, False]], -np.inf, s))),
    "attention operator": lambda g, x: g.add("Attention", x, g.add("Slice", x, [1], [2], [2]),
        g.add("Slice", other(g, x), [0], [1], [2]), q_num_heads=3, kv_num_heads=1, is_causal=1),
    "padded pool": lambda g, x: g.add("MaxPool", g.add("Pad", x, [0, 0, 1, 0, 0, 1], -np.inf),
        kernel_shape=[2]),
    "quadratic form": lambda g, x: g.add("Einsum", x, g.weights(3, 3), x, equation="...i,ij,...j"),
    "einsum": lambda g, x: g.add("Einsum", x, other(g, x), equation="aai, bcj -> jb"),
    "cumsum": unary("CumSum", -1, exclusive=1, reverse=1),
    "layer norm": unary("LayerNormalization", _SCALE, _SHIFT, shift=1.0),
    "layer norm by steps": layer_norm_by_steps,
    "rms norm": unary("RMSNormalization", _SCALE, axis=1),
    "instance norm": unary("InstanceNormalization", _SCALE[:2], _SHIFT[:2]),
    "group norm": unary("GroupNormalization", _SCALE[:2], _SHIFT[:2], num_groups=1),
    **{f"l{p} norm": unary("LpNormalization", p=p, axis=1, shift=3.0) for p in (1, 2)},
    "jumping where": partial(where, comparison="Greater", limit=0.2, chosen=1, otherwise=0.1),
    "where": lambda g, x: g.add("Where", g.add("Less", x, other(g, x)), g.add("Sin", x), _SHIFT),
    "logic": logic,
    "argmax": lambda g, x: as_float(g, g.add("ArgMax", x, axis=2)),
    "argmin": lambda g, x: g.add("ArgMin", x, axis=-1, select_last_index=1),
    "quantised": quantised,
    **{name: partial(resized, placing=name, sizes=[1, 2, 1, 7]) for name in _PLACINGS.split()},
    "scales": partial(resized, placing="half_pixel", scales=[1, 1, 2, 0.7]),
    "then": partial(branch, size=12),
    "else": partial(branch, size=5),
    **{f"loop of {turns}": partial(loop, turns=turns) for turns in (2, 9)},
    "scan": scan,
    "rnn": partial(recurrent, operator="RNN", direction="reverse", clip=0.7),
    "relu rnn": partial(recurrent, operator="RNN", activations=["Relu"], output=1),
    "rnn of rare functions": partial(recurrent, operator="RNN", direction="bidirectional",
        activations=["ScaledTanh", "HardSigmoid"], activation_alpha=[2, 0.3],
        activation_beta=[0.5, 0.4]),
    "gru": partial(recurrent, operator="GRU", direction="bidirectional", clip=0.9),
    "torch's gru": partial(recurrent, operator="GRU", linear_before_reset=1, with_state=False),
    "gru of rare functions": partial(recurrent, operator="GRU", activations=["Softsign", "Elu"],
        activation_alpha=[0.5]),
    "lstm": partial(recurrent, operator="LSTM", direction="bidirectional", clip=0.4),
    "lstm's memory": partial(recurrent, operator="LSTM", output=2, with_state=False, clip=0.6),
    "coupled lstm": partial(recurrent, operator="LSTM", input_forget=1, direction="reverse"),
}
# fmt: on


def built(name, folder, *, inputs=None):
    """With `inputs`, a dense layer from so many numbers comes first."""
    graph, x = Graph(folder, (inputs,) if inputs else SHAPE, opset=23), "x"
    if inputs:
        x = graph.add("Add", graph.add("MatMul", x, graph.weights(inputs, 12)), graph.weights(12))
        x = graph.add("Reshape", x, SHAPE)
    GRAPHS[name](graph, x)
    return graph
