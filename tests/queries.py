"""Queries in VNN-LIB 2.0 on `pair.onnx`, which gives |x0|, relu(x0 - x1) and -relu(x1)."""

import onnx
from onnx import numpy_helper

BOX = "(and (<= -1 X[0,0] 1) (<= -1 X[0,1] 1))"
SAME_INPUT = "(and (== X[0,0] U[0,0]) (== X[0,1] U[0,1]))"
HIDDEN = '(declare-hidden H float32 [1,4] "a0")'


def declaration(name="f", given="X", found="Y", *, more="", kind="float32"):
    tensors = f"(declare-input {given} {kind} [1,2]) {more} (declare-output {found} {kind} [1,3])"
    return f"(declare-network {name} {tensors})"


ONE = declaration()
EQUAL = ONE + declaration("g (equal-to f)", "U", "V")
ISOMORPHIC = ONE + declaration("g (isomorphic-to f)", "U", "V")


def write_query(folder, declarations, *assertions):
    path = folder / "query.vnnlib"
    asserted = [f"(assert {assertion})" for assertion in (BOX, *assertions)]
    path.write_text("\n".join(["(vnnlib-version <2.0>)", declarations, *asserted]))
    return path


def write_doubled(edge, folder):
    """The network whose outputs are twice those of `pair.onnx`."""
    model = onnx.load(edge / "pair.onnx")
    [weights] = (tensor for tensor in model.graph.initializer if tensor.name == "w1")
    weights.CopyFrom(numpy_helper.from_array(2 * numpy_helper.to_array(weights), "w1"))
    onnx.save(model, folder / "doubled.onnx")
    return folder / "doubled.onnx"
