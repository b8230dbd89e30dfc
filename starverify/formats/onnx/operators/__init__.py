"""The supported operators by name. A name outside the standard domain starts with its domain."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.operators import (
    activations,
    constants,
    convolutions,
    elementwise,
    indexing,
    layout,
    normalisation,
    padding,
    products,
    reductions,
    resizing,
    shape_logic,
)
from starverify.graph.building.builder import Tensor

# These modules are imported only for a model that needs them.
_ON_DEMAND = {
    "attention": ("Attention",),
    "control_flow": ("If", "Loop", "Scan"),
    "decisions": (
        "And", "ArgMax", "ArgMin", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
        "Not", "Or", "Where", "Xor",
    ),
    "einsum": ("Einsum",),
    "quantisation": ("DequantizeLinear", "QuantizeLinear"),
    "recurrent": ("GRU", "LSTM", "RNN"),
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
    **convolutions.OPERATORS,
    **elementwise.OPERATORS,
    **indexing.OPERATORS,
    **layout.OPERATORS,
    **normalisation.OPERATORS,
    **padding.OPERATORS,
    **products.OPERATORS,
    **reductions.OPERATORS,
    **resizing.OPERATORS,
    **shape_logic.OPERATORS,
}

_ON_CONSTANTS_ONLY = {*shape_logic.OPERATORS, "ReduceProd"}

# These take integers and truth values that depend on the input, such as an ArgMax's.
TAKE_INTEGERS = {
    *layout.OPERATORS, *_ON_DEMAND["decisions"], *_ON_DEMAND["control_flow"],
    "Cast", "CastLike", "DequantizeLinear", "Expand", "Gather", "Shape", "Size", "Tile",
}  # fmt: skip

# What a user can count on, as `starverify supports` lists it.
OPERATOR_NAMES = tuple(sorted(OPERATORS.keys() - _ON_CONSTANTS_ONLY))
