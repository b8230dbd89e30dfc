"""A small file that asks for a great deal is refused, in a process with little memory and time."""

import gzip
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import GraphProto, TensorProto, helper, numpy_helper

from tests.formats.onnx.graphs import Graph

READER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from starverify.errors import InputError
from starverify.formats.networks import read_network
for name in sys.argv[1:]:
    try:
        read_network(name)
    except InputError as error:
        print(error)
"""


def delimited(number, content):
    """A protobuf field that holds these bytes."""
    return bytes([8 * number + 2]) + TensorProto(raw_data=content).SerializeToString()[1:]


def large_file(path):
    with path.open("wb") as file:
        file.truncate(2**30 + 1)


def large_external_data(path):
    large_file(path.with_name("weights"))
    graph = Graph(path.parent, (1,))
    graph.add("Add", "x", 1.0)
    onnx.external_data_helper.set_external_data(graph.initializers[0], "weights")
    path.write_bytes(graph.model().SerializeToString())


def deep_graphs(path):
    content = b""
    for _ in range(1000):
        content = delimited(1, delimited(5, delimited(6, content)))  # node, attribute, graph
    path.write_bytes(delimited(7, content))


def many_nodes(path):
    node = GraphProto(node=[onnx.NodeProto()]).SerializeToString()
    path.write_bytes(delimited(7, node * 2**23))


def writes(content):
    return lambda path: path.write_bytes(content())


def node(shape, build):
    def write(path):
        graph = Graph(path.parent, shape)
        build(graph)
        onnx.save(graph.model(), path)

    return write


def filled(graph, *shape):
    one = numpy_helper.from_array(np.float32([1]))
    return graph.add("ConstantOfShape", shape, value=one)


def sparse(graph, *shape):
    parts = map(numpy_helper.from_array, (np.float32([1]), np.array([0])))
    return graph.add("Constant", sparse_value=helper.make_sparse_tensor(*parts, shape))


ELEMENTS, COMPUTED = "at once; the limit is 134,217,728", "elements; the limit is 8,388,608"
CASES = {
    "large.onnx": (large_file, "holds more than the limit of 1,073,741,824 bytes"),
    "large.nnet": (large_file, "holds more than the limit of 67,108,864 bytes"),
    "packed.nnet.gz": (writes(lambda: gzip.compress(bytes(2**20)) * 2**12), "unpacks to more"),
    "lines.nnet": (writes(lambda: b"\n" * 2**24), "limit of 262,144 lines"),
    "line.nnet": (writes(lambda: b"10," * 2**22), "limit of 1,048,576 numbers"),
    "external.onnx": (large_external_data, "takes the model past the limit"),
    "deep.onnx": (deep_graphs, "nest deeper than the limit of 64"),
    "nodes.onnx": (many_nodes, "limit of 524,288 protobuf fields"),
    "input.onnx": (node((2**12, 2**12), lambda g: g.add("Relu", "x")), COMPUTED),
    "axes.onnx": (node((1,) * 10**4, lambda g: g.add("Relu", "x")), "the limit is 64"),
    "list.onnx": (node((1,), lambda g: g.add("Tile", "x", [9] * 10**5)), "the limit is 8,192"),
    "sparse.onnx": (node((1,), lambda g: sparse(g, 2**20, 2**20)), ELEMENTS),
    "many_sparse.onnx": (
        node((1,), lambda g: [g.add("Gather", sparse(g, 2**27), [0]) for _ in range(99)]),
        "sparse tensors pass the limit of 268,435,456",
    ),
    "expand.onnx": (node((1,), lambda g: g.add("Expand", "x", [2**27])), COMPUTED),
    "tile.onnx": (node((1,), lambda g: g.add("Tile", "x", [2**27])), COMPUTED),
    "pad.onnx": (node((1,), lambda g: g.add("Pad", "x", [2**26, 0])), COMPUTED),
    "where.onnx": (node((1,), lambda g: g.add("Where", True, "x", filled(g, 2**27))), COMPUTED),
    "sum.onnx": (node((1,), lambda g: g.add("ReduceSum", filled(g, 2**27))), COMPUTED),
    "folded.onnx": (node((1,), lambda g: g.add("Mul", filled(g, 2**27), 3.0)), COMPUTED),
    "product.onnx": (
        node((2**12, 1), lambda g: g.add("MatMul", "x", filled(g, 1, 2**14))),
        COMPUTED,
    ),
    "conv.onnx": (
        node((1, 1, 1024, 1024), lambda g: g.add("Conv", "x", filled(g, 64, 1, 9, 9))),
        COMPUTED,
    ),
    "pool.onnx": (
        node((1, 1, 2**14), lambda g: g.add("MaxPool", "x", kernel_shape=[2**13])),
        COMPUTED,
    ),
    "held.onnx": (
        node((1,), lambda g: g.add("Max", *(filled(g, 2**27) for _ in range(99)))),
        "tensors in use pass the limit of 268,435,456",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space")
def test_each_limit_gives_a_quick_refusal(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    for name, (write, _) in CASES.items():
        write(tmp_path / name)
    paths = [tmp_path / name for name in CASES]
    lines = subprocess.check_output([sys.executable, "-c", READER, *paths], text=True).splitlines()
    for line, (name, (_, cause)) in zip(lines, CASES.items(), strict=True):
        assert name in line
        assert cause in line
