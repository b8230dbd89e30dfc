"""The supported operators by name. A name outside the standard domain starts with its domain."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.operators import activations, constants, elementwise, layout, products
from starverify.graph.building.builder import Tensor

# These modules are imported only for a model that needs them.
_ON_DEMAND = {
    "attention": ("Attention",),
    "control_flow": ("If", "Loop", "Scan"),
    "convolutions": ("AveragePool", "Conv", "ConvTranspose", "MaxPool"),
    "decisions": (
        "And", "ArgMax", "ArgMin", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
        "Not", "Or", "Where", "Xor",
    ),
    "einsum": ("Einsum",),
    "indexing": (
        "Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND",
        "ai.onnx.ml.ArrayFeatureExtractor",
    ),
    "normalisation": ("BatchNormalization", "Dropout", "ai.onnx.ml.Imputer", "ai.onnx.ml.Scaler"),
    "padding": ("Expand", "Pad", "Tile"),
    "quantisation": ("DequantizeLinear", "QuantizeLinear"),
    "recurrent": ("GRU", "LSTM", "RNN"),
    "reductions": (
        "GlobalAveragePool", "GlobalMaxPool", "ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean",
        "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare",
    ),
    "resizing": ("DepthToSpace", "Resize", "SpaceToDepth", "Upsample"),
    "shape_logic": ("Mod", "Range", "Size"),
    "statistics": (
        "GroupNormalization", "InstanceNormalization", "LayerNormalization", "LpNormalization",
        "RMSNormalization",
    ),
}  # fmt: skip


def _on_demand(module: str, name: str, node: Node) -> Tensor | Sequence[Tensor | None]:
    operator: Operator = import_module(f"{__name__}.{module}").OPERATORS[name]
    return operator(node)


OPERATORS: dict[str, Operator] = {
    **{
        name: partial(_on_demand, module, name)
        for module, names in _ON_DEMAND.items()
        for name in names
    },
    **activations.OPERATORS,
    **constants.OPERATORS,
    **elementwise.OPERATORS,
    **layout.OPERATORS,
    **products.OPERATORS,
}

_ON_CONSTANTS_ONLY = {*_ON_DEMAND["shape_logic"], "ReduceProd"}

# These take integers and truth values that depend on the input, such as an ArgMax's.
TAKE_INTEGERS = {
    *layout.OPERATORS, *_ON_DEMAND["decisions"], *_ON_DEMAND["control_flow"],
    "Cast", "CastLike", "DequantizeLinear", "Expand", "Gather", "Shape", "Size", "Tile",
}  # fmt: skip

# What a user can count on, as `starverify supports` lists it.
OPERATOR_NAMES = tuple(sorted(OPERATORS.keys() - _ON_CONSTANTS_ONLY))
