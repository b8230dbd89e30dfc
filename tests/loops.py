"""Write closed-loop problem files, and small controllers for them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def write_controller(path, layers, activation="Relu"):
    """A float32 file from pairs of a matrix, with a row for each neuron, and a bias."""
    nodes, constants, name = [], [], "x"
    for k, pair in enumerate(layers):
        if k:
            nodes.append(helper.make_node(activation, [name], [name := f"a{k}"]))
        for letter, array in zip("wb", pair, strict=True):
            constants.append(numpy_helper.from_array(np.array(array, np.float32), f"{letter}{k}"))
        nodes.append(
            helper.make_node("Gemm", [name, f"w{k}", f"b{k}"], [name := f"z{k}"], transB=1)
        )
    ends = ("x", len(layers[0][0][0])), (name, len(layers[-1][1]))
    ports = ([helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [1, s])] for n, s in ends)
    graph = helper.make_graph(nodes, "controller", *ports, constants)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def write_problem(folder, text, gains=(-1, -1)):
    """With the linear controller `Y_0 = gains . inputs`."""
    write_controller(folder / "net.onnx", [([gains], [0])])
    path = folder / "loop.toml"
    path.write_text(f'controller = "net.onnx"\n{text}', encoding="utf-8")
    return path


# A damped double integrator. From x = 1 and v = 0.1, x peaks at 1.004545 at the time 0.0909.
CART = """
period = 0.5
steps = 4

[controls]
u = "Y_0"

[derivatives]
x = "v"
v = "u"

[initial]
x = [0.9, 1]
v = [0, 0.1]

[[require]]
that = "x <= 1.1"
"""
