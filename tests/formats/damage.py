"""Seeded damage to network files. `python -m tests.formats.damage FIRST LAST` tries many seeds."""

import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from starverify.analysis.inspection import inspect_files
from starverify.formats.onnx.operators import OPERATORS
from starverify.report.text.inspection import network_lines
from tests.formats.onnx.graphs import Graph
from tests.formats.test_nnet import TEXT

INTEGERS = (0, 0, 1, 1, 2, 2, 3, 4, -1, -1, -2, 7, 11, 2**31, -(2**63), 2**63 - 1)
FLOATS = (0.0, 0.5, -1.0, 2.0, 3e38, 1e-45, np.inf, np.nan)
TYPES = (np.float32, np.float64, np.int64, np.int64, np.int32, np.uint8, np.float16, bool, str)
ATTRIBUTES = (
    "alpha auto_pad axes axis batch_dims blocksize ceil_mode dilations group keepdims kernel_shape "
    "mode output_shape pads perm scales split strides to transB value"
)
WORDS = ("", "nan", "-inf", "1e308", "1e-320", "0", "-1", "1e18", "0.5", "\n", ",", "//", "é", "2")


def sound_model(folder):
    graph = Graph(folder, ("batch", 2, 4, 4), opset=18)
    add, weights = graph.add, graph.weights
    image = add("Pad", "x", [0, 0, 1, 1] * 2, 0.5, mode="constant")
    image = add("Conv", image, weights(2, 1, 3, 3), weights(2), group=2, strides=[1, 1])
    image = add("BatchNormalization", add("Add", image, "x"), *np.abs(weights(4, 2)))
    image = add("MaxPool", add("PRelu", image, weights(2, 1, 1)), kernel_shape=[2, 2])
    image = add("ConvTranspose", image, weights(2, 1, 2, 2), pads=[0, 1, 0, 1])
    image = add("AveragePool", add("Clip", image, -1.0, 1.0), kernel_shape=[2, 1], ceil_mode=1)
    image = add("SpaceToDepth", add("Resize", image, "", [1.0, 1, 2, 2]), blocksize=2)
    image = add("ReduceSum", add("GatherND", image, [[0, 1], [0, 2]]), [0])
    image = add("Unsqueeze", add("ScatterElements", image, [[[1]]], [[[0.5]]], axis=1), [0])
    batch = add("Slice", add("Shape", image), [0], [1])
    six = add("Cast", add("Floor", add("Mul", [2.0], 3.25)), to=7)
    flat = add(
        "Reshape", add("Transpose", image, perm=[0, 1, 3, 2]), add("Concat", batch, six, axis=0)
    )
    left, right = graph.add_many(2, "Split", flat, [3, 3], axis=1)
    scores = add("Gemm", add("Max", left, right), weights(2, 3), weights(2), transB=1, alpha=0.5)
    add("Softmax", add("Div", add("Sub", scores, add("ReduceMean", scores, [1])), 3.0), axis=1)
    return graph.model()


def damaged_bytes(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        content[at : at + chance.choice((0, 1, 1, 1, 1, 1, 4))] = chance.randbytes(1)
    return bytes(content)


def damaged_text(chance):
    words = TEXT.split(",")
    for _ in range(chance.randint(1, 3)):
        words[chance.randrange(len(words))] = chance.choice(WORDS) + chance.choice(("", "\n"))
    return ",".join(words).encode()


def some_tensor(chance, name=None):
    shape = [chance.choice((0, 1, 1, 2, 2, 3, 4)) for _ in range(chance.choice((0, 1, 1, 2, 4)))]
    kind = chance.choice(TYPES)
    values = chance.choices(INTEGERS if kind == np.int64 else FLOATS, k=int(np.prod(shape)))
    with np.errstate(all="ignore"):
        return numpy_helper.from_array(np.reshape(values, shape).astype(kind), name)


def damaged_graph(sound, chance):
    """A valid protobuf message, so that the damage reaches the operators."""
    model = ModelProto.FromString(sound.SerializeToString())
    graph, pick = model.graph, chance.choice
    node, stored = pick(graph.node), pick(graph.initializer)
    names = ["", "x", stored.name, *(each.output[0] for each in graph.node)]
    if chance.random() < 0.6:  # The later nodes would seldom fit the damage.
        graph.output[0].name = node.output[0]
    for _ in range(chance.randint(1, 2)):
        match chance.randrange(8):
            case 0 | 1:
                node.op_type = pick(sorted(OPERATORS))
                del node.attribute[chance.randrange(2) :]
                del node.input[chance.randrange(1, 4) :]
            case 2:
                node.input[chance.randrange(len(node.input))] = pick(names)
            case 3:
                graph.initializer.append(some_tensor(chance, f"new{len(graph.initializer)}"))
                at = chance.randrange(len(node.input) + 1)
                node.input[at : at + 1] = [graph.initializer[-1].name]
            case 4:
                lists = chance.choices(INTEGERS, k=pick((1, 2, 2, 4)))
                value = pick((pick(INTEGERS), lists, pick(FLOATS), "wrap", some_tensor(chance)))
                node.attribute.append(helper.make_attribute(pick(ATTRIBUTES.split()), value))
            case 5:
                for attribute in node.attribute:
                    attribute.i = pick(INTEGERS)
                    attribute.ints[-1:] = [pick(INTEGERS)]
            case 6:
                pick(graph.input[0].type.tensor_type.shape.dim).dim_value = pick(INTEGERS)
            case 7:
                model.opset_import[1].version = chance.randrange(5, 32)
                with suppress(IndexError):
                    pick((node.output, stored.dims)).pop()
    return model.SerializeToString()


def try_seeds(seeds, folder):
    """Yield whether each damaged file is read. Anything but a reading or a refusal is raised."""
    sound = sound_model(folder)
    for seed in seeds:
        chance = random.Random(seed)
        for name, content in (
            ("bytes.nnet", damaged_bytes(TEXT.encode(), chance)),
            ("words.nnet", damaged_text(chance)),
            ("bytes.onnx", damaged_bytes(sound.SerializeToString(), chance)),
            ("graph.onnx", damaged_graph(sound, chance)),
        ):
            (folder / name).write_bytes(content)
            found = inspect_files(str(folder / name))
            assert [list(network_lines(*each)) for each in found.networks.values()] or found.faults
            yield name, not found.faults


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        read = [is_read for _, is_read in try_seeds(range(*map(int, sys.argv[1:])), Path(scratch))]
    print(f"{sum(read)} files were read, and {read.count(False)} refused")
