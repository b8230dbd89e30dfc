"""ONNX's protobuf classes, without the rest of the `onnx` package.

Importing that package takes a fifth of a short run, and an ordinary model needs only the module
that protoc generated. Import the classes from here, and `onnx` only inside the functions that
need more.
"""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

from google.protobuf.internal import (  # type: ignore[import-untyped, unused-ignore]
    api_implementation,
)

__all__ = [
    "AttributeProto",
    "GraphProto",
    "ModelProto",
    "NodeProto",
    "SparseTensorProto",
    "TensorProto",
    "ValueInfoProto",
]


def _generated_module() -> ModuleType:
    """upb keeps one class for each message type, so a later `import onnx` gets the same classes.

    `sys.modules` is left alone. With another backend or layout, the whole package is imported.
    """
    if "onnx" not in sys.modules and api_implementation.Type() == "upb":
        package = find_spec("onnx")
        folders = package.submodule_search_locations if package else None
        spec = PathFinder.find_spec("onnx.onnx_ml_pb2", folders or [])
        if spec and spec.loader:
            module = module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
    return import_module("onnx")


if TYPE_CHECKING:
    from onnx import (
        AttributeProto,
        GraphProto,
        ModelProto,
        NodeProto,
        SparseTensorProto,
        TensorProto,
        ValueInfoProto,
    )
else:
    _module = _generated_module()
    globals().update({name: getattr(_module, name) for name in __all__})
