"""ONNX files, lowered to layers."""

from starverify.formats.onnx.reader import read_onnx

__all__ = ["read_onnx"]
