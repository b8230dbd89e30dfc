"""ONNX files, read into operator graphs."""

from starverify.formats.onnx.graph import NEWEST_OPSET, OLDEST_OPSET, OpenAxisError
from starverify.formats.onnx.operators import OPERATOR_NAMES
from starverify.formats.onnx.reader import faulty_nodes, read_onnx

__all__ = [
    "NEWEST_OPSET",
    "OLDEST_OPSET",
    "OPERATOR_NAMES",
    "OpenAxisError",
    "faulty_nodes",
    "read_onnx",
]
